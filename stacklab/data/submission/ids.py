"""Ids: checking them, and finding the same ones in another file."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import match_categories
from stacklab.data.parse.dates import look_like_dates, parse_dates
from stacklab.data.read.table import Arrow, FileInfo, RawColumn, RawColumns
from stacklab.errors import InputError


def ids_of(columns: RawColumns, id_name: str | None, first_row: int = 0) -> RawColumn:
    """The id column, or without one the row numbers from `first_row`."""
    if id_name in columns:
        return columns[id_name]
    column = next(iter(columns.values()))
    numbers = pa.chunked_array([column.rows + first_row]).cast(pa.string())
    return replace(column, name="row", values=numbers)


def check_ids(ids: RawColumn) -> None:
    advice = "Fix it, or pass another --id."
    if (blank := pc.index(ids.values, "").as_py()) >= 0:
        raise InputError(f"{ids.locate(blank)}: the id is blank. {advice}")
    _, codes = ids.distinct()
    is_repeat = codes != np.arange(len(codes))
    ids.reject(is_repeat, f"is also in row {codes[is_repeat.argmax()] + 1:,}. {advice}")


def rows_by_id(wanted: RawColumn, ids: RawColumn) -> Array:
    """For each wanted id its row in `ids`, or -1. A spreadsheet may have reformatted either."""
    left, right = wanted.strings(), ids.strings()
    found = match_categories(left, right)
    if (found >= 0).all():
        return found
    if look_like_dates(left[:20]).all() and look_like_dates(right[:20]).all():
        left, right = (pa.array(parse_dates(column).values) for column in (wanted, ids))
    else:
        left, right = (pc.replace_substring_regex(v, r"^0+(\d+)$", r"\1") for v in (left, right))
    rematched = np.asarray(pc.index_in(left, right, skip_nulls=True).fill_null(-1), np.int64)
    is_complete = (rematched >= 0).all() and len(pc.unique(right)) == len(right)
    return rematched if is_complete else found


class IdIndex:
    """A file's ids, to be found in many other files, which mostly list them in one order."""

    def __init__(self, ids: Array, owner: str) -> None:
        self.ids, self.owner = ids, owner
        values = pa.chunked_array([pa.array(ids, pa.large_string())])
        self._column = RawColumn("id", values, FileInfo(owner), np.arange(len(ids)))
        self._last: tuple[Arrow, Array] = values, self._column.rows

    def require_length(self, rows: int, file: str) -> None:
        if rows != len(self.ids):
            raise InputError(
                f"{file} has {count_of(rows, 'row')}, and {self.owner} has {len(self.ids):,}. "
                "It needs one prediction for each row."
            )

    def contains(self, values: Arrow) -> bool:
        """Whether a column's first values are distinct, and all among these ids."""
        rows = rows_by_id(replace(self._column, values=values[:200]), self._column)
        return bool((rows >= 0).all()) and len(set(rows)) == len(rows)

    def rows_in(self, other: RawColumn) -> Array:
        """For each id, its row in another file that has each of them once and no others."""
        for values, rows in (self._last, (self._column.values, self._column.rows)):
            if other.values.cast(pa.large_string()).equals(values):
                return rows
        rows, file = rows_by_id(self._column, other), other.file.name
        if (absent := rows < 0).any():
            raise InputError(
                f"{file} lacks the id {quote(self.ids[absent.argmax()])} of {self.owner} "
                f"({count_of(int(absent.sum()), 'such id')}). It needs one prediction for each row."
            )
        self.require_length(len(other.rows), file)
        if (uses := np.bincount(rows)).max() > 1:
            raise InputError(
                f"{self.owner.capitalize()} repeats the id {other.quoted(int(uses.argmax()))}, "
                f"so {file} must list the rows in the same order. Or pass another --id."
            )
        self._last = other.values.cast(pa.large_string()), rows
        return rows
