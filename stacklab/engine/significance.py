"""The gain of one set of answers over another on the same rows, and its standard error."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from stacklab.engine.goal import Goal
from stacklab.models.rows import Array, Rows

_FEWEST_ROWS = 10  # that tell answers apart: for classes, those outside the commonest one


@dataclass(frozen=True)
class Gain:
    value: float
    error: float
    blocks: int

    def interval(self, contenders: int = 1, slack: float = 0.0) -> tuple[float, float]:
        """95%. The best of several contenders is partly lucky, which hides gain: hence the top."""
        low, high = (stdtrit(self.blocks - 1, 1 - 0.025 / tries) for tries in (1, contenders))
        below, above = low * self.error + slack, high * self.error + slack
        return float(self.value - below), float(self.value + above)


def paired_gain(
    goal: Goal, rows: Rows, new: Array, old: Array, most_blocks: int = 50
) -> Gain | None:
    """Its error comes from leaving out blocks in turn: whole groups, or spans of time.

    None if the rows are too few to tell.
    """

    def gain(kept: Array) -> float:
        some = rows[kept]
        now, before = goal.score(some, new[kept]), goal.score(some, old[kept])
        return 0.0 if math.isclose(now, before) else goal.metric.sign * (now - before)

    count = 10 if rows.times is not None else 20 if len(rows) > 50_000 else 50
    blocks, telling = rows.parts(min(count, most_blocks), seed=0), _telling_weights(goal, rows)
    effective_rows = telling.sum() ** 2 / ((telling**2).sum() or 1)
    telling_blocks = len(np.unique(blocks[telling > 0]))
    if round(effective_rows) < _FEWEST_ROWS or telling_blocks < 2:
        return None
    without = np.array([gain(np.flatnonzero(blocks != block)) for block in np.unique(blocks)])
    without, whole = without[np.isfinite(without)], gain(np.arange(len(rows)))
    if len(without) < 2 or not np.isfinite(whole):
        return None
    variance = (len(without) - 1) * without.var()
    if goal.metric.needs in ("labels", "ranking") and goal.metric.built_in:
        variance += 1 / len(rows) ** 2  # answers that agree on these rows may differ on the next
    return Gain(whole, float(np.sqrt(variance)), min(len(without), telling_blocks))


def is_better(goal: Goal, rows: Rows, new: Array, old: Array, errors: float) -> bool:
    """Whether `new` gains more than so many standard errors. Quick, for use inside a fit."""
    if not goal.metric.sign * (goal.score(rows, new) - goal.score(rows, old)) > 0:
        return False
    gain = paired_gain(goal, rows, new, old, most_blocks=12)
    return gain is not None and gain.value > errors * gain.error


def _telling_weights(goal: Goal, rows: Rows) -> Array:
    """A rare class decides a score, however many rows the commonest has."""
    if goal.task == "regression":
        return rows.mass
    classes = rows.target.astype(int)
    return np.asarray(rows.mass * (classes != np.bincount(classes, rows.mass > 0).argmax()))
