"""Is the stack better than the best single model? A paired interval says."""

from collections.abc import Sequence

import numpy as np

from stacklab.engine.decisions import described
from stacklab.engine.judge import Judge, Stacked
from stacklab.engine.significance import paired_gain
from stacklab.events import StackResult
from stacklab.models.rows import Array

NAIVE = "flattered: scored on the rows that it was trained on"
OPTIMISTIC = "optimistic: a later step learned from predictions that had seen the scored rows"


def in_words(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "too few rows to tell"
    return "clear gain" if interval[0] > 0 else "clear loss" if interval[1] < 0 else "no clear gain"


def verdict(
    judge: Judge,
    combiner: str,
    stacked: Stacked,
    singles: Sequence[tuple[str, float | None, Array]],
    flaw: str | None = None,
) -> StackResult:
    """`singles` has the label, score and OOF predictions of each first-layer model.

    `flaw` says why the score is not a clean one, and then stands in for the verdict.
    """
    goal, rows = judge.goal, judge.rows[judge.scored]
    score, spread = judge.score(stacked.answers)
    merits = np.array([-np.inf if s is None else goal.metric.sign * s for _, s, _ in singles])
    best, best_score, oof = singles[int(merits.argmax())]
    gain, interval = paired_gain(goal, rows, stacked.answers, judge.answers(oof)), None
    if gain and not flaw:
        contenders = int((merits >= merits.max() - 3 * gain.error).sum())
        # The combiner's own luck is not in the error. It grows with how much that can memorise.
        memorised = goal.score(rows, stacked.flattered) - goal.score(rows, stacked.answers)
        slack = np.clip(np.nan_to_num(goal.metric.sign * memorised) / 2, 0, gain.error)
        interval = gain.interval(contenders, float(slack))
    words = flaw or in_words(interval)
    if score is None or best_score is None:
        unscored = "the stack" if score is None else "any single model"
        words = f"no verdict: {goal.metric.name} cannot score {unscored}"
    return StackResult(
        combiner=combiner,
        score=score,
        spread=spread,
        best_single=best,
        gain=gain.value if gain else None,
        gain_interval=interval,
        verdict=words,
        optimistic=flaw is not None,
        **described(goal, stacked.final.decision),
    )
