"""Training any scikit-learn-compatible estimator: seeds, weights, probabilities and classes."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline

from stacklab.models.caller import row_count
from stacklab.models.columns import take
from stacklab.models.labels import coded
from stacklab.models.learner import Lesson, Predictor, Step
from stacklab.models.rows import Array, Problem, Rows


@dataclass(frozen=True)
class Estimated:
    estimator: Any
    problem: Problem
    classes: Array  # the codes that its training rows held
    exact: bool  # hand it float64, so that a row's result does not depend on the other rows
    method: str = "predict_proba"  # or "values": a regressor's guess at a class's code

    def __call__(self, matrix: Any) -> Array:
        matrix = matrix.astype(float) if self.exact else matrix
        if self.problem.task == "regression" or self.method == "values":
            return np.asarray(self.estimator.predict(matrix), float).reshape(-1)
        given = np.asarray(getattr(self.estimator, self.method)(matrix), float)
        if self.method == "predict":
            return self.problem.ideal(given.astype(int).reshape(-1))
        if self.method == "decision_function":
            if self.problem.task == "binary":
                return given
            given = np.column_stack([-given, given]) if given.ndim == 1 else given
        absent = 0.0 if self.method == "predict_proba" else np.finfo(np.float32).min
        every = np.full((len(given), self.problem.classes), absent, float)
        every[:, self.classes] = given
        return every[:, 1] if self.problem.task == "binary" else every


@dataclass(frozen=True)
class Constant:
    value: Array

    def __call__(self, matrix: Any) -> Array:
        return np.repeat(self.value[None], row_count(matrix), axis=0)


@dataclass(frozen=True)
class Rescaled:
    inner: Predictor
    centre: float
    spread: float

    def __call__(self, matrix: Any) -> Array:
        return self.inner(matrix) * self.spread + self.centre


@dataclass(frozen=True)
class Given:
    """An estimator that Python code handed over. It reads the caller's X as it is."""

    estimator: Any
    scores: bool = False  # pass on decision values where it has no probabilities

    def parameters(self, problem: Problem) -> Collection[str]:
        return list(self.estimator.get_params())

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        estimator = clone(self.estimator)
        if lesson.params:
            estimator = seeded(estimator, lesson.params["random_state"])
        yield Step(1, fitted(estimator, lesson, exact=False, scores=self.scores))


@dataclass(frozen=True)
class Named:
    """A class that a recipe names."""

    kind: Any

    def parameters(self, problem: Problem) -> Collection[str]:
        taken = signature(self.kind).parameters.values()
        return (
            [] if any(p.kind is Parameter.VAR_KEYWORD for p in taken) else [p.name for p in taken]
        )

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        estimator = self.kind(**lesson.params)
        if not hasattr(estimator, "get_params"):  # so `fitted` cannot reach its parameters
            estimator = self.kind(**lesson.params | _class_params(lesson.params, lesson))
        yield Step(1, fitted(seeded(estimator, lesson.seed), lesson))


def seeded(estimator: Any, seed: int) -> Any:
    """Give each random_state that was left open the run's seed."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def fitted(
    estimator: Any, lesson: Lesson, *, exact: bool = True, scores: bool = False
) -> Estimated:
    matrix, rows, problem = lesson.matrix, lesson.rows, lesson.problem
    options = weight_options(estimator, rows.weights)
    if rows.weights is not None and not options:
        drawn = _in_proportion(rows.weights)
        matrix, rows = take(matrix, drawn), rows[drawn]
    params = estimator.get_params() if lesson.labels and hasattr(estimator, "get_params") else {}
    if changes := _class_params(params, replace(lesson, rows=rows)):
        estimator = clone(estimator).set_params(**changes)  # a factory may share its parts
    methods = ("predict_proba", "decision_function", "predict")
    method = next((name for name in methods if hasattr(estimator, name)), "predict")
    classes, target = np.array([]), rows.target
    if problem.task != "regression":
        classes, target = np.unique(target, return_inverse=True)
        if method == "decision_function" and not scores:
            estimator, method = _calibrated(estimator, rows, lesson.seed), "predict_proba"
            options = weight_options(estimator, rows.weights) | options if options else {}
        elif method == "predict" and scores and is_regressor(estimator):
            method, target = "values", rows.target
    with warnings.catch_warnings():
        # Calibration cannot tell that a pipeline's steps get their weights by name.
        warnings.filterwarnings("ignore", "Since Pipeline does not appear to accept sample_weight")
        estimator.fit(matrix, target, **options)
    return Estimated(estimator, problem, classes, exact, method)


def _class_params(params: dict[str, Any], lesson: Lesson) -> dict[str, Any]:
    present = np.unique(lesson.rows.target).astype(int).tolist() if lesson.labels else []
    return coded(params, lesson.labels, present)


def weight_options(estimator: Any, weights: Array | None) -> dict[str, Array]:
    """The arguments of `fit` that carry weights to an estimator, or to a pipeline's steps."""
    if weights is None or not hasattr(estimator, "fit"):
        return {}
    if isinstance(estimator, Pipeline):
        steps = {name: weight_options(step, weights) for name, step in estimator.steps}
        routed = {f"{name}__{key}": weights for name, keys in steps.items() for key in keys}
        return routed if not hasattr(estimator, "predict") or [*steps.values()][-1] else {}
    taken = signature(estimator.fit).parameters
    if "sample_weight" in taken:
        return {"sample_weight": weights}
    inner = getattr(estimator, "estimator", None) or getattr(estimator, "regressor", None)
    passes_on = any(p.kind is Parameter.VAR_KEYWORD for p in taken.values())
    return weight_options(inner, weights) if passes_on else {}


def _in_proportion(weights: Array) -> Array:
    """For an estimator that takes no weights: as many rows, each as often as its weight says."""
    marks = (np.arange(len(weights)) + 0.5) * weights.mean()
    return np.asarray(np.searchsorted(np.cumsum(weights), marks))


def _calibrated(estimator: Any, rows: Rows, seed: int) -> Any:
    classes = len(np.unique(rows.target))
    splits = [
        (split.train, split.held)
        for split in rows.splits(3, seed, stratify=True)
        if len(np.unique(rows.target[split.train])) == classes
    ]
    everything = np.arange(len(rows))
    whole = sum(len(held) for _, held in splits) == len(rows)
    return CalibratedClassifierCV(
        estimator,
        method="sigmoid" if classes == 2 else "temperature",
        cv=splits or [(everything, everything)],
        ensemble=not whole,
    )
