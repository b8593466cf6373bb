"""The columns that weigh rows and decide folds. Each list holds the training, then extra, cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from stacklab.data.categories import codes_of, levels_of
from stacklab.data.cells import Cells
from stacklab.data.columns import kind_of
from stacklab.data.dates import parse_dates
from stacklab.data.names import counted, shown
from stacklab.data.neighbours import components
from stacklab.data.numbers import LARGEST, parse_numbers
from stacklab.errors import InputError
from stacklab.models.rows import Array
from stacklab.recipe import Kind


def weights_of(columns: Sequence[Cells], rows: int) -> Array:
    """Extra rows without the column get the mean weight."""
    parts = [parse_numbers(cells).values for cells in columns]
    for cells, values in zip(columns, parts, strict=True):
        _refuse(cells, ~((values >= 0) & (values <= LARGEST)), "--weight needs a number from 0 up")
    if not parts[0].any():
        raise InputError(f"--weight {shown(columns[0].name)} is 0 in every row.")
    weights = np.concatenate(parts)
    return np.concatenate([weights, np.full(rows - len(weights), parts[0].mean())])


def groups_of(columns: Sequence[Cells], notes: list[str]) -> Array:
    """A row without a group is a group by itself."""
    names = levels_of(columns).names
    codes = np.concatenate([codes_of(cells, names) for cells in columns])
    if blank := int((codes < 0).sum()):
        notes.append(
            f"{shown(columns[0].name)} is blank in {counted(blank, 'row')}; "
            "each is a group of its own."
        )
    codes[codes < 0] = len(names) + np.arange((codes < 0).sum())
    return np.asarray(codes)


def with_copies(groups: Array | None, copies: Array, rows: int, folds: Array | None) -> Array:
    """Groups in which each scored row stands with its `copies`. Groups that share one merge."""
    first_rows = np.unique(copies, return_index=True)[1][copies]
    if folds is not None and (split := int((folds != folds[first_rows]).sum())):
        raise InputError(
            f"--fold-column puts {counted(split, 'row')} in another fold than the row it repeats. "
            "Mend the column, or leave out --fold-column or --group-copies."
        )
    groups = np.arange(rows) if groups is None else groups
    merged = components(groups.max() + 1, groups[: len(copies)], groups[first_rows])
    return np.asarray(merged[groups])


def times_of(columns: Sequence[Cells], kind: Kind | None) -> Array:
    parts, order = [], None
    is_date = (kind or kind_of(columns[0])) == "date"
    for cells in columns:
        if is_date:
            parsed, order = parse_dates(cells, order)
        else:
            parsed = parse_numbers(cells)
        _refuse(cells, ~np.isfinite(parsed.values), "--time needs a date or a number")
        parts.append(parsed.values)
    return np.unique(np.concatenate(parts), return_inverse=True)[1].astype(np.int64)


def folds_of(cells: Cells) -> Array:
    _refuse(cells, np.asarray(pc.equal(cells.values, "")), "--fold-column needs a fold")
    names = levels_of([cells]).names
    if not 2 <= len(names) <= 1000:
        raise InputError(
            f"--fold-column {shown(cells.name)} has {counted(len(names), 'different value')}. "
            "It needs from 2 to 1,000."
        )
    return codes_of(cells, names)


def _refuse(cells: Cells, bad: Array, need: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        found = cells.quoted(row).replace("''", "a blank")
        raise InputError(f"{cells.where(row)}: {need} in every row, not {found}.")
