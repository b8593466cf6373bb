"""Is the stack better than the best single model? A paired interval says."""

from collections.abc import Sequence

import numpy as np

from stacklab.core import Array
from stacklab.engine.ensemble.evaluation import Evaluator, StackFit
from stacklab.engine.ensemble.significance import paired_gain
from stacklab.engine.ensemble.thresholds import decision_fields
from stacklab.events import StackResult

NAIVE = "flattered: scored on the rows that it was trained on"
OPTIMISTIC = "optimistic: a later step learned from predictions that had seen the scored rows"


def in_words(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "too few rows to tell"
    return "clear gain" if interval[0] > 0 else "clear loss" if interval[1] < 0 else "no clear gain"


def verdict(
    evaluator: Evaluator,
    combiner: str,
    stacked: StackFit,
    singles: Sequence[tuple[str, float | None, Array]],
    flaw: str | None = None,
) -> StackResult:
    """`singles` has the label, score and OOF predictions of each first-layer model.

    `flaw` says why the score is not a clean one, and then stands in for the verdict.
    """
    objective, rows = evaluator.objective, evaluator.targets[evaluator.scored]
    score, spread = evaluator.score(stacked.answers)
    merits = np.array([-np.inf if s is None else objective.metric.sign * s for _, s, _ in singles])
    best, best_score, oof = singles[int(merits.argmax())]
    gain, interval = paired_gain(objective, rows, stacked.answers, evaluator.answers(oof)), None
    if gain and not flaw:
        contenders = int((merits >= merits.max() - 3 * gain.error).sum())
        # The combiner's own luck is not in the error. It grows with how much that can memorise.
        memorised = objective.score(rows, stacked.flattered) - objective.score(
            rows, stacked.answers
        )
        slack = np.clip(np.nan_to_num(objective.metric.sign * memorised) / 2, 0, gain.error)
        interval = gain.interval(contenders, float(slack))
    words = flaw or in_words(interval)
    if score is None or best_score is None:
        unscored = "the stack" if score is None else "any single model"
        words = f"no verdict: {objective.metric.name} cannot score {unscored}"
    return StackResult(
        combiner=combiner,
        score=score,
        spread=spread,
        best_single=best,
        gain=gain.value if gain else None,
        gain_interval=interval,
        verdict=words,
        optimistic=flaw is not None,
        **decision_fields(objective, stacked.final.decision),
    )
