"""Models that are one scikit-learn estimator, trained in one go."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from stacklab.core.targets import ProblemType
from stacklab.models.catalogue import KERNEL_ROWS, NEIGHBOUR_ROWS
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.estimator import RescaledPredictor, fit_estimator, with_seed

_SMALL = 2_000_000  # cells; a smaller matrix is worth float64


@dataclass(frozen=True)
class _Plain:
    classifier: type
    regressor: type
    defaults: Callable[[FitInputs], dict[str, Any]] = lambda _: {}

    def parameters(self, problem: ProblemType) -> Collection[str]:
        return list(self.kind(problem)().get_params())

    def kind(self, problem: ProblemType) -> type:
        return self.regressor if problem.task == "regression" else self.classifier

    def estimator(self, inputs: FitInputs) -> Any:
        return self.kind(inputs.problem)(**self.defaults(inputs) | inputs.params)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        yield Checkpoint(1, fit_estimator(with_seed(self.estimator(inputs), inputs.seed), inputs))


def _forest(inputs: FitInputs) -> dict[str, Any]:
    """Leaves grow with the table, which bounds a forest's size."""
    rows, regression = len(inputs.targets), inputs.problem.task == "regression"
    leaf = max(3 if rows > 200 and inputs.problem.classes < 8 else 1, rows // 8000)
    return {"min_samples_leaf": leaf, "max_features": 0.4 if regression else "sqrt"}


def logistic_penalty(C: float) -> dict[str, float]:
    """The argument of LogisticRegression. In scikit-learn 1.10, `alpha` took the place of `C`."""
    takes_alpha = hasattr(linear_model.LogisticRegression(), "alpha")
    return {"alpha": 1 / C} if takes_alpha else {"C": C}


class _Linear(_Plain):
    """`C` and `alpha` are each other's inverse, and both tasks take either."""

    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*super().parameters(problem), "C", "alpha"]

    def estimator(self, inputs: FitInputs) -> Any:
        params, regression = dict(inputs.params), inputs.problem.task == "regression"
        own, other = ("alpha", "C") if regression else ("C", "alpha")
        if other in params:
            params.setdefault(own, 1 / params.pop(other))
        if regression:
            return self.regressor(**params)
        penalty = logistic_penalty(params.pop("C", 1.0))
        return self.classifier(**{"max_iter": 300} | penalty | params)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        if inputs.matrix.size < _SMALL:
            inputs = replace(inputs, matrix=inputs.matrix.astype(float))
        return super().steps(inputs)


class _Kernel(_Plain):
    def estimator(self, inputs: FitInputs) -> Any:
        exact = super().estimator(inputs)
        if len(inputs.targets) <= KERNEL_ROWS:
            return exact
        gamma = exact.gamma
        if isinstance(gamma, str):
            gamma = 1 / (inputs.matrix.shape[1] * (inputs.matrix[:KERNEL_ROWS].var() or 1))
        regression = inputs.problem.task == "regression"
        top = linear_model.Ridge(1 / exact.C)
        if not regression:
            top = linear_model.RidgeClassifier(1 / exact.C, class_weight=exact.class_weight)
        return make_pipeline(Nystroem(exact.kernel, gamma=gamma, n_components=500), top)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        inputs = _at_most(100_000, inputs)
        if inputs.problem.task != "regression":
            yield from super().steps(inputs)
            return
        target = inputs.targets.target
        centre, spread = target.mean(), target.std() or 1.0
        rows = replace(inputs.targets, target=(target - centre) / spread)
        for step in super().steps(replace(inputs, targets=rows)):
            yield Checkpoint(1, RescaledPredictor(step.predictor, centre, spread))


class _Neighbours(_Plain):
    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        inputs = _at_most(NEIGHBOUR_ROWS, inputs)
        usual = round(np.sqrt(len(inputs.targets)) / 2) + 1
        count = min(inputs.params.get("n_neighbors", usual), len(inputs.targets))
        params = inputs.params | {"n_neighbors": count}
        return super().steps(replace(inputs, params=params, matrix=inputs.matrix.astype(float)))


def _at_most(count: int, inputs: FitInputs) -> FitInputs:
    if len(inputs.targets) <= count:
        return inputs
    kept = np.sort(np.random.default_rng(inputs.seed).permutation(len(inputs.targets))[:count])
    return replace(inputs, matrix=inputs.matrix[kept], targets=inputs.targets[kept])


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
