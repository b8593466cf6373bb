"""A features function with the rows that it saw, to which new rows are added before it runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.dataset import Schema
from stacklab.data.features.call import FeatureFunction
from stacklab.data.features.cells import as_frame, check_codes_kept, read_cells, stacked
from stacklab.data.features.made_columns import as_arrow, made_columns, with_made
from stacklab.data.features.record import FunctionRecord
from stacklab.data.features.values import differing, has_checksum, has_moved, row_hashes
from stacklab.data.names import match_names, quote_list
from stacklab.data.read.arrow import table_from_bytes
from stacklab.data.read.table import Arrow, TableFile
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_NOTABLE_SHIFT = 0.2
_FEW_ROWS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class FittedFunction:
    """A predictor file pickles it, so the names of its fields are a stored format."""

    function: FeatureFunction
    record: FunctionRecord
    rows: bytes  # an Arrow stream of the training, test and extra rows that it saw
    cache: dict[object, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    @property
    def inputs(self) -> list[str]:
        return list(pa.ipc.open_stream(self.rows).schema.names)

    def check(self) -> None:
        """Refuse a function that no longer makes what the models learned from."""
        self._known_result(tuple(self.inputs))

    def apply(
        self, table: TableFile, trained: Schema, recipe: Recipe, notes: list[str]
    ) -> TableFile:
        """The table of new rows, as if it held the function's result for all its rows at once."""
        known, expected = self._without_absent(table)
        check_codes_kept(table, known)
        new = read_cells(table, known.schema, trained, recipe, notes)
        cells = stacked([known, new])
        frame = as_frame(cells)
        order, places = _merge_rows(frame, len(known), self.record)
        frame, result = frame.take(order).reset_index(drop=True), expected
        if not np.array_equal(order, np.arange(len(known))):
            result = self._call(frame, known)
            if absent := [name for name in self.record.checksums if name not in result]:
                raise InputError(f"{self.function} returned no {quote_list(absent)} for {table}.")
            notes += self._shift_notes(expected, result, np.flatnonzero(order < len(known)))
        frame, result = (each.take(places).reset_index(drop=True) for each in (frame, result))
        changed = {*self.record.made, *made_columns(frame, result)}
        made = as_arrow(result, [name for name in expected if name in changed and name in result])
        return with_made(table, made, self.inputs)

    def _known(self) -> Arrow:
        if "rows" not in self.cache:
            self.cache["rows"] = table_from_bytes(self.rows)
        return self.cache["rows"]

    def _without_absent(self, table: TableFile) -> tuple[Arrow, pd.DataFrame]:
        """New rows may lack any column without which the known rows get the same features."""
        in_file = match_names(self.inputs, table.names)
        present = tuple(name for name in self.inputs if name in in_file)
        if absent := [name for name in self.inputs if name not in in_file]:
            self.check()
            with suppress(InputError):
                return self._known().select(present), self._known_result(present)
            raise InputError(f"{table} lacks columns that the run needs: {quote_list(absent)}.")
        return self._known(), self._known_result(present)

    def _known_result(self, columns: tuple[str, ...]) -> pd.DataFrame:
        if (result := self.cache.get(columns)) is None:
            result = self.function(as_frame(self._known().select(columns)))
            sums = self.record.checksums
            if other := [
                n for n in sums if n not in result or not has_checksum(result[n], sums[n])
            ]:
                raise InputError(
                    f"{self.function} no longer gives the {quote_list(other)} that the models "
                    "learned from: it was edited, or is not deterministic. Restore it, or train "
                    "again."
                )
            self.cache[columns] = result = result.filter(
                [*dict.fromkeys([*sums, *self.record.made])]
            )
        return result

    def _call(self, frame: pd.DataFrame, known: Arrow) -> pd.DataFrame:
        """One new blank would turn a column's every 3 into 3.0, so nullable dtypes come first."""
        dtypes = {pa.int64(): "Int64", pa.bool_(): "boolean"}
        nullable = {
            name: dtypes[values.type]
            for name, values in zip(known.column_names, known.columns, strict=True)
            if values.type in dtypes and not values.null_count and frame[name].hasnans
        }
        if nullable:
            with suppress(InputError, TypeError):  # pd.NA is neither true nor false
                return self.function(frame.astype(nullable))
        return self.function(frame)

    def _shift_notes(self, before: pd.DataFrame, after: pd.DataFrame, rows: Array) -> Sequence[str]:
        """`rows` are the known ones that no new row has replaced."""
        moved = [
            name
            for name in self.record.made
            if name in self.record.checksums
            and has_moved(before[name].take(rows), after[name].take(rows), _NOTABLE_SHIFT)
        ]
        note = (
            f"{self.function} gives the known rows quite other values of {quote_list(moved)} now "
            "that new rows are added, so the models may misread them. Learn codes, bins and "
            "clusters in a transformer's fit, or train again with these rows as --test."
        )
        return [note] if moved else []


def _merge_rows(frame: pd.DataFrame, n_known: int, record: FunctionRecord) -> tuple[Array, Array]:
    """The rows that the function runs on, and the place of each new row among them.

    `frame` holds the known rows and then the new ones. A new row takes the place of a known one
    that has the same cells, or else the same id and at least half of the other cells.
    """
    test = np.arange(record.n_train, record.n_train + record.n_test)
    known = np.r_[test, np.delete(np.arange(n_known), test)]  # of two equal rows, the test's
    new = np.arange(n_known, len(frame))
    places = _pair(frame, known, new)
    has_id = record.id_names and set(record.id_names) <= set(frame)
    if has_id and (rest := np.flatnonzero(places < 0)).size:
        found = _pair(frame[list(record.id_names)], known[~np.isin(known, places)], new[rest])
        rest, found = rest[found >= 0], found[found >= 0]
        n_other = _count_differing(frame, found, new[rest])
        is_same_row = 2 * n_other < len(frame.columns)
        places[rest[is_same_row]] = found[is_same_row]
    matched = np.flatnonzero(places >= 0)
    edited = matched[_count_differing(frame, places[matched], new[matched]) > 0]
    order, added = np.arange(n_known), np.flatnonzero(places < 0)
    order[places[edited]] = new[edited]
    places[added] = n_known + np.arange(len(added))
    return np.r_[order, new[added]], places


def _pair(frame: pd.DataFrame, known: Array, new: Array) -> Array:
    """For each new row a known one with the same cells, or -1. Each known row is paired once."""

    def numbered(keys: Array) -> pd.Index:
        return pd.Index(keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64))

    if len(new) <= _FEW_ROWS:  # ruling rows out is quicker than hashing them all
        for _, column in frame.select_dtypes(exclude="float").items():
            known = known[column.take(known).isin(column.take(new))]
    keys = row_hashes(frame.take(np.r_[known, new]), rounded=True)
    of_known, of_new = map(numbered, np.split(keys, [len(known)]))
    return np.asarray(np.r_[known, -1][of_known.get_indexer(of_new)])


def _count_differing(frame: pd.DataFrame, rows: Array, others: Array) -> Array:
    """For each pair of rows, in how many cells."""
    masks = (differing(c.take(rows), c.take(others), share=0) for _, c in frame.items())
    return sum(masks, np.zeros(len(rows), int))
