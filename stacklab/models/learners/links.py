"""From what a booster's objective predicts to what the task asks for."""

from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.learners.base import Predictor
from stacklab.models.parameters.objectives import BoosterObjective


def as_asked(predicted: Array, objective: BoosterObjective, problem: ProblemType) -> Array:
    """Classes get probabilities, even from an objective that gives something short of them."""
    if objective.link == "one-vs-all":
        return np.asarray(predicted / predicted.sum(axis=1, keepdims=True))
    return np.clip(predicted, 0, 1) if problem.task == "binary" else predicted


@dataclass(frozen=True)
class AsAsked:
    inner: Predictor
    objective: BoosterObjective
    problem: ProblemType

    def __call__(self, matrix: Array) -> Array:
        return as_asked(self.inner(matrix), self.objective, self.problem)


@dataclass(frozen=True)
class LogLink:
    """The scale on which a booster with a log link adds to another model's predictions."""

    floor: float  # the other model may predict zero or less

    def link(self, predicted: Array) -> Array:
        return np.asarray(np.log(np.maximum(predicted, self.floor)))

    def unlink(self, scores: Array) -> Array:
        return np.asarray(np.exp(scores))
