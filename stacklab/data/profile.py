"""Describing a recipe's data for the app's data screen."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Dataset, ParseOptions
from stacklab.data.infer.roles import Roles
from stacklab.data.inputs import InputFiles, open_inputs
from stacklab.data.load import dataset_of, files_for_target
from stacklab.data.names import quote_list
from stacklab.data.parse.columns import infer_kind, infer_parse_options, parse_column
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.several_targets import describe_targets
from stacklab.data.summary import ColumnSummary, Profile, Role
from stacklab.errors import InputError, SeveralTargets, for_the_target
from stacklab.recipe import Kind, Recipe
from stacklab.recipe.targets import for_target
from stacklab.score_text import format_number

_BINS = 8
_PREVIEW_ROWS = 20
_PREVIEW_CHARS = 80


def profile(recipe: Recipe) -> Profile:
    """Refuses whatever a run would refuse. `column_names` may still work then."""
    with open_inputs(recipe) as files:
        try:
            return _profile_of(files)
        except SeveralTargets as several:
            return _profile_of_several(files, several)


def _profile_of_several(files: InputFiles, several: SeveralTargets) -> Profile:
    """That of the first target, with the columns of the others."""
    names, train = several.names, files.train
    recipes = {name: for_target(files.recipe, name, names) for name in names}
    targets = describe_targets(files, recipes)
    with for_the_target(names[0]):
        first = _profile_of(replace(files, recipe=recipes[names[0]], inferred=[]))
    columns = {column.name: column for column in first.columns}
    for target in targets:
        kind: Kind = "number" if target.task == "regression" else "category"
        parsed = _parse_unused(train.column(target.name), kind)
        columns[target.name] = _column_summary(train, target.name, "target", *parsed)
    why = f": {several.reason} (--target)" if several.reason else ""
    changes = {
        "rows": train.n_rows,
        "targets": targets,
        "columns": [
            *(columns.pop(name) for name in train.names if name in columns),
            *columns.values(),
        ],
        "inferred": [f"The targets are {quote_list(names, 12)}{why}.", *first.inferred],
    }
    return first.model_copy(update=changes | _preview(train))


def _profile_of(files: InputFiles) -> Profile:
    files, roles, applied = files_for_target(files)
    dataset = dataset_of(files, roles, applied)
    columns = _summarize_columns(files.train, roles, dataset)
    schema, train = dataset.schema, files.train
    return Profile(
        name=dataset.name,
        rows=len(dataset.ids),
        test_rows=0 if dataset.test is None else len(dataset.test),
        target=schema.target,
        id=schema.id,
        task=schema.task,
        metric=dataset.metric.name,
        positive=schema.classes[1] if schema.task == "binary" else None,
        columns=columns,
        target_bars=_target_bars(dataset.target[: len(dataset.ids)], schema.classes),
        inferred=dataset.inferred,
        notes=dataset.notes,
        **_preview(train),
    )


def _preview(train: TableFile) -> dict[str, Any]:
    rows = zip(*(cells[:_PREVIEW_ROWS] for cells in train.head.values()), strict=True)
    cells = [[cell[:_PREVIEW_CHARS] for cell in row] for row in rows]
    return {"preview_header": train.names, "preview": cells}


def _summarize_columns(train: TableFile, roles: Roles, dataset: Dataset) -> list[ColumnSummary]:
    kinds = dataset.schema.kinds
    unused = train.read([name for name in train.names if name not in kinds], check_lengths=False)
    requested = dict(roles.kinds)
    requested[roles.target] = "category" if dataset.schema.classes else "number"
    summaries = []
    for name in train.names:
        if name in kinds:
            kind, values = kinds[name], dataset.features[name].iloc[: len(dataset.ids)]
        else:
            kind, values = _parse_unused(unused.pop(name), requested.get(name))
        summaries.append(_column_summary(train, name, roles.by_column[name], kind, values))
    return summaries


def _column_summary(
    train: TableFile, name: str, role: Role, kind: Kind, values: pd.Series
) -> ColumnSummary:
    filled = values.dropna()
    return ColumnSummary(
        name=name,
        kind=kind,
        role=role,
        missing=len(values) - len(filled),
        distinct=filled.nunique(),
        histogram=_column_bars(filled, kind),
        example=next(filter(None, train.head[name]), "")[:_PREVIEW_CHARS],
        quantiles=_quantiles(filled, kind),
    )


def _quantiles(values: pd.Series, kind: Kind) -> tuple[str, ...]:
    if values.empty or kind not in ("number", "date"):
        return ()
    if kind == "date":
        return tuple(str(one)[:10] for one in values.quantile([0, 0.5, 1], interpolation="lower"))
    return tuple(map(format_number, values.astype(float).quantile([0, 0.5, 1])))


def _column_bars(values: pd.Series, kind: Kind) -> list[int]:
    counts = values.value_counts()
    if kind in ("number", "date"):
        if len(counts) > _BINS:
            return list(_histogram(values.to_numpy().astype(float))[0].tolist())
        counts = counts.sort_index()
    return list(counts[counts > 0].iloc[:_BINS].tolist())


def _parse_unused(column: RawColumn, requested: Kind | None) -> tuple[Kind, pd.Series]:
    """A column that is no feature. It may have been dropped because it cannot be parsed."""
    try:
        kind = requested or infer_kind(column)
        options = infer_parse_options(kind, [column], [])
        return kind, pd.Series(parse_column(column, kind, options, []))
    except InputError:
        return "text", pd.Series(parse_column(column, "text", ParseOptions(), []))


def _histogram(values: Array) -> tuple[Array, Array]:
    """Counts and edges. Unlike numpy's own, these bins may be narrower than floats can tell."""
    return np.histogram(values, np.linspace(values.min(), values.max(), _BINS + 1))


def _target_bars(target: Array, classes: tuple[str, ...]) -> list[tuple[str, int]]:
    if classes:
        return list(zip(classes, np.bincount(target).tolist(), strict=True))
    counts, edges = _histogram(target)
    ends = [f"{edge:,.0f}" if 1000 <= abs(edge) < 1e12 else f"{edge:.4g}" for edge in edges]
    return [(f"{ends[i]} to {ends[i + 1]}", int(count)) for i, count in enumerate(counts)]
