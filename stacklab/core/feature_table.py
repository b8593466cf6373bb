"""A table as models read it: column by column, so that a fold is never copied whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.recipe import Kind

_MAX_VALUE = 1e30  # its square is finite, and float32 can hold it


@dataclass(frozen=True)
class FeatureTable:
    """A view of some rows of a table."""

    columns: dict[str, Any]  # with all the table's rows
    rows: Array
    cache: dict[object, Any] = field(default_factory=dict)  # what was derived from these very rows
    shared: dict[object, Any] = field(default_factory=dict)  # likewise, but by no fitted step
    whole: dict[object, Any] = field(default_factory=dict)  # what all views of the table share
    embedded: dict[object, Any] = field(default_factory=dict)  # texts' vectors, true in any table

    @classmethod
    def of(cls, table: Any) -> "FeatureTable":
        """From a data frame, an array or a sparse matrix."""
        if isinstance(table, cls):
            return table
        if hasattr(table, "toarray"):
            table = table.toarray()
        if hasattr(table, "to_pandas"):
            table = table.to_pandas()
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)
        columns = {str(name): _typed(column) for name, column in frame.items()}
        return cls(columns, np.arange(len(frame)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Array) -> "FeatureTable":
        return self._view(self.columns, self.rows[rows], {})

    def with_cache(self, rows: Array) -> "FeatureTable":
        """Some rows that keep their part of the cache, and so their leak-free values."""
        return replace(self[rows], cache={key: self.cache[key][rows] for key in self.cache})

    def select(self, names: Iterable[str] | None) -> "FeatureTable":
        if names is None:
            return self
        columns = {name: self.columns[name] for name in names}
        return self._view(columns, self.rows, self.shared)

    def chunks(self, size: int) -> Iterator["FeatureTable"]:
        """Of equal lengths, up to `size` rows. Each has a new `cache`."""
        if len(self) <= size:
            return iter([self._view(self.columns, self.rows, self.shared)])
        parts = np.array_split(self.rows, len(self) // size + 1)
        return (self._view(self.columns, rows, {}) for rows in parts)

    def _view(
        self, columns: dict[str, Any], rows: Array, shared: dict[object, Any]
    ) -> "FeatureTable":
        return FeatureTable(columns, rows, {}, shared, self.whole, self.embedded)

    def recombined(self, rows_by_column: Iterable[Array]) -> "FeatureTable":
        """Made-up rows: each column in turn takes its values from its own choice of these rows."""
        chosen = zip(self.columns.items(), rows_by_column, strict=True)
        columns = {name: values[self.rows[rows]] for (name, values), rows in chosen}
        length = len(next(iter(columns.values())))
        return FeatureTable(columns, np.arange(length), embedded=self.embedded)

    def with_predictions(self, predictions: Array) -> "FeatureTable":
        """With passthrough, what a later step reads: the predictions, then these columns."""
        columns = {f"prediction {i}": values for i, values in enumerate(predictions.T.copy())}
        columns |= {f"feature {name}": self.values(name) for name in self.columns}
        return FeatureTable(columns, np.arange(len(self)))

    def kind(self, name: str) -> Kind:
        values = self.columns[name]
        if isinstance(values, np.ndarray):
            return "date" if values.dtype.kind == "M" else "number"
        return "category" if isinstance(values, pd.Categorical) else "text"

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: self.kind(name) for name in self.columns}

    def values(self, name: str) -> Any:
        return self.columns[name][self.rows]

    def lengths(self, name: str) -> Array:
        """Of a column's texts, in all the table's rows."""
        if (key := ("lengths", name)) not in self.whole:
            self.whole[key] = as_texts(self.columns[name]).str.len().to_numpy(int)
        return np.asarray(self.whole[key])

    def numbers(self, name: str) -> Array:
        return clip_extremes(np.asarray(self.values(name), float))

    def as_floats(self, name: str) -> Array:
        """Numbers, dates in seconds or categories' codes, with NaN for a missing value."""
        values = self.values(name)
        if isinstance(values, pd.Categorical):
            return np.where(values.codes < 0, np.nan, values.codes)
        if values.dtype.kind == "M":
            return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        return np.asarray(values, float)

    def frame(self) -> pd.DataFrame:
        columns = {name: self.values(name) for name in self.columns}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)), copy=False)


def take(table: Any, rows: Array) -> Any:
    """Some rows of a frame, a list, an array or anything that is indexed like one."""
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def as_texts(cells: Any) -> pd.Series:
    """A missing one is empty."""
    return pd.Series(cells, dtype="string").fillna("").astype("str")


def round_fractions(values: Array) -> Array:
    """To float32, since one file may hold as float32 what another spells out."""
    return np.where(values == np.floor(values), values, values.astype(np.float32))


def clip_extremes(values: Array) -> Array:
    return np.asarray(values.clip(-_MAX_VALUE, _MAX_VALUE, out=values))


def _typed(column: pd.Series) -> Any:
    if column.dtype == object:
        column = column.convert_dtypes()
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    if column.dtype.kind in "biuf":
        is_numpy = isinstance(column.dtype, np.dtype)
        return column.to_numpy() if is_numpy else column.to_numpy(float, na_value=np.nan)
    return column.astype("str").where(column.notna()).array  # pandas 2 would spell out "nan"
