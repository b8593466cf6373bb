"""Training any scikit-learn-compatible estimator: seeds, weights, probabilities and classes."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from stacklab.core import Array
from stacklab.core.caller_table import row_count
from stacklab.core.feature_table import take
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.learners.base import Checkpoint, FitInputs, Predictor
from stacklab.models.learners.instance import CloneFactory
from stacklab.models.parameters.class_labels import encode_class_params
from stacklab.models.parameters.seeds import is_seed, later_seeds


@dataclass(frozen=True)
class SklearnPredictor:
    estimator: Any
    problem: ProblemType
    classes: Array  # the codes that occur in its training rows
    exact: bool  # hand it float64, so that a row's result does not depend on the other rows
    method: str = "predict_proba"  # or "values": a regressor's guess at a class's code

    def __call__(self, matrix: Any) -> Array:
        matrix = matrix.astype(float) if self.exact else matrix
        if self.problem.task == "regression" or self.method == "values":
            return np.asarray(self.estimator.predict(matrix), float).reshape(-1)
        output = np.asarray(getattr(self.estimator, self.method)(matrix), float)
        if self.method == "predict":
            return self.problem.one_hot(output.astype(int).reshape(-1))
        if self.method == "decision_function":
            if self.problem.task == "binary":
                return output
            output = np.column_stack([-output, output]) if output.ndim == 1 else output
        absent = 0.0 if self.method == "predict_proba" else np.finfo(np.float32).min
        all_classes = np.full((len(output), self.problem.classes), absent, float)
        all_classes[:, self.classes] = output
        return all_classes[:, 1] if self.problem.task == "binary" else all_classes


@dataclass(frozen=True)
class ConstantPredictor:
    value: Array

    def __call__(self, matrix: Any) -> Array:
        return np.repeat(self.value[None], row_count(matrix), axis=0)


@dataclass(frozen=True)
class RescaledPredictor:
    inner: Predictor
    centre: float
    spread: float

    def __call__(self, matrix: Any) -> Array:
        return self.inner(matrix) * self.spread + self.centre


@dataclass(frozen=True)
class EstimatorLearner:
    """An estimator that Python code handed over. It reads the caller's X as it is."""

    estimator: Any
    scores: bool = False  # pass on decision values where it has no probabilities

    def parameters(self, problem: ProblemType) -> Collection[str]:
        return list(self.estimator.get_params())

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        estimator = clone(self.estimator)
        if inputs.params:
            estimator = with_seed(estimator, inputs.params["random_state"])
        yield Checkpoint(1, fit_estimator(estimator, inputs, exact=False, scores=self.scores))


@dataclass(frozen=True)
class ImportedLearner:
    """A class that a recipe names."""

    factory: Any
    seed_step: int = 0  # under --seeds, a seed that the estimator fixes is moved on by so much

    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [] if _takes_any_keyword(self.factory) else list(signature(self.factory).parameters)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        estimator = self.factory(**inputs.params)
        if not hasattr(estimator, "get_params"):  # so `fit_estimator` cannot reach its parameters
            estimator = self.factory(**inputs.params | _class_params(inputs.params, inputs))
        elif self.seed_step:  # those in `params` were moved already
            own = {k: v for k, v in estimator.get_params().items() if k not in inputs.params}
            if seeds := later_seeds(own, self.seed_step):
                estimator = clone(estimator).set_params(**seeds)  # a factory may share its parts
        exact = isinstance(inputs.matrix, np.ndarray)  # and not the raw frame
        yield Checkpoint(1, fit_estimator(with_seed(estimator, inputs.seed), inputs, exact=exact))


def may_be_random(factory: Any) -> bool:
    """Only scikit-learn's own estimators are known to take a seed wherever they draw at random."""
    if isinstance(factory, CloneFactory) and hasattr(factory.estimator, "get_params"):
        params = factory.estimator.get_params()
        parts = [factory.estimator, *params.values()]
        code = [part for part in parts if callable(part) or hasattr(part, "get_params")]
    else:
        params, code = signature(factory).parameters, [factory]
    is_foreign = any(not getattr(part, "__module__", "").startswith("sklearn.") for part in code)
    return is_foreign or any(map(is_seed, params))


