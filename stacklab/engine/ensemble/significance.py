"""The gain of one set of answers over another on the same rows, and its standard error."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.metrics.objective import Objective

FEWEST_ROWS = 10  # informative ones: for classes, those outside the commonest class
_LONG = 50_000  # rows


@dataclass(frozen=True)
class Gain:
    value: float
    error: float
    blocks: int

    def interval(self, candidates: int = 1, margin: float = 0.0) -> tuple[float, float]:
        """95%. A baseline that is the best of several is partly lucky, so the top end rises."""
        low, high = (stdtrit(self.blocks - 1, 1 - 0.025 / tries) for tries in (1, candidates))
        below, above = low * self.error + margin, high * self.error + margin
        return float(self.value - below), float(self.value + above)


def paired_gain(
    objective: Objective, targets: Targets, new: Array, old: Array, most_blocks: int = 50
) -> Gain | None:
    """Its error is a jackknife over blocks of rows, which keep groups and spans of time whole.

    None if the rows are too few to tell.
    """

    def gain(kept: Array) -> float:
        kept_targets = targets[kept]
        now, before = (objective.score(kept_targets, answers[kept]) for answers in (new, old))
        return 0.0 if math.isclose(now, before) else objective.metric.sign * (now - before)

    blocks = jackknife_blocks(targets, most_blocks)
    weights = informative_weights(objective, targets)
    informative_blocks = len(np.unique(blocks[weights > 0]))
    if round(effective_rows(weights)) < FEWEST_ROWS or informative_blocks < 2:
        return None
    if len(targets) > _LONG and np.array_equal(new, old):  # the stack is its one model
        return Gain(0.0, 0.0, informative_blocks)
    without = np.array([gain(np.flatnonzero(blocks != block)) for block in np.unique(blocks)])
    without, whole = without[np.isfinite(without)], gain(np.arange(len(targets)))
    if len(without) < 2 or not np.isfinite(whole):
        return None
    variance = (len(without) - 1) * without.var()
    if objective.metric.needs in ("labels", "ranking") and objective.metric.built_in:
        variance += 1 / len(targets) ** 2  # answers that agree on these rows may differ on the next
    return Gain(whole, float(np.sqrt(variance)), min(len(without), informative_blocks))


def is_better(
    objective: Objective, targets: Targets, new: Array, old: Array, errors: float
) -> bool:
    """Whether `new` gains more than so many standard errors. Quick, for use inside a fit."""
    difference = objective.score(targets, new) - objective.score(targets, old)
    if not objective.metric.sign * difference > 0:
        return False
    gain = paired_gain(objective, targets, new, old, most_blocks=12)
    return gain is not None and gain.value > errors * gain.error


def jackknife_blocks(targets: Targets, most_blocks: int = 50) -> Array:
    count = 10 if targets.times is not None else 20 if len(targets) > _LONG else 50
    return targets.parts(min(count, most_blocks), seed=0)


def effective_rows(weights: Array) -> float:
    return float(weights.sum() ** 2 / ((weights**2).sum() or 1))


def informative_weights(objective: Objective, targets: Targets) -> Array:
    """A rare class decides a score, however many rows the commonest has."""
    if objective.task == "regression":
        return targets.scaled_weights
    classes = targets.target.astype(int)
    commonest = np.bincount(classes, targets.scaled_weights > 0).argmax()
    return np.asarray(targets.scaled_weights * (classes != commonest))
