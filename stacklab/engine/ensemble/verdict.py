"""Is the stack better than the best single model? A paired confidence interval says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stacklab.core import Array
from stacklab.engine.ensemble.evaluation import Evaluator, StackFit
from stacklab.engine.ensemble.significance import Gain, paired_gain
from stacklab.engine.ensemble.thresholds import decision_fields
from stacklab.events import StackResult
from stacklab.recipe import Mode


class SingleModel(NamedTuple):
    """A member of the first layer."""

    label: str
    score: float | None
    oof: Array


def compare_with_best_single(
    evaluator: Evaluator,
    combiner: str,
    stack_fit: StackFit,
    singles: Sequence[SingleModel],
    bias: str | None = None,
) -> StackResult:
    """The stack's score, gain and verdict. A `bias` replaces the verdict."""
    objective, targets = evaluator.objective, evaluator.targets[evaluator.scored]
    sign, score = objective.metric.sign, evaluator.score(stack_fit.answers)
    signed = np.array([-np.inf if one.score is None else sign * one.score for one in singles])
    best = singles[int(signed.argmax())]
    gain = paired_gain(objective, targets, stack_fit.answers, evaluator.answers(best.oof))
    interval = _interval(gain, signed, evaluator, stack_fit) if gain and not bias else None
    verdict = bias or verdict_of(interval)
    if score is None or best.score is None:
        unscored = "the stack" if score is None else "any single model"
        verdict = f"no verdict: {objective.metric.name} cannot score {unscored}"
    return StackResult(
        combiner=combiner,
        score=score,
        spread=evaluator.spread(stack_fit.answers),
        best_single=best.label,
        gain=gain.value if gain else None,
        gain_interval=interval,
        verdict=verdict,
        optimistic=bias is not None,
        **decision_fields(objective, stack_fit.final.decision),
    )


def bias_of(mode: Mode, optimistic: bool) -> str | None:
    """Why a score gets no verdict, if so."""
    if mode == "naive":
        return "flattered: scored on the rows that it was trained on"
    if optimistic:
        return "optimistic: a later step learned from predictions that had seen the scored rows"
    return None


def verdict_of(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "too few rows to tell"
    return "clear gain" if interval[0] > 0 else "clear loss" if interval[1] < 0 else "no clear gain"


def _interval(
    gain: Gain, signed_scores: Array, evaluator: Evaluator, stack_fit: StackFit
) -> tuple[float, float]:
    """The standard error leaves out the combiner's own variance, which grows as that overfits."""
    near_best = int((signed_scores >= signed_scores.max() - 3 * gain.error).sum())
    in_sample, score = map(evaluator.score, (stack_fit.in_sample_answers, stack_fit.answers))
    overfit = 0.0 if in_sample is None or score is None else in_sample - score
    margin = np.clip(evaluator.objective.metric.sign * overfit / 2, 0, gain.error)
    return gain.interval(near_best, float(margin))
