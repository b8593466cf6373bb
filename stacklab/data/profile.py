"""Describing a recipe's data for the app's data screen."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Dataset, ParseOptions
from stacklab.data.load import OpenFiles, dataset_of, open_inputs
from stacklab.data.parse.columns import infer_kind, infer_parse_options, parse_column
from stacklab.data.read.formats import open_table
from stacklab.data.read.table import RawColumn
from stacklab.data.sources import find_sources
from stacklab.data.summary import ColumnSummary, Profile
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe

_BINS = 8
_PREVIEW_ROWS = 20
_PREVIEW_LETTERS = 80


def profile(recipe: Recipe) -> Profile:
    """Refuses whatever a run would refuse. `column_names` may still have an answer then."""
    with open_inputs(recipe) as inputs:
        dataset = dataset_of(inputs, recipe)
        columns = _columns(inputs, dataset)
    schema, train = dataset.schema, inputs.train
    rows = zip(*(cells[:_PREVIEW_ROWS] for cells in train.head.values()), strict=True)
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
        preview_header=train.names,
        preview=[[cell[:_PREVIEW_LETTERS] for cell in row] for row in rows],
        inferred=dataset.inferred,
        notes=dataset.notes,
    )


def column_names(recipe: Recipe) -> list[str]:
    """The training file's columns, even when their roles cannot be told."""
    with open_table(find_sources(recipe).train, recipe) as train:
        return train.names


def _columns(inputs: OpenFiles, dataset: Dataset) -> list[ColumnSummary]:
    train, roles, kinds = inputs.train, inputs.roles, dataset.schema.kinds
    others = train.read([name for name in train.names if name not in kinds], limited=False)
    asked = dict(roles.kinds)
    asked[roles.target] = "category" if dataset.schema.classes else "number"
    found = []
    for name in train.names:
        if name in kinds:
            kind, values = kinds[name], dataset.features[name].iloc[: len(dataset.ids)]
        else:
            kind, values = _unread(others.pop(name), asked.get(name))
        filled = values.dropna()
        counts = filled.value_counts().loc[lambda counts: counts > 0]
        measured = kind in ("number", "date") and len(counts) > _BINS
        if kind in ("number", "date") and not measured:
            counts = counts.sort_index()
        bars = _bins(filled.to_numpy().astype(float))[0] if measured else counts.iloc[:_BINS]
        found.append(
            ColumnSummary(
                name=name,
                kind=kind,
                role=roles.of[name],
                missing=len(values) - len(filled),
                distinct=len(counts),
                histogram=[int(count) for count in bars],
                example=next(filter(None, train.head[name]), "")[:_PREVIEW_LETTERS],
            )
        )
    return found


def _unread(column: RawColumn, asked: Kind | None) -> tuple[Kind, pd.Series]:
    """A column that no model reads. It may have been dropped because it cannot be read."""
    try:
        kind = asked or infer_kind(column)
        return kind, pd.Series(
            parse_column(column, kind, infer_parse_options(kind, [column], []), [])
        )
    except InputError:
        return "text", pd.Series(parse_column(column, "text", ParseOptions(), []))


def _bins(values: Array) -> tuple[Array, Array]:
    """Counts and edges. Unlike numpy's own, these bins may be narrower than floats can tell."""
    return np.histogram(values, np.linspace(values.min(), values.max(), _BINS + 1))


def _target_bars(target: Array, classes: tuple[str, ...]) -> list[tuple[str, int]]:
    if classes:
        return list(zip(classes, np.bincount(target).tolist(), strict=True))
    counts, edges = _bins(target)
    ends = [f"{edge:,.0f}" if 1000 <= abs(edge) < 1e12 else f"{edge:.4g}" for edge in edges]
    return [(f"{ends[at]} to {ends[at + 1]}", int(count)) for at, count in enumerate(counts)]
