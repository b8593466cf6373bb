"""Is the stack better than the best single model? A paired interval says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from stacklab.engine.goal import Goal
from stacklab.engine.judge import Judge, Stacked
from stacklab.events import StackResult
from stacklab.models.rows import Array, Rows

NAIVE = "flattered: scored on the rows that it was trained on"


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


def paired_gain(goal: Goal, rows: Rows, new: Array, old: Array) -> Gain | None:
    """Its error comes from leaving out blocks in turn: whole groups, or spans of time."""

    def gain(kept: Array) -> float:
        some = rows[kept]
        now, before = goal.score(some, new[kept]), goal.score(some, old[kept])
        return 0.0 if math.isclose(now, before) else goal.metric.sign * (now - before)

    count = 10 if rows.times is not None else 20 if len(rows) > 50_000 else 50
    blocks = rows.parts(count, seed=0)
    if not blocks.any():
        return None
    without = np.array([gain(np.flatnonzero(blocks != block)) for block in np.unique(blocks)])
    without, whole = without[np.isfinite(without)], gain(np.arange(len(rows)))
    if len(without) < 2 or not np.isfinite(whole):
        return None
    variance = (len(without) - 1) * without.var()
    if goal.metric.needs in ("labels", "ranking") and goal.metric.built_in:
        variance += 1 / len(rows) ** 2  # answers that agree on these rows may differ on the next
    return Gain(whole, float(np.sqrt(variance)), len(without))


def in_words(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "too few rows to tell"
    return "clear gain" if interval[0] > 0 else "clear loss" if interval[1] < 0 else "no clear gain"


def verdict(
    judge: Judge,
    combiner: str,
    stacked: Stacked,
    singles: Sequence[tuple[str, float | None, Array]],
    *,
    layers: int = 1,
    naive: bool = False,
) -> StackResult:
    """`singles` has the label, score and OOF predictions of each first-layer model."""
    goal, rows = judge.goal, judge.rows[judge.scored]
    score, spread = judge.score(stacked.answers)
    merits = np.array([-np.inf if s is None else goal.metric.sign * s for _, s, _ in singles])
    best, _, oof = singles[int(merits.argmax())]
    gain, interval = paired_gain(goal, rows, stacked.answers, judge.answers(oof)), None
    if gain and not naive:
        contenders = int((merits >= merits.max() - 3 * gain.error).sum())
        # The combiner's own luck is not in the error. It grows with how much that can memorise.
        memorised = goal.score(rows, stacked.flattered) - goal.score(rows, stacked.answers)
        slack = np.clip(np.nan_to_num(goal.metric.sign * memorised) / 2, 0, gain.error)
        # Each later layer sees a trace of the scored targets, through the shared folds.
        low, high = gain.interval(contenders, float(slack))
        interval = low - min(layers - 1, 2) * gain.error / 2, high
    return StackResult(
        combiner=combiner,
        score=score,
        spread=spread,
        best_single=best,
        gain=gain.value if gain else None,
        gain_interval=interval,
        verdict=NAIVE if naive else in_words(interval),
    )
