"""Fitting the thresholds and cut points that turn predictions into answers."""

from functools import partial
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.significance import is_better
from stacklab.events import Decision
from stacklab.metrics.builtin import FromConfusion
from stacklab.metrics.objective import Objective

_CANDIDATES = 400
_SEARCH_ROWS = 100_000  # for a search that must call the metric for every candidate
_MOST_CLASSES_MOVED = 12  # up to so many, a custom metric's factors also move one by one


def fit_decision(objective: Objective, targets: Targets, predicted: Array) -> Array | None:
    """The decision that `Objective.answer` takes, or None where the likeliest class will do."""
    metric = objective.metric
    if not metric.has_decision:
        return None
    if metric.needs == "values":
        return _zero_threshold(objective, targets, predicted)
    if isinstance(metric.function, FromConfusion):
        if predicted.ndim == 2:
            return _class_factors(objective, targets, predicted)
        return _cuts(metric.function, objective.classes, targets, predicted)
    if len(targets) > _SEARCH_ROWS:
        sampled = np.random.default_rng(0).choice(len(targets), _SEARCH_ROWS, replace=False)
        targets, predicted = targets[sampled], predicted[sampled]
    best = (_threshold if predicted.ndim == 1 else _class_factors)(objective, targets, predicted)
    # Several factors can fit more noise, and for accuracy the likeliest class is best in theory.
    errors = 1 if metric.fitted and predicted.ndim == 1 else 2
    helps = is_better(
        objective, targets, objective.answer(predicted, best), objective.answer(predicted), errors
    )
    return best if helps else None


def decision_fields(objective: Objective, decision: Array | None) -> dict[str, Any]:
    """The fields of a result that show a decision."""
    if not objective.metric.has_decision:
        return {}
    if objective.task == "binary":
        return {"threshold": 0.5 if decision is None else float(decision[0])}
    if decision is None:
        return {}
    if objective.task == "regression":
        return {"threshold": float(decision[0])}
    field = "cut_points" if objective.learns == "regression" else "class_factors"
    return {field: decision.tolist()}


def decision_of(result: Decision) -> Array | None:
    values = result.cut_points or result.class_factors
    if result.threshold is not None:
        values = [result.threshold]
    return None if values is None else np.array(values)


def _signed_score(
    objective: Objective, targets: Targets, predicted: Array, decision: Array
) -> float:
    score = objective.metric.sign * objective.score(targets, objective.answer(predicted, decision))
    return score if np.isfinite(score) else -np.inf


def _threshold(objective: Objective, targets: Targets, predicted: Array) -> Array:
    """Try each class's quantiles, and then some more thresholds around the best of those."""
    values = np.unique(predicted)
    between = np.r_[np.nextafter(values[0], -1), (values[:-1] + values[1:]) / 2, values[-1]]

    def best_of(indexes: Array) -> int:
        scores = np.array(
            [_signed_score(objective, targets, predicted, between[[index]]) for index in indexes]
        )
        best = np.flatnonzero(scores == scores.max())
        return int(best[len(best) // 2])

    by_class = [predicted[targets.target == label] for label in np.unique(targets.target)]
    quantiles = np.concatenate([np.quantile(part, np.linspace(0, 1, 12)) for part in by_class])
    coarse = np.union1d(np.searchsorted(values, quantiles), [len(values)])
    best = best_of(coarse)
    low, high = coarse[max(best - 1, 0)], coarse[min(best + 1, len(coarse) - 1)]
    fine = np.union1d(np.linspace(low, high, 10).astype(int), coarse[[best]])
    return np.asarray(between[fine[[best_of(fine)]]])


def _zero_threshold(objective: Objective, targets: Targets, predicted: Array) -> Array | None:
    """Under smape, a target of 0 costs the most unless its answer is exactly 0."""
    if targets.target.all():
        return None
    sizes = np.abs(objective.restore(predicted[targets.target == 0]))
    options = np.unique(np.r_[0, np.quantile(sizes, np.linspace(0, 1, 41))])[:, None]
    return np.asarray(max(options, key=partial(_signed_score, objective, targets, predicted)))


def _class_factors(objective: Objective, targets: Targets, predicted: Array) -> Array:
    """Favour the rare classes, by the power of their share that scores best."""
    shares = np.bincount(targets.target, targets.scaled_weights, objective.classes) + 1
    options = [shares**-power for power in np.linspace(0, 1.5, 13)]
    score_of = partial(_signed_score, objective, targets, predicted)
    factors = max(options, key=score_of)
    # Under a custom metric, any class may be the costly one.
    if not objective.metric.built_in and objective.classes <= _MOST_CLASSES_MOVED:
        for step in (4, 2):
            for one_class in np.eye(objective.classes):
                moved = [factors * float(step) ** (power * one_class) for power in (1, -1, 2, -2)]
                factors = max([factors, *moved], key=score_of)
    return np.asarray(factors / factors.max())


def _cuts(metric: FromConfusion, classes: int, targets: Targets, predicted: Array) -> Array:
    """Start where each class gets its true share, then move one cut at a time."""
    count = min(_CANDIDATES, max(20, 4_000_000 // classes**2))
    quantiles = np.unique(np.quantile(predicted, np.linspace(0, 1, count + 1), method="lower"))
    options = np.r_[quantiles[0] - 1, (quantiles[:-1] + quantiles[1:]) / 2, quantiles[-1] + 1]
    cells = np.searchsorted(options, predicted) * classes + targets.target.astype(int)
    counts = np.bincount(cells, targets.scaled_weights, len(options) * classes).reshape(-1, classes)
    below = counts.cumsum(axis=0)  # at each option, the weight of each true class below it
    last = len(options) - 1
    indexes = np.minimum(np.searchsorted(below.sum(1), below[-1].cumsum()[:-1]), last)
    for _ in range(8):
        before = indexes.copy()
        for cut in range(classes - 1):
            edges = np.r_[0, indexes, last]
            span = np.arange(edges[cut], edges[cut + 2] + 1)
            tried = np.tile(edges, (len(span), 1))
            tried[:, cut + 1] = span
            scores = metric.of(np.diff(below[tried], axis=1).swapaxes(1, 2))
            best = span[scores >= scores.max() - 1e-12]
            indexes[cut] = best[len(best) // 2]
        if (indexes == before).all():
            break
    return np.asarray(options[indexes])
