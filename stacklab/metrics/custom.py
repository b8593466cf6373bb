"""Using a scikit-learn scorer, or the user's own function, as a metric."""

import warnings
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from stacklab.core import Array
from stacklab.core.targets import with_both_classes
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric, Needs, Weights
from stacklab.recipe import Task


class _EchoValues(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer asks an estimator. These three answer with the X that they are given."""

    def predict(self, answer: Array) -> Array:
        return answer


class _EchoLabels(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def predict(self, answer: Array) -> Array:
        return answer


class _EchoProbabilities(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def predict_proba(self, answer: Array) -> Array:
        return with_both_classes(answer)


@dataclass(frozen=True)
class _CustomFunction:
    """Someone else's function or scorer, called as our metrics are."""

    function: Any
    is_scorer: bool
    needs: Needs

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        truth, answer = truth.copy(), answer.copy()  # it may clip or sort them in place
        options = {} if weights is None else {"sample_weight": weights.copy()}
        if self.is_scorer:
            return float(self.function(self._echo(truth, answer), answer, truth, **options))
        if options and not {"sample_weight", "kwargs"} & set(signature(self.function).parameters):
            raise InputError("with --weight, it must take an argument sample_weight.")
        return float(self.function(truth, answer, **options))

    def _echo(self, truth: Array, answer: Array) -> Any:
        if self.needs == "values":
            return _EchoValues()
        estimator: Any = _EchoLabels() if self.needs == "labels" else _EchoProbabilities()
        estimator.classes_ = np.arange(max(2, truth.max() + 1, *answer.shape[1:]))
        return estimator


def infer_metric(name: str, function: Any, task: Task | None, *, is_scorer: bool) -> Metric:
    """Learn what a function takes, and which way is up, by scoring a good and a bad answer."""
    codes = np.arange(12) % 4
    values, binary, probabilities = codes + 1.5, codes % 2, np.eye(4)[codes] * 0.6 + 0.1
    probes: list[tuple[Task, Needs, Array, Array]] = [
        ("regression", "values", values, values + 0.01),
        ("binary", "probabilities", binary, binary * 0.8 + 0.1),
        ("binary", "labels", binary, binary),
        ("multiclass", "probabilities", codes, probabilities),
        ("multiclass", "labels", codes, codes),
    ]
    found: dict[Task, Metric] = {}
    failure = "it scores a good and a bad answer alike"
    for probed, needs, truth, good in probes:
        if probed in found or getattr(function, "needs", needs) != needs:
            continue
        custom = _CustomFunction(function, is_scorer, needs)
        bad = np.roll(good, 1, axis=0)
        # A flawless answer, or one that is always wrong, leaves some ratios undefined.
        if needs != "values":
            good, bad = np.concatenate([bad[:2], good[2:]]), np.concatenate([good[:2], bad[2:]])
        try:
            with warnings.catch_warnings(action="error", category=UserWarning):
                gain = custom(truth, good, None) - custom(truth, bad, None)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            continue
        declared = True if is_scorer else getattr(function, "greater_is_better", None)
        if abs(gain) > 0 or (declared is not None and needs != "probabilities"):
            better = gain > 0 if declared is None else bool(declared)
            fitted: Literal["threshold"] | None = "threshold" if needs == "labels" else None
            found[probed] = Metric(name, custom, needs, (), better, fitted, built_in=False)
    if is_scorer and "regression" in found:
        found = {"regression": found["regression"]}
    if not found:
        raise InputError(f"The metric {name} cannot score a table's predictions: {failure}")
    return replace(found[task if task in found else next(iter(found))], tasks=tuple(found))
