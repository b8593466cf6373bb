"""Partial dependence: how the stack's prediction moves with one column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stacklab.analysis.explain.bins import cell_text
from stacklab.analysis.explain.held_out import HeldOutStack, predicted_name
from stacklab.analysis.explanations import Dependence
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.names import quote, resolve_column
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.predictor.shapley import batch_rows
from stacklab.progress_line import Progress, no_progress

_ROWS = 300
_QUANTILES = 20
_CATEGORIES = 12


def dependence(run: RunFolder, column: str, progress: Progress = no_progress) -> Dependence:
    artifacts = RunArtifacts(run)
    column = resolve_column(column, list(artifacts.schema.kinds))
    if (kind := artifacts.schema.kinds[column]) == "text":
        raise InputError(f"{quote(column)} holds texts, which have no order to move along.")
    held_out, objective = HeldOutStack(artifacts), artifacts.objective
    features, sample = held_out.features, held_out.sample
    donors = sample.random[_typical_rows(features[sample.random], column)]
    places, means = sample.held_out[:_ROWS], list[Array]()
    targets = artifacts.targets[sample.rows[places]]
    at_once = max(batch_rows(len(features.columns)) // len(places), 1)
    for start in range(0, len(donors), at_once):
        progress(f"tried {start} of {len(donors)} values of {column}")
        batch = donors[start : start + at_once]
        rows = np.tile(places, len(batch))
        chosen = (
            batch.repeat(len(places)) if name == column else rows for name in features.columns
        )
        predicted = objective.restore(held_out.predict(rows, features.recombined(chosen)))
        means += map(targets.average, np.split(predicted, len(batch)))

    codes: Sequence[int | None] = range(objective.problem.classes)
    codes = [1] if objective.learns == "binary" else codes
    names = [predicted_name(artifacts, code) for code in codes or [None]]
    values = sample.features[column].iloc[donors].tolist()
    return Dependence(
        column=column,
        kind=kind,
        values=values,
        labels=list(map(cell_text, values)),
        positions=None if kind == "category" else features[donors].as_floats(column).tolist(),
        predictions=dict(zip(names, np.reshape(means, (len(donors), -1)).T.tolist(), strict=True)),
        rows=len(places),
        caveats=held_out.caveats,
    )


def _typical_rows(table: FeatureTable, column: str) -> Array:
    """A row for each common category or each quantile, and last one that lacks a value."""
    values = pd.Series(table.as_floats(column))
    known = values.dropna()
    if table.kind(column) == "category":
        wanted = known.value_counts().index[:_CATEGORIES]
    elif known.nunique() <= _QUANTILES:
        wanted = np.unique(known)
    else:
        wanted = np.unique(known.quantile(np.linspace(0.02, 0.98, _QUANTILES), "nearest"))
    rows = [(values == value).argmax() for value in wanted]
    return np.array([*rows, *np.flatnonzero(values.isna())[:1]], int)
