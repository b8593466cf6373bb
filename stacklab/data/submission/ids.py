"""Ids: checking them, and finding the same ones in another file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import ID_SEPARATOR, count_of, quote
from stacklab.data.parse.categories import match_categories
from stacklab.data.parse.dates import look_like_dates, parse_dates
from stacklab.data.read.table import Arrow, FileInfo, RawColumn, RawColumns, TableFile
from stacklab.errors import InputError


def ids_of(columns: RawColumns, id_names: Sequence[str], first_row: int = 0) -> RawColumn:
    """The id's columns as one. Row numbers from `first_row` stand in for any that is absent."""

    def row_numbers() -> RawColumn:
        column = next(iter(columns.values()))
        numbers = pa.chunked_array([column.rows + first_row]).cast(pa.string())
        return replace(column, name="row", values=numbers)

    return paste([columns.get(name) or row_numbers() for name in id_names] or [row_numbers()])


def paste(columns: Sequence[RawColumn], glue: str = ID_SEPARATOR) -> RawColumn:
    if len(columns) == 1:
        return columns[0]
    parts = [column.strings() for column in columns]
    for column, part in zip(columns, parts, strict=True):
        has_separator = np.asarray(pc.match_substring(part, ID_SEPARATOR))
        column.reject(has_separator, "has a control character, so it cannot be part of an id.")
    values = pc.binary_join_element_wise(*parts, pa.scalar(glue, pa.large_string()))
    name = ID_SEPARATOR.join(column.name for column in columns)
    return replace(columns[0], name=name, values=pa.chunked_array([values]))


def fill_template(template: str, ids: Array, first_row: int = 0) -> list[object]:
    """A column of a submission, as `SubmissionFormat.templates` describes it."""
    return [
        template.format(*one.split(ID_SEPARATOR), row=row)
        for row, one in enumerate(ids.tolist(), first_row)
    ]


def is_unique(column: RawColumn) -> bool:
    return len(pc.unique(column.values)) == len(column.values)


def looks_unique(column: RawColumn) -> bool:
    return is_unique(replace(column, values=column.values[:1000]))


def column_with_ids(ids: RawColumn, table: TableFile, names: Sequence[str] = ()) -> str | None:
    """The column, among `names` or all, whose first values all differ and are among these ids."""
    if not looks_unique(ids):
        return None
    known = ids.strings()
    for name in names or table.names:
        if len(set(head := table.head[name])) < len(head):
            continue
        if known[: len(head)].to_pylist() == head or (match_categories(head, known) >= 0).all():
            return name
    return None


def check_ids(
    ids: RawColumn, advice: str = "Fix it, or pass another --id.", *, may_repeat: bool = False
) -> None:
    if (blank := pc.index(ids.values, "").as_py()) >= 0:
        raise InputError(f"{ids.locate(blank)}: the id is blank. {advice}")
    if not may_repeat:
        reject_repeats(ids, advice)


def reject_repeats(ids: RawColumn, advice: str) -> None:
    _, codes = ids.distinct()
    is_repeat = codes != np.arange(len(codes))
    ids.reject(is_repeat, f"is also in row {codes[is_repeat.argmax()] + 1:,}. {advice}")


def rows_by_id(wanted: RawColumn, ids: RawColumn) -> Array:
    """For each wanted id its row in `ids`, or -1. A spreadsheet may have reformatted either."""
    left, right = wanted.strings(), ids.strings()
    found = match_categories(left, right)
    if (found >= 0).all():
        return found
    if all(ID_SEPARATOR in values[0].as_py() for values in (left, right)):
        left = _spelled_alike(wanted, ids)
    elif look_like_dates(left[:20]).all() and look_like_dates(right[:20]).all():
        left, right = (pa.array(parse_dates(column).values) for column in (wanted, ids))
    else:
        left, right = (pc.replace_substring_regex(v, r"^0+(\d+)$", r"\1") for v in (left, right))
    rematched = np.asarray(pc.index_in(left, right, skip_nulls=True).fill_null(-1), np.int64)
    is_better = (rematched >= 0).sum() > (found >= 0).sum() and len(pc.unique(right)) == len(right)
    return rematched if is_better else found


def _spelled_alike(wanted: RawColumn, ids: RawColumn) -> Arrow:
    """Joint ids, with each wanted cell as `ids` spells it."""

    def part(column: RawColumn, index: int) -> RawColumn:
        cells = pc.list_element(pc.split_pattern(column.values, ID_SEPARATOR), index)
        return replace(column, values=cells)

    parts = []
    for index in range(ids.values[0].as_py().count(ID_SEPARATOR) + 1):
        cells, known = part(wanted, index), part(ids, index)
        known = known.filter(~pd.Index(known.distinct()[1]).duplicated())
        rows = rows_by_id(cells, known)
        spelled = pc.if_else(rows >= 0, known.strings().take(rows.clip(0)), cells.strings())
        parts.append(replace(cells, values=pa.chunked_array([spelled])))
    return paste(parts).strings()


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
