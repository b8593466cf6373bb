"""A table as models read it: column by column, so that a fold is never copied whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.recipe import Kind

_LARGEST = 1e30  # its square is finite, and float32 can hold it


@dataclass(frozen=True)
class FeatureTable:
    """Some rows of a table. `memo` keeps what was derived from exactly these rows."""

    whole: dict[str, Any]
    rows: Array
    memo: dict[object, Any] = field(default_factory=dict)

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
        whole = {str(name): _typed(column) for name, column in frame.items()}
        return cls(whole, np.arange(len(frame)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Array) -> "FeatureTable":
        return FeatureTable(self.whole, self.rows[rows])

    def only(self, names: Iterable[str]) -> "FeatureTable":
        return FeatureTable({name: self.whole[name] for name in names}, self.rows)

    def after(self, predictions: Array) -> "FeatureTable":
        """With passthrough, what a later step reads: a matrix of predictions, then these."""
        whole = {f"prediction {index}": own for index, own in enumerate(predictions.T.copy())}
        whole |= {f"feature {name}": self.values(name) for name in self.whole}
        return FeatureTable(whole, np.arange(len(self)))

    def kind(self, name: str) -> Kind:
        values = self.whole[name]
        if isinstance(values, np.ndarray):
            return "date" if values.dtype.kind == "M" else "number"
        return "category" if isinstance(values, pd.Categorical) else "text"

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: self.kind(name) for name in self.whole}

    def values(self, name: str) -> Any:
        return self.whole[name][self.rows]

    def numbers(self, name: str) -> Array:
        return bounded(np.asarray(self.values(name), float))

    def frame(self) -> pd.DataFrame:
        columns = {name: self.values(name) for name in self.whole}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)), copy=False)


def take(table: Any, rows: Array) -> Any:
    """Some rows of a frame, a list, an array or anything that is indexed like one."""
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def bounded(values: Array) -> Array:
    return np.asarray(np.clip(values, -_LARGEST, _LARGEST, out=values))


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
        plain = isinstance(column.dtype, np.dtype)
        return column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan)
    return column.astype("str").where(column.notna()).array  # pandas 2 would spell out "nan"
