"""A linear model on splines. Its steps loosen the penalty, so stopping picks the smoothness."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from stacklab.models.encoding import SHAPING
from stacklab.models.learner import Lesson, Step
from stacklab.models.rows import Array, Problem

_PENALTIES = 3.0 ** np.arange(6, -7, -1)
USUAL_STEP = 5  # where nothing stops it


@dataclass(frozen=True)
class Linear:
    weights: Array
    offset: Array
    problem: Problem

    def __call__(self, matrix: Array) -> Array:
        return self.problem.unlink(matrix @ self.weights + self.offset)


class _Additive:
    def parameters(self, problem: Problem) -> Collection[str]:
        return [*SHAPING, "alpha"]

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        last = lesson.rounds or (USUAL_STEP if lesson.held is None else len(_PENALTIES))
        first = last if lesson.held is None else 1
        fixed = lesson.params.get("alpha")
        penalties = _PENALTIES[first - 1 : last] if fixed is None else np.array([fixed], float)
        path = _ridge if lesson.problem.task == "regression" else _logistic
        for number, model in enumerate(path(lesson, penalties), first):
            yield Step(number, model, patience=1 if path is _logistic else 3)


def _ridge(lesson: Lesson, penalties: Array) -> Iterator[Linear]:
    matrix, target, mass = lesson.matrix, lesson.rows.target, lesson.rows.mass
    chunks = [slice(start, start + 8192) for start in range(0, len(matrix), 8192)]
    means = np.sum([mass[chunk] @ matrix[chunk] for chunk in chunks], axis=0) / len(mass)
    centre = np.average(target, weights=mass)
    gram, pull = np.zeros((len(means), len(means))), np.zeros(len(means))
    for chunk in chunks:
        root = np.sqrt(mass[chunk])
        part = (matrix[chunk] - means) * root[:, None]
        gram += part.T @ part
        pull += part.T @ ((target[chunk] - centre) * root)
    for penalty in penalties:
        weights = np.linalg.solve(gram + penalty * np.eye(len(gram)), pull)
        yield Linear(weights, centre - means @ weights, lesson.problem)


def _logistic(lesson: Lesson, penalties: Array) -> Iterator[Linear]:
    matrix, rows, problem = lesson.matrix, lesson.rows, lesson.problem
    model = LogisticRegression(warm_start=True, max_iter=60, tol=3e-4)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=1 / penalty).fit(matrix, rows.target, rows.weights)
        weights, offset = model.coef_.T.astype(float), model.intercept_.astype(float)
        if problem.task == "binary":
            yield Linear(weights[:, 0], offset, problem)
            continue
        every = np.zeros((len(weights), problem.classes))
        offsets = np.full(problem.classes, -30.0)  # for the classes that these rows lack
        offsets[model.classes_] = 0
        present = model.classes_[-len(offset) :]
        every[:, present], offsets[present] = weights, offset
        yield Linear(every, offsets, problem)


Additive = _Additive()
