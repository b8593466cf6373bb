"""The score of answers for rows that no model saw, with a 95% interval."""

import numpy as np
from scipy.special import stdtrit

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.significance import (
    FEWEST_ROWS,
    effective_rows,
    informative_weights,
    jackknife_blocks,
)
from stacklab.events import Score
from stacklab.metrics.objective import Objective

# The worst and the best score of each built-in metric. A symmetric interval would cross them,
# and would be too narrow on the side that faces away.
_LIMITS = {
    **dict.fromkeys(["accuracy", "balanced_accuracy", "map"], (0.0, 1.0)),
    **dict.fromkeys(["f1", "f1_macro", "f1_weighted", "f1_micro"], (0.0, 1.0)),
    **dict.fromkeys(["auc", "roc_auc", "roc_auc_ovr", "average_precision"], (0.0, 1.0)),
    **dict.fromkeys(["mcc", "matthews_corrcoef", "qwk", "gini"], (-1.0, 1.0)),
    "r2": (-np.inf, 1.0),
}


def score_with_interval(objective: Objective, targets: Targets, answers: Array) -> Score:
    """The standard error is a jackknife over blocks, which keep groups and spans of time whole."""
    score = objective.score(targets, answers)
    if not np.isfinite(score):
        return Score(score=None, interval=None, rows=len(targets))
    interval = _interval(objective, targets, answers, score)
    return Score(score=score, interval=interval, rows=len(targets))


def _interval(
    objective: Objective, targets: Targets, answers: Array, score: float
) -> tuple[float, float] | None:
    blocks = jackknife_blocks(targets)
    count = len(np.unique(blocks[targets.scaled_weights > 0]))
    if round(effective_rows(targets.scaled_weights)) < FEWEST_ROWS or count < 2:
        return None
    kept = (np.flatnonzero(blocks != block) for block in np.unique(blocks))
    without = np.array([objective.score(targets[rows], answers[rows]) for rows in kept])
    if not np.isfinite(without).all():  # the score hangs on one block
        return None
    error, t = np.sqrt((len(without) - 1) * without.var()), stdtrit(count - 1, 0.975)

    metric = objective.metric
    worst, best = _LIMITS.get(metric.name.partition("@")[0], (-np.inf, 0.0))
    if metric.built_in and np.isfinite(worst):
        span = best - worst
        share = (score - worst) / span
        # A flawless score shows no error, but says only as much as its rarer classes' rows can.
        trials = effective_rows(informative_weights(objective, targets)) or len(targets)
        if error > 1e-12 and 0 < share < 1:
            trials = share * (1 - share) / (error / span) ** 2
        ends = worst + span * _wilson(share, trials, t)
    elif metric.built_in and score != best:  # a loss, whose error grows with its size
        ends = best + (score - best) * np.exp(np.array([-t, t]) * error / abs(score - best))
    else:
        ends = score + np.array([-t, t]) * error
    return float(ends.min()), float(ends.max())


def _wilson(share: float, trials: float, t: float) -> Array:
    shrink = t**2 / trials
    half = np.sqrt(shrink * share * (1 - share) + shrink**2 / 4)
    ends = (share + shrink / 2 + np.array([-half, half])) / (1 + shrink)
    return np.asarray(np.clip(ends, 0, 1))
