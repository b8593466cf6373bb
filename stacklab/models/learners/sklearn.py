"""Models that are one scikit-learn estimator, trained in one go."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from stacklab.core import fit_resources
from stacklab.core.targets import ProblemType
from stacklab.models.catalogue.sklearn import KNN_ROWS, SVM_ROWS
from stacklab.models.learners.arrays import ArrayPredictor, Forest
from stacklab.models.learners.base import CHOSEN, Checkpoint, FitInputs
from stacklab.models.learners.estimator import RescaledPredictor, fit_estimator, with_seed
from stacklab.models.learners.quantile import fit_quantile

_FLOAT64_CELLS = 2_000_000  # a smaller matrix is worth float64
_TRIAL_ROWS = 2_000  # that judge a trial


@dataclass(frozen=True)
class SklearnLearner:
    classifier: type
    regressor: type
    defaults: Callable[[FitInputs], dict[str, Any]] = lambda _: {}

    def parameters(self, problem: ProblemType) -> Collection[str]:
        return list(self.estimator_class(problem)().get_params())

    def default_params(self, inputs: FitInputs) -> dict[str, Any]:
        return dict(SklearnLearner.estimator(self, replace(inputs, params={})).get_params())

    def estimator_class(self, problem: ProblemType) -> type:
        return self.regressor if problem.task == "regression" else self.classifier

    def estimator(self, inputs: FitInputs) -> Any:
        return self.estimator_class(inputs.problem)(**self.defaults(inputs) | inputs.params)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        yield Checkpoint(1, fit_estimator(with_seed(self.estimator(inputs), inputs.seed), inputs))


def _best_value(
    learner: SklearnLearner, inputs: FitInputs, name: str, values: set[int], **quick: Any
) -> FitInputs:
    """With the value of a parameter that does best on an inner split, unless the recipe gives one.

    The trials also get the `quick` parameters. The largest value wins a tie.
    """
    if name in inputs.params:
        return inputs
    problem, ordered = inputs.problem, sorted(values, reverse=True)
    splits = inputs.targets.splits(4, inputs.seed, stratify=problem.has_classes)
    if not splits or len(values) == 1:
        return replace(inputs, params=inputs.params | {name: ordered[0]})
    inner = inputs.subset(splits[-1].train)
    held_out = inputs.subset(splits[-1].validation).sampled(_TRIAL_ROWS)

    def error(value: int) -> float:
        params = inputs.params | quick | {name: value}
        predicted = next(learner.steps(replace(inner, params=params))).predictor(held_out.matrix)
        if problem.has_classes:  # a few probabilities of 0 must not decide alone
            predicted = 0.995 * predicted + 0.005 / problem.classes
        return float(held_out.targets.average(problem.losses(held_out.targets.target, predicted)))

    return replace(inputs, params=inputs.params | {name: min(ordered, key=error)})


def _forest(inputs: FitInputs) -> dict[str, Any]:
    threads = fit_resources.current().threads()
    return {"max_features": "sqrt" if inputs.problem.has_classes else 0.4, "n_jobs": threads}


class _ForestLearner(SklearnLearner):
    def default_params(self, inputs: FitInputs) -> dict[str, Any]:
        return super().default_params(inputs) | {"min_samples_leaf": CHOSEN}

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        rows = len(inputs.targets)
        smallest = max(rows // 8000, 1)  # leaves grow with the table, which bounds a forest's size
        leaves = {smallest, max(3 if rows > 200 and inputs.problem.classes < 8 else 1, smallest)}
        trees = min(inputs.params.get("n_estimators", 30), 30)
        inputs = _best_value(self, inputs, "min_samples_leaf", leaves, n_estimators=trees)
        fitted = fit_estimator(with_seed(self.estimator(inputs), inputs.seed), inputs)
        forest = Forest.of(fitted.estimator)  # as plain arrays, it is a sixth of the size
        if inputs.problem.has_classes:  # half a tree's worth of doubt, so that no class gets a 0
            doubt = 0.5 / (len(forest.roots) + 0.5)
            values = (1 - doubt) * forest.values + doubt / len(fitted.classes)
            forest = replace(forest, values=values)
        yield Checkpoint(1, ArrayPredictor(forest, inputs.problem, fitted.classes))


def logistic_penalty(C: float) -> dict[str, float]:
    """The argument of LogisticRegression. In scikit-learn 1.10, `alpha` took the place of `C`."""
    takes_alpha = hasattr(linear_model.LogisticRegression(), "alpha")
    return {"alpha": 1 / C} if takes_alpha else {"C": C}


class _LinearLearner(SklearnLearner):
    """`C` and `alpha` are each other's inverse, and both tasks take either."""

    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*super().parameters(problem), "C", "alpha"]

    def default_params(self, inputs: FitInputs) -> dict[str, Any]:
        own = self.estimator(replace(inputs, params={})).get_params()
        penalty = own["alpha"] if "alpha" in own else 1 / own["C"]
        return dict(own, alpha=penalty, C=1 / penalty)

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
        if inputs.matrix.size < _FLOAT64_CELLS:
            inputs = replace(inputs, matrix=inputs.matrix.astype(float))
        steps = super().steps
        if not inputs.problem.quantile:
            return steps(inputs)
        model, shift = fit_quantile(lambda weighted: next(steps(weighted)).predictor, inputs)
        return iter([Checkpoint(1, RescaledPredictor(model, shift, 1.0))])


