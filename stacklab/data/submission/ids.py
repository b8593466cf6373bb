"""Ids: checking them, and finding the same ones in another file."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import match_categories
from stacklab.data.parse.dates import look_like_dates, parse_dates
from stacklab.data.read.table import Arrow, FileInfo, RawColumn
from stacklab.errors import InputError


def row_numbers(rows: Array, first: int, origin: FileInfo) -> RawColumn:
    """The ids of a table that has none."""
    return RawColumn("row", pa.chunked_array([rows + first]).cast(pa.string()), origin, rows)


def check_ids(ids: RawColumn) -> None:
    if (blank := pc.index(ids.values, "").as_py()) >= 0:
        raise InputError(f"{ids.where(blank)}: the id is blank. Mend it, or pass another --id.")
    texts, codes = ids.distinct()
    if len(texts) < len(codes):
        row = int((codes != np.arange(len(codes))).argmax())
        raise InputError(
            f"{ids.where(row)}: the id {ids.quoted(row)} is also in row {codes[row] + 1:,}. "
            "Mend it, or pass another --id."
        )


def rows_by_id(wanted: RawColumn, ids: RawColumn) -> Array:
    """For each wanted id its row in `ids`, or -1. A spreadsheet may have respelled either."""
    left, right = wanted.texts(), ids.texts()
    found = match_categories(left, right)
    if (found >= 0).all():
        return found
    if look_like_dates(left[:20]).all() and look_like_dates(right[:20]).all():
        left, right = (pa.array(parse_dates(cells)[0].values) for cells in (wanted, ids))
    else:
        left, right = (pc.replace_substring_regex(v, r"^0+(\d+)$", r"\1") for v in (left, right))
    again = np.asarray(pc.index_in(left, right, skip_nulls=True).fill_null(-1), np.int64)
    return again if (again >= 0).all() and len(pc.unique(right)) == len(right) else found


class IdIndex:
    """A file's ids, to be found in many other files, which mostly list them in one order."""

    def __init__(self, ids: Array, owner: str) -> None:
        self.ids, self.owner = ids, owner
        values = pa.chunked_array([pa.array(ids, pa.large_string())])
        self._cells = RawColumn("id", values, FileInfo(owner), np.arange(len(ids)))
        self._last: tuple[Arrow, Array] = values, self._cells.rows

    def require_length(self, rows: int, file: str) -> None:
        if rows != len(self.ids):
            raise InputError(
                f"{file} has {count_of(rows, 'row')}, and {self.owner} has {len(self.ids):,}. "
                "It needs one prediction for each."
            )

    def holds(self, values: Arrow) -> bool:
        """Whether a column starts with different ones of these ids."""
        rows = rows_by_id(replace(self._cells, values=values[:200]), self._cells)
        return bool((rows >= 0).all()) and len(set(rows)) == len(rows)

    def rows_in(self, other: RawColumn) -> Array:
        """For each id, its row in another file that has each of them once and no others."""
        for values, rows in (self._last, (self._cells.values, self._cells.rows)):
            if other.values.cast(pa.large_string()).equals(values):
                return rows
        rows, file = rows_by_id(self._cells, other), other.origin.name
        if (lost := rows < 0).any():
            raise InputError(
                f"{file} lacks the id {quote(self.ids[lost.argmax()])} of {self.owner} "
                f"({count_of(int(lost.sum()), 'such id')}). It needs one prediction for each."
            )
        self.require_length(len(other.rows), file)
        if (uses := np.bincount(rows)).max() > 1:
            raise InputError(
                f"{self.owner.capitalize()} repeats the id {other.quoted(int(uses.argmax()))}, "
                f"so {file} must list the rows in the same order. Or pass another --id."
            )
        self._last = other.values.cast(pa.large_string()), rows
        return rows
