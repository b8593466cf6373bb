"""Fitting the thresholds and cut points that turn predictions into labels."""

import numpy as np

from stacklab.engine.goal import Goal
from stacklab.engine.metrics import FromConfusion
from stacklab.models.rows import Array, Rows

_CANDIDATES = 400


def decide(goal: Goal, rows: Rows, predicted: Array) -> Array | None:
    """The decision that `Goal.answer` takes, or None if the metric needs none."""
    function = goal.metric.function
    if not goal.metric.fitted or not isinstance(function, FromConfusion):
        return None
    if predicted.ndim == 2:
        return _class_factors(goal, rows, predicted)
    return _cuts(function, goal.classes, rows, predicted)


def _class_factors(goal: Goal, rows: Rows, predicted: Array) -> Array:
    """Favour the rare classes, by the power of their share that scores best."""
    shares = np.bincount(rows.target, rows.mass, goal.classes) + 1
    options = [shares**-power for power in np.linspace(0, 1.5, 13)]
    return np.asarray(max(options, key=lambda by: goal.score(rows, goal.answer(predicted, by))))


def _cuts(metric: FromConfusion, classes: int, rows: Rows, predicted: Array) -> Array:
    """Start where each class gets its true share, then move one cut at a time."""
    count = min(_CANDIDATES, max(20, 4_000_000 // classes**2))
    marks = np.unique(np.quantile(predicted, np.linspace(0, 1, count + 1), method="lower"))
    options = np.r_[marks[0] - 1, (marks[:-1] + marks[1:]) / 2, marks[-1] + 1]
    cells = np.searchsorted(options, predicted) * classes + rows.target.astype(int)
    counts = np.bincount(cells, rows.mass, len(options) * classes).reshape(-1, classes)
    below = counts.cumsum(axis=0)  # at each option, the weight of each true class below it
    last = len(options) - 1
    places = np.minimum(np.searchsorted(below.sum(1), below[-1].cumsum()[:-1]), last)
    for _ in range(8):
        before = places.copy()
        for cut in range(classes - 1):
            edges = np.r_[0, places, last]
            span = np.arange(edges[cut], edges[cut + 2] + 1)
            tried = np.tile(edges, (len(span), 1))
            tried[:, cut + 1] = span
            scores = metric.of(np.diff(below[tried], axis=1).swapaxes(1, 2))
            best = span[scores >= scores.max() - 1e-12]
            places[cut] = best[len(best) // 2]
        if (places == before).all():
            break
    return np.asarray(options[places])
