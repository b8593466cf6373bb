"""A linear model on splines. Its steps loosen the penalty, so stopping picks the smoothness."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.sklearn import logistic_penalty
from stacklab.models.preprocess.encoder import SHAPING

_PENALTIES = 3.0 ** np.arange(6, -7, -1)
USUAL_STEP = 5  # where nothing stops it


@dataclass(frozen=True)
class GAMPredictor:
    weights: Array
    offset: Array
    problem: ProblemType

    def __call__(self, matrix: Array) -> Array:
        return self.problem.unlink(matrix @ self.weights + self.offset)


class _GAMLearner:
    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*SHAPING, "alpha"]

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        last = inputs.rounds or (USUAL_STEP if inputs.validation is None else len(_PENALTIES))
        first = last if inputs.validation is None else 1
        fixed = inputs.params.get("alpha")
        penalties = _PENALTIES[first - 1 : last] if fixed is None else np.array([fixed], float)
        path = _ridge if inputs.problem.task == "regression" else _logistic
        for number, model in enumerate(path(inputs, penalties), first):
            yield Checkpoint(number, model, patience=1 if path is _logistic else 3)


def _ridge(inputs: FitInputs, penalties: Array) -> Iterator[GAMPredictor]:
    matrix, target, scaled_weights = (
        inputs.matrix,
        inputs.targets.target,
        inputs.targets.scaled_weights,
    )
    chunks = [slice(start, start + 8192) for start in range(0, len(matrix), 8192)]
    means = np.sum([scaled_weights[chunk] @ matrix[chunk] for chunk in chunks], axis=0) / len(
        scaled_weights
    )
    centre = np.average(target, weights=scaled_weights)
    gram, pull = np.zeros((len(means), len(means))), np.zeros(len(means))
    for chunk in chunks:
        root = np.sqrt(scaled_weights[chunk])
        part = (matrix[chunk] - means) * root[:, None]
        gram += part.T @ part
        pull += part.T @ ((target[chunk] - centre) * root)
    for penalty in penalties:
        weights = np.linalg.solve(gram + penalty * np.eye(len(gram)), pull)
        yield GAMPredictor(weights, centre - means @ weights, inputs.problem)


def _logistic(inputs: FitInputs, penalties: Array) -> Iterator[GAMPredictor]:
    matrix, rows, problem = inputs.matrix, inputs.targets, inputs.problem
    model = LogisticRegression(warm_start=True, max_iter=60, tol=3e-4)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(**logistic_penalty(1 / penalty))
            model.fit(matrix, rows.target, rows.weights)
        weights, offset = model.coef_.T.astype(float), model.intercept_.astype(float)
        if problem.task == "binary":
            yield GAMPredictor(weights[:, 0], offset, problem)
            continue
        every = np.zeros((len(weights), problem.classes))
        offsets = np.full(problem.classes, -30.0)  # for the classes that these rows lack
        offsets[model.classes_] = 0
        present = model.classes_[-len(offset) :]
        every[:, present], offsets[present] = weights, offset
        yield GAMPredictor(every, offsets, problem)


GAM = _GAMLearner()
