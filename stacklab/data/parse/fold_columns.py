"""The columns of --weight, --group, --time and --fold-column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.checks.neighbours import components
from stacklab.data.dataset import Dataset
from stacklab.data.gap import gap_cutoffs
from stacklab.data.infer.roles import Roles
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import category_codes, find_categories
from stacklab.data.parse.columns import infer_kind
from stacklab.data.parse.dates import parse_dates
from stacklab.data.parse.numbers import LARGEST, column_unit, parse_numbers
from stacklab.data.read.table import RawColumn, RawColumns
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe


def add_fold_columns(
    dataset: Dataset, tables: Sequence[RawColumns], roles: Roles, recipe: Recipe
) -> Dataset:
    """`tables` are the training rows, then any extra rows."""

    def columns(name: str) -> list[RawColumn]:
        return [table[name] for table in tables if name in table]

    if roles.time:
        values, ranks = _ranked_times(columns(roles.time), roles.kinds.get(roles.time))
        cutoffs = gap_cutoffs(recipe, values, ranks, len(dataset.ids))
        dataset = replace(dataset, times=ranks, cutoffs=cutoffs)
    return replace(
        dataset,
        weights=parse_weights(columns(roles.weight), len(dataset.target)) if roles.weight else None,
        groups=parse_groups(columns(roles.group), dataset.notes) if roles.group else None,
        fold_codes=_folds(tables[0][roles.fold]) if roles.fold else None,
    )


def group_copies(dataset: Dataset, copies: Array) -> Array:
    """The data set's groups, merged so that rows with one code in `copies` share a group."""
    originals = np.unique(copies, return_index=True)[1][copies]
    folds = dataset.fold_codes
    if folds is not None and (n_split := int((folds != folds[originals]).sum())):
        raise InputError(
            f"--fold-column puts {count_of(n_split, 'row')} in another fold than the row it "
            "repeats. Fix the column, or leave out --fold-column or --group-copies."
        )
    groups = np.arange(len(dataset.target)) if dataset.groups is None else dataset.groups
    merged = components(groups.max() + 1, groups[: len(copies)], groups[originals])
    return np.asarray(merged[groups])


def parse_weights(columns: Sequence[RawColumn], n_rows: int) -> Array:
    """Extra rows without the column get the mean weight."""
    parts = [parse_numbers(column).values for column in columns]
    for column, values in zip(columns, parts, strict=True):
        valid = (values >= 0) & (values <= LARGEST)
        column.reject(~valid, "cannot be a weight. --weight needs 0 or more in every row.")
    if not parts[0].any():
        raise InputError(f"The weight {quote(columns[0].name)} is 0 in every row (--weight).")
    weights = np.concatenate(parts)
    return np.concatenate([weights, np.full(n_rows - len(weights), parts[0].mean())])


def parse_groups(columns: Sequence[RawColumn], notes: list[str]) -> Array:
    names = find_categories(columns)
    codes = np.concatenate([category_codes(column, names) for column in columns])
    if len(columns) > 1:
        codes = _matched_by_value(codes, *columns)
    if n_blank := int((codes < 0).sum()):
        name, count = quote(columns[0].name), count_of(n_blank, "row")
        notes.append(f"{name} is blank in {count}. Each such row is a group of its own.")
        codes[codes < 0] = len(names) + np.arange(n_blank)
    return np.asarray(codes)


def _matched_by_value(codes: Array, train: RawColumn, extra: RawColumn) -> Array:
    """An extra row joins the training group of the same number or date, such as "007" for 7."""
    kind = infer_kind(train)
    if kind not in ("number", "date") or infer_kind(extra) != kind:
        return codes
    if kind == "date":
        in_train = parse_dates(train)
        in_extra = parse_dates(extra, in_train.date_order)
    else:
        in_train, in_extra = (parse_numbers(c, column_unit(c)) for c in (train, extra))
    train_codes, extra_codes = np.split(codes, [len(train.rows)])
    by_value = pd.Series(train_codes).groupby(in_train.values).first()
    matched = by_value.reindex(in_extra.values, fill_value=-1).to_numpy()
    stays = (matched < 0) | np.isin(extra_codes, train_codes)
    return np.concatenate([train_codes, np.where(stays, extra_codes, matched)])


def parse_times(columns: Sequence[RawColumn], kind: Kind | None) -> Array:
    return _ranked_times(columns, kind)[1]


def _ranked_times(columns: Sequence[RawColumn], kind: Kind | None) -> tuple[Array, Array]:
    """The different times in order, and each row's place among them."""
    parts, date_order = [], None
    is_date = (kind or infer_kind(columns[0])) == "date"
    for column in columns:
        parsed = parse_dates(column, date_order) if is_date else parse_numbers(column)
        date_order, valid = parsed.date_order, np.isfinite(parsed.values)
        column.reject(~valid, "cannot be a time. --time needs a date or a number in every row.")
        parts.append(parsed.values)
    values, ranks = np.unique(np.concatenate(parts), return_inverse=True)
    return values, ranks.astype(np.int64)


def _folds(column: RawColumn) -> Array:
    is_blank = np.asarray(pc.equal(column.values, ""))
    column.reject(is_blank, "is not allowed. --fold-column needs a fold in every row.")
    names = find_categories([column])
    if not 2 <= len(names) <= 1000:
        raise InputError(
            f"--fold-column {quote(column.name)} has {count_of(len(names), 'different value')}. "
            "It needs from 2 to 1,000."
        )
    return category_codes(column, names)
