"""The slices of rows on which the stack does worse than on the others, allowing for chance."""

import numpy as np
from scipy.special import stdtr

from stacklab.analysis.explain.bins import bin_column
from stacklab.analysis.explain.held_out import sample_of, scoring_caveats
from stacklab.analysis.explanations import Slice, Slices
from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.significance import effective_rows
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.runs import RunFolder

_BINS = 5
_FEWEST_ROWS = 20  # inside a slice, and outside it
_SPANS_OF_TIME = 50
_LEVEL = 0.05


def slices(run: RunFolder) -> Slices:
    artifacts = RunArtifacts(run)
    sample, objective = sample_of(artifacts), artifacts.objective
    rows = sample.rows[sample.held_out]
    targets = artifacts.targets[rows]
    errors = objective.errors(targets, artifacts.oof(STACK)[rows])
    answers = artifacts.answers()[np.searchsorted(artifacts.scored, rows)]
    weights, clusters = targets.scaled_weights, _clusters(targets)

    tried = []
    for name, column in sample.features.iloc[sample.held_out].items():
        bins, labels = bin_column(column, _BINS)
        tried += [
            (str(name), label, inside)
            for code, label in enumerate(labels)
            if _FEWEST_ROWS <= (inside := bins == code).sum() <= len(rows) - _FEWEST_ROWS
        ]
    worse = []
    for name, label, inside in tried:
        p_value = len(tried) * _chance_of_excess(errors, weights, clusters, inside)
        if p_value < _LEVEL:
            here, elsewhere = (float(targets[r].average(errors[r])) for r in (inside, ~inside))
            score = objective.score(targets[inside], answers[inside])
            known = score if np.isfinite(score) else None
            worse.append(Slice(name, label, int(inside.sum()), here, elsewhere, known, p_value))
    overall = targets.average(errors)
    worse.sort(key=lambda each: each.rows * (overall - each.error))
    metric, caveats = objective.metric.name, scoring_caveats(artifacts)
    return Slices(metric, objective.error_name, len(rows), len(tried), worse, caveats)


def _clusters(targets: Targets) -> Array:
    """The errors of a group, or of a span of time, move together."""
    if targets.times is not None:
        return targets.parts(_SPANS_OF_TIME, seed=0)
    groups = np.arange(len(targets)) if targets.groups is None else targets.groups
    return np.asarray(np.unique(groups, return_inverse=True)[1])


def _chance_of_excess(errors: Array, weights: Array, clusters: Array, inside: Array) -> float:
    """The one-sided p-value of the mean error inside over that outside, by clustered errors."""
    means, variance, counts = [], 0.0, []
    for rows in (inside, ~inside):
        shares = weights[rows] / weights[rows].sum()
        means.append(shares @ errors[rows])
        counts.append(effective_rows(np.bincount(clusters[rows], shares)))
        if counts[-1] < 2:
            return 1.0
        by_cluster = np.bincount(clusters[rows], shares * (errors[rows] - means[-1]))
        variance += (by_cluster**2).sum() * counts[-1] / (counts[-1] - 1)
    if not (excess := means[0] - means[1]) > 1e-9 * means[0]:
        return 1.0
    return float(stdtr(min(counts) - 1, -excess / np.sqrt(variance))) if variance else 0.0
