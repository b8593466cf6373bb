"""Models that are one scikit-learn estimator, trained in one go."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from stacklab.models.catalogue import KERNEL_ROWS, NEIGHBOUR_ROWS
from stacklab.models.foreign import Rescaled, fitted, seeded
from stacklab.models.learner import Lesson, Step
from stacklab.models.rows import Problem

_SMALL = 2_000_000  # cells; a smaller matrix is worth float64


@dataclass(frozen=True)
class _Plain:
    classifier: type
    regressor: type
    defaults: Callable[[Lesson], dict[str, Any]] = lambda _: {}

    def parameters(self, problem: Problem) -> Collection[str]:
        return list(self.kind(problem)().get_params())

    def kind(self, problem: Problem) -> type:
        return self.regressor if problem.task == "regression" else self.classifier

    def estimator(self, lesson: Lesson) -> Any:
        return self.kind(lesson.problem)(**self.defaults(lesson) | lesson.params)

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        yield Step(1, fitted(seeded(self.estimator(lesson), lesson.seed), lesson))


def _forest(lesson: Lesson) -> dict[str, Any]:
    """Leaves grow with the table, which bounds a forest's size."""
    rows, regression = len(lesson.rows), lesson.problem.task == "regression"
    leaf = max(3 if rows > 200 and lesson.problem.classes < 8 else 1, rows // 8000)
    return {"min_samples_leaf": leaf, "max_features": 0.4 if regression else "sqrt"}


class _Linear(_Plain):
    """`C` and `alpha` are each other's inverse, and both tasks take either."""

    def parameters(self, problem: Problem) -> Collection[str]:
        return [*super().parameters(problem), "C", "alpha"]

    def estimator(self, lesson: Lesson) -> Any:
        params, regression = dict(lesson.params), lesson.problem.task == "regression"
        own, other = ("alpha", "C") if regression else ("C", "alpha")
        if other in params:
            params.setdefault(own, 1 / params.pop(other))
        return self.kind(lesson.problem)(**({} if regression else {"max_iter": 300}) | params)

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        if lesson.matrix.size < _SMALL:
            lesson = replace(lesson, matrix=lesson.matrix.astype(float))
        return super().steps(lesson)


class _Kernel(_Plain):
    def estimator(self, lesson: Lesson) -> Any:
        exact = super().estimator(lesson)
        if len(lesson.rows) <= KERNEL_ROWS:
            return exact
        gamma = exact.gamma
        if isinstance(gamma, str):
            gamma = 1 / (lesson.matrix.shape[1] * (lesson.matrix[:KERNEL_ROWS].var() or 1))
        regression = lesson.problem.task == "regression"
        top = linear_model.Ridge(1 / exact.C)
        if not regression:
            top = linear_model.RidgeClassifier(1 / exact.C, class_weight=exact.class_weight)
        return make_pipeline(Nystroem(exact.kernel, gamma=gamma, n_components=500), top)

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        lesson = _at_most(100_000, lesson)
        if lesson.problem.task != "regression":
            yield from super().steps(lesson)
            return
        target = lesson.rows.target
        centre, spread = target.mean(), target.std() or 1.0
        rows = replace(lesson.rows, target=(target - centre) / spread)
        for step in super().steps(replace(lesson, rows=rows)):
            yield Step(1, Rescaled(step.predictor, centre, spread))


class _Neighbours(_Plain):
    def steps(self, lesson: Lesson) -> Iterator[Step]:
        lesson = _at_most(NEIGHBOUR_ROWS, lesson)
        usual = round(np.sqrt(len(lesson.rows)) / 2) + 1
        count = min(lesson.params.get("n_neighbors", usual), len(lesson.rows))
        params = lesson.params | {"n_neighbors": count}
        return super().steps(replace(lesson, params=params, matrix=lesson.matrix.astype(float)))


def _at_most(count: int, lesson: Lesson) -> Lesson:
    if len(lesson.rows) <= count:
        return lesson
    kept = np.sort(np.random.default_rng(lesson.seed).permutation(len(lesson.rows))[:count])
    return replace(lesson, matrix=lesson.matrix[kept], rows=lesson.rows[kept])


FOREST = _Plain(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, _forest)
EXTRA_TREES = _Plain(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, _forest)
TREE = _Plain(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
ADABOOST = _Plain(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
BAGGING = _Plain(
    ensemble.BaggingClassifier, ensemble.BaggingRegressor, lambda _: {"n_estimators": 30}
)
LINEAR = _Linear(linear_model.LogisticRegression, linear_model.Ridge)
SVM = _Kernel(svm.SVC, svm.SVR)
KNN = _Neighbours(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