def _svm(inputs: FitInputs) -> dict[str, Any]:
    """Unweighted, it would all but ignore a rare class. Its calibration undoes the weights."""
    return {"class_weight": "balanced"} if inputs.problem.task == "binary" else {}


class _SVMLearner(SklearnLearner):
    def estimator(self, inputs: FitInputs) -> Any:
        exact = super().estimator(inputs)
        if len(inputs.targets) <= SVM_ROWS:
            return exact
        gamma = exact.gamma
        if isinstance(gamma, str):
            gamma = 1 / (inputs.matrix.shape[1] * (inputs.matrix[:SVM_ROWS].var() or 1))
        head = linear_model.Ridge(1 / exact.C)
        if inputs.problem.has_classes:
            head = linear_model.RidgeClassifier(1 / exact.C, class_weight=exact.class_weight)
        return make_pipeline(Nystroem(exact.kernel, gamma=gamma, n_components=500), head)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        inputs = inputs.sampled(100_000)
        if inputs.problem.has_classes:
            yield from super().steps(inputs)
            return
        target = inputs.targets.target
        centre, spread = target.mean(), target.std() or 1.0
        standardised = replace(inputs.targets, target=(target - centre) / spread)
        for step in super().steps(replace(inputs, targets=standardised)):
            yield Checkpoint(1, RescaledPredictor(step.predictor, centre, spread))


class _KNNLearner(SklearnLearner):
    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*super().parameters(problem), "focus"]

    def default_params(self, inputs: FitInputs) -> dict[str, Any]:
        return super().default_params(inputs) | {"n_neighbors": CHOSEN}

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        inputs = inputs.sampled(KNN_ROWS)
        many = round(np.sqrt(len(inputs.targets)) / 2) + 1
        inputs = _best_value(self, inputs, "n_neighbors", {min(5, many), many // 3 + 1, many})
        count = min(inputs.params["n_neighbors"], len(inputs.targets))
        params = inputs.params | {"n_neighbors": count}
        return super().steps(replace(inputs, params=params, matrix=inputs.matrix.astype(float)))


FOREST = _ForestLearner(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, _forest)
EXTRA_TREES = _ForestLearner(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, _forest)
TREE = SklearnLearner(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
ADABOOST = SklearnLearner(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
BAGGING = SklearnLearner(
    ensemble.BaggingClassifier, ensemble.BaggingRegressor, lambda _: {"n_estimators": 30}
)
LINEAR = _LinearLearner(linear_model.LogisticRegression, linear_model.Ridge)
SVM = _SVMLearner(svm.SVC, svm.SVR, _svm)
KNN = _KNNLearner(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
