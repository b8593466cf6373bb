"""Targets that come in a file of their own, joined on to the training table."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.infer.compare_tables import added_columns, among, target_flag
from stacklab.data.names import count_of, is_index, match_names, quote, quote_list
from stacklab.data.read.added import with_columns, without_columns
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.ids import (
    column_with_ids,
    is_unique,
    paste,
    reject_repeats,
    rows_by_id,
)
from stacklab.errors import InputError
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class LabelsFile:
    name: str
    names: list[str]  # of the columns that it adds, none of which may be a feature
    keys: list[str]  # the training columns that its rows were matched by

    @property
    def summary(self) -> str:
        by = quote_list(self.keys) if self.keys else "the order of the rows"
        return f"{self.name} gives {quote_list(self.names)}, matched by {by} (--labels)."


def join_labels(
    train: TableFile, labels: TableFile, recipe: Recipe, notes: list[str]
) -> tuple[TableFile, LabelsFile]:
    """The training table with the labels' columns. A message about such a cell names their file."""
    columns = _columns(labels, train, recipe)
    keys = _keys(columns, labels, train, recipe)
    added = {name: c for name, c in columns.items() if name not in keys and not is_index(name)}
    if not added:
        raise InputError(
            f"{labels} (--labels) has no column that {train} lacks. Pass --target with the one "
            "to take from it, or leave out --labels."
        )
    n_labels = len(next(iter(added.values())).rows)
    if keys:
        ours = paste(list(train.read(keys.values()).values()))
        rows = _rows_by_key(ours, paste([columns[name] for name in keys]), recipe, notes)
    elif n_labels == train.n_rows:
        rows = np.arange(n_labels)
    else:
        raise InputError(
            f"{labels} (--labels) has {count_of(n_labels, 'row')}, and {train} has "
            f"{train.n_rows:,}. They share no column to match rows by, so they must be as long."
        )
    indices = pa.array(rows, mask=rows < 0)
    cells = {name: column.strings().take(indices).fill_null("") for name, column in added.items()}
    joined = with_columns(without_columns(train, among(added, train.names)), pa.table(cells))
    info = replace(next(iter(added.values())).file, row_of=lambda row: int(rows[row]))
    joined = replace(
        joined,
        origins=dict.fromkeys(added, replace(labels, info=info)),
        categorical=joined.categorical | labels.categorical.intersection(added),
    )
    return joined, LabelsFile(str(labels), list(added), list(keys.values()))


def _columns(labels: TableFile, train: TableFile, recipe: Recipe) -> dict[str, RawColumn]:
    """By name. The last columns without one are named as --target says, or "target"."""
    last, known = labels.names[-1], among(labels.names, train.names)
    is_number = last.lstrip("-").replace(".", "", 1).isdigit()
    is_value = is_number or last in labels.head[last]
    if labels.n_rows + 1 == train.n_rows and is_value and all(map(str.isdigit, known)):
        columns = labels.read_headerless()
        names = [f"#{number}" for number in range(1, len(columns) + 1)]
    else:
        columns, names = list(labels.read(labels.names).values()), labels.names
        if not (last == "0" and len([name for name in names if not is_index(name)]) == 1):
            return dict(zip(names, columns, strict=True))
    targets = list(recipe.all_targets) or [
        n.strip() for n in (recipe.target or "target").split(",")
    ]
    if len(targets) > sum(not is_index(name) for name in names):
        targets = [recipe.target or "target"]  # one name, which holds a comma
    names = [*names[: -len(targets)], *targets]
    return {name: replace(c, name=name) for name, c in zip(names, columns, strict=True)}


def _keys(
    columns: dict[str, RawColumn], labels: TableFile, train: TableFile, recipe: Recipe
) -> dict[str, str]:
    """The training column for each key: the shared ones, or else one with the same values."""
    if len(columns) == 1:
        return {}
    targets = {*among(target_flag(recipe), columns), *added_columns(labels, train)}
    if keys := match_names((name for name in columns if name not in targets), train.names):
        return keys
    first = next(iter(columns.values()))
    if is_index(first.name) and first.values.to_pylist() == list(map(str, first.rows)):
        return {}  # pandas has saved only positions
    asked = among(target_flag(recipe), columns)
    for column in [c for name, c in columns.items() if name not in asked] if asked else [first]:
        if own := column_with_ids(column, train):
            return {column.name: own}
    return {}


def _rows_by_key(ours: RawColumn, theirs: RawColumn, recipe: Recipe, notes: list[str]) -> Array:
    """For each training row, its row among the labels or -1."""
    if ours.strings().equals(theirs.strings()):
        return np.arange(len(ours.rows))
    train, labels = ours.file.name, theirs.file.name
    reject_repeats(theirs, "A labels file (--labels) must have each key once.")
    rows = rows_by_id(ours, theirs)
    if (absent := rows < 0).all():
        raise InputError(
            f"{labels} (--labels) has no row of {train}: its {quote(theirs.name)} has values such "
            f"as {theirs.quoted(0)}, and not {ours.quoted(0)}. Pass the training rows' labels."
        )
    if not recipe.drop_unlabelled:
        count = count_of(int(absent.sum()), "such row")
        advice = "Pass another --labels, or --drop-unlabelled to leave such rows out."
        ours.reject(absent, f"is not in {labels} ({count}). {advice}")
    if n_spare := len(theirs.rows) - len(np.unique(rows[~absent])):
        notes.append(f"Left out {count_of(n_spare, 'row')} of {labels} that {train} lacks.")
    if not is_unique(ours) and not recipe.group:
        notes.append(
            f"Rows of {train} with the same {quote(ours.name)} share one label, which may leak "
            "between folds. Keep them in one fold with --group."
        )
    return rows
