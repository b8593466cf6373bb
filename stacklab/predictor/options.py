"""What a caller may ask of a stack. `name` is the flag, argument or method that an error blames."""

from dataclasses import replace
from numbers import Real

import numpy as np

from stacklab.core import Array
from stacklab.data.submission.answers import answering
from stacklab.errors import InputError
from stacklab.metrics.objective import Objective
from stacklab.predictor.trained import TrainedStack
from stacklab.recipe import Answers


def objective_for(stack: TrainedStack, answers: Answers | None, name: str) -> Objective:
    return replace(stack.objective, metric=answering(stack.objective.metric, answers, name))


def decision_for(stack: TrainedStack, threshold: float | None, name: str) -> Array | None:
    """Without a threshold, the decision that the run fitted."""
    if threshold is None:
        return stack.pipeline.stack.final.decision
    if stack.schema.task != "binary":
        raise InputError(f"{name} is for two classes, and this task is {stack.schema.task}.")
    answering(stack.objective.metric, "probabilities", name)
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"{name} must be a probability from 0 to 1, not {threshold!r}.")
    return np.array([threshold], float)


def check_coverage(stack: TrainedStack, coverage: float, name: str) -> None:
    if stack.schema.classes:
        raise InputError(f"Intervals are for regression, and this task is {stack.schema.task}.")
    if stack.intervals is None:
        raise InputError(
            "Intervals need out-of-fold residuals, and a naive run has none. Train in another mode."
        )
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(f"{name} must lie between 0 and 1, such as 0.9, not {coverage!r}.")
    if not stack.intervals.can_cover(coverage):
        rows = len(stack.intervals.scores)
        raise InputError(
            f"{name} {coverage} needs more than the run's {rows:,} out-of-fold residuals. "
            f"The most that they allow is {10**5 * rows // (rows + 1) / 10**5}."
        )
