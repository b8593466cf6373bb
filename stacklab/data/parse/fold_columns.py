"""The columns that weigh rows and decide folds. Each list holds the training, then extra, cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.checks.neighbours import components
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import category_codes, find_levels
from stacklab.data.parse.columns import infer_kind
from stacklab.data.parse.dates import parse_dates
from stacklab.data.parse.numbers import LARGEST, parse_numbers
from stacklab.data.read.table import RawColumn
from stacklab.errors import InputError
from stacklab.recipe import Kind


def weights_of(columns: Sequence[RawColumn], rows: int) -> Array:
    """Extra rows without the column get the mean weight."""
    parts = [parse_numbers(cells).values for cells in columns]
    for cells, values in zip(columns, parts, strict=True):
        _refuse(cells, ~((values >= 0) & (values <= LARGEST)), "--weight needs a number from 0 up")
    if not parts[0].any():
        raise InputError(f"--weight {quote(columns[0].name)} is 0 in every row.")
    weights = np.concatenate(parts)
    return np.concatenate([weights, np.full(rows - len(weights), parts[0].mean())])


def groups_of(columns: Sequence[RawColumn], notes: list[str]) -> Array:
    """A row without a group is a group by itself."""
    names = find_levels(columns).names
    codes = np.concatenate([category_codes(cells, names) for cells in columns])
    if blank := int((codes < 0).sum()):
        notes.append(
            f"{quote(columns[0].name)} is blank in {count_of(blank, 'row')}; "
            "each is a group of its own."
        )
    codes[codes < 0] = len(names) + np.arange((codes < 0).sum())
    return np.asarray(codes)


def with_copies(groups: Array | None, copies: Array, rows: int, folds: Array | None) -> Array:
    """Groups in which each scored row stands with its `copies`. Groups that share one merge."""
    first_rows = np.unique(copies, return_index=True)[1][copies]
    if folds is not None and (split := int((folds != folds[first_rows]).sum())):
        raise InputError(
            f"--fold-column puts {count_of(split, 'row')} in another fold than the row it repeats. "
            "Mend the column, or leave out --fold-column or --group-copies."
        )
    groups = np.arange(rows) if groups is None else groups
    merged = components(groups.max() + 1, groups[: len(copies)], groups[first_rows])
    return np.asarray(merged[groups])


def times_of(columns: Sequence[RawColumn], kind: Kind | None) -> Array:
    parts, order = [], None
    is_date = (kind or infer_kind(columns[0])) == "date"
    for cells in columns:
        if is_date:
            parsed, order = parse_dates(cells, order)
        else:
            parsed = parse_numbers(cells)
        _refuse(cells, ~np.isfinite(parsed.values), "--time needs a date or a number")
        parts.append(parsed.values)
    return np.unique(np.concatenate(parts), return_inverse=True)[1].astype(np.int64)


def folds_of(column: RawColumn) -> Array:
    _refuse(column, np.asarray(pc.equal(column.values, "")), "--fold-column needs a fold")
    names = find_levels([column]).names
    if not 2 <= len(names) <= 1000:
        raise InputError(
            f"--fold-column {quote(column.name)} has {count_of(len(names), 'different value')}. "
            "It needs from 2 to 1,000."
        )
    return category_codes(column, names)


def _refuse(column: RawColumn, bad: Array, need: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        found = column.quoted(row).replace("''", "a blank")
        raise InputError(f"{column.where(row)}: {need} in every row, not {found}.")