def selects_columns(estimator: Any) -> bool:
    """Whether it has a step that picks columns, and so needs a frame."""
    steps = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return any(isinstance(step, ColumnTransformer) for step in steps)


def with_seed(estimator: Any, seed: int) -> Any:
    """Give each random_state that was left open the run's seed."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def fit_estimator(
    estimator: Any, inputs: FitInputs, *, exact: bool = True, scores: bool = False
) -> SklearnPredictor:
    matrix, targets, problem = inputs.matrix, inputs.targets, inputs.problem
    options = weight_options(estimator, targets.weights)
    if targets.weights is not None and not options:
        resampled = _resample(targets.weights)
        matrix, targets = take(matrix, resampled), targets[resampled]
    params = estimator.get_params() if inputs.labels and hasattr(estimator, "get_params") else {}
    if changes := _class_params(params, replace(inputs, targets=targets)):
        estimator = clone(estimator).set_params(**changes)  # a factory may share its parts
    methods = ("predict_proba", "decision_function", "predict")
    method = next((name for name in methods if hasattr(estimator, name)), "predict")
    classes, target = np.array([]), targets.target
    if problem.has_classes:
        classes, target = np.unique(target, return_inverse=True)
        if method == "decision_function" and not scores:
            estimator, method = _calibrated(estimator, targets, inputs.seed), "predict_proba"
            options = weight_options(estimator, targets.weights) | options if options else {}
        elif method == "predict" and scores and is_regressor(estimator):
            method, target = "values", targets.target
    with warnings.catch_warnings():
        # Calibration cannot tell that a pipeline's steps get their weights by name.
        warnings.filterwarnings("ignore", "Since Pipeline does not appear to accept sample_weight")
        estimator.fit(matrix, target, **options)
    return SklearnPredictor(estimator, problem, classes, exact, method)


def _class_params(params: dict[str, Any], inputs: FitInputs) -> dict[str, Any]:
    present = np.unique(inputs.targets.target).astype(int).tolist() if inputs.labels else []
    return encode_class_params(params, inputs.labels, present)


def weight_options(estimator: Any, weights: Array | None) -> dict[str, Array]:
    """The arguments of `fit` that carry weights to an estimator, or to a pipeline's steps."""
    if weights is None or not hasattr(estimator, "fit"):
        return {}
    if isinstance(estimator, Pipeline):
        steps = {name: weight_options(step, weights) for name, step in estimator.steps}
        routed = {f"{name}__{key}": weights for name, keys in steps.items() for key in keys}
        return routed if not hasattr(estimator, "predict") or [*steps.values()][-1] else {}
    if "sample_weight" in signature(estimator.fit).parameters:
        return {"sample_weight": weights}
    inner = getattr(estimator, "estimator", None) or getattr(estimator, "regressor", None)
    return weight_options(inner, weights) if _takes_any_keyword(estimator.fit) else {}


def _takes_any_keyword(function: Any) -> bool:
    return any(p.kind is Parameter.VAR_KEYWORD for p in signature(function).parameters.values())


def _resample(weights: Array) -> Array:
    """For an estimator that takes no weights: as many rows, each as often as its weight says."""
    positions = (np.arange(len(weights)) + 0.5) * weights.mean()
    return np.asarray(np.searchsorted(np.cumsum(weights), positions))


def _calibrated(estimator: Any, targets: Targets, seed: int) -> Any:
    classes = len(np.unique(targets.target))
    splits = [
        (split.train, split.validation)
        for split in targets.splits(3, seed, stratify=True)
        if len(np.unique(targets.target[split.train])) == classes
    ]
    everything = np.arange(len(targets))
    covers_all_rows = sum(len(validation) for _, validation in splits) == len(targets)
    return CalibratedClassifierCV(
        estimator,
        method="sigmoid" if classes == 2 else "temperature",
        cv=splits or [(everything, everything)],
        ensemble=not covers_all_rows,
    )
