"""How the metric steers a run: what models learn, and how predictions become answers.

A prediction is on the scale that models learn. An answer is what the metric scores and the
submission holds.
"""

from dataclasses import dataclass, replace

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets, with_both_classes
from stacklab.errors import InputError, StacklabError
from stacklab.metrics.builtin import Metric
from stacklab.recipe import Task


@dataclass(frozen=True)
class Objective:
    task: Task
    classes: int
    metric: Metric

    @property
    def learns(self) -> Task:
        """Ordered grades are learned as numbers, and cut into grades afterwards."""
        return "regression" if self.metric.fitted == "cuts" else self.task

    @property
    def problem(self) -> ProblemType:
        classes = 0 if self.learns == "regression" else self.classes
        loss = self.metric.loss
        absolute = loss not in ("squared", "log")
        return ProblemType(self.learns, classes, absolute, self.metric.quantile, loss == "relative")

    def learned(self, truth: Array) -> Array:
        """The target as models learn it."""
        if self.metric.loss == "log":
            return np.asarray(np.log1p(np.maximum(truth, 0)))
        if self.metric.loss == "absolute log":
            return np.asarray(np.sign(truth) * np.log1p(np.abs(truth)))
        return truth.astype(float if self.learns == "regression" else int, copy=False)

    def truth(self, target: Array) -> Array:
        """The inverse of `learned`."""
        return self.restore(target) if self.task == "regression" else target.astype(int, copy=False)

    def restore(self, predicted: Array) -> Array:
        if self.metric.loss == "log":
            return np.asarray(np.expm1(np.clip(predicted, 0, 700)))
        if self.metric.loss == "absolute log":
            return np.asarray(np.sign(predicted) * np.expm1(np.minimum(np.abs(predicted), 700)))
        return predicted

    def exported(self, predicted: Array) -> Array:
        """Predictions as other tools write them: values or probabilities."""
        if self.metric.fitted != "cuts":
            return self.restore(predicted)
        grade = np.clip(predicted, 0, self.classes - 1)
        nearness = np.maximum(1 - np.abs(grade[:, None] - np.arange(self.classes)), 0)
        return grade if self.task == "binary" else np.asarray(nearness)

    def imported(self, values: Array) -> Array:
        """The inverse of `exported`."""
        if self.metric.fitted == "cuts" and values.ndim == 2:
            return np.asarray(values @ np.arange(self.classes))
        return self.learned(values) if self.metric.loss in ("log", "absolute log") else values

    def answer(self, predicted: Array, decision: Array | None = None) -> Array:
        """`decision` is the fitted threshold, cut points or class factors, if there are any."""
        needs = self.metric.needs
        if needs in ("values", "probabilities"):
            values = self.restore(predicted)
            if needs == "values" and decision is not None:  # the largest size that counts as 0
                return np.where(np.abs(values) <= decision[0], 0.0, values)
            return values
        if needs == "ranking":
            ranked = np.argsort(-with_both_classes(predicted), axis=1, kind="stable")
            return ranked[:, : self.metric.top]
        if predicted.ndim == 2:
            return np.asarray((predicted if decision is None else predicted * decision).argmax(1))
        cuts = np.arange(self.classes - 1) + 0.5 if decision is None else decision
        return np.searchsorted(cuts, predicted)

    def score(self, targets: Targets, answer: Array) -> float:
        """NaN where the metric has no value, as for the AUC of one class."""
        if targets.weights is not None and not targets.weights.any():
            return np.nan
        try:
            return self.metric.function(self.truth(targets.target), answer, targets.weights)
        except Exception as error:
            if self.metric.built_in or isinstance(error, StacklabError):
                raise
            return np.nan

    @property
    def error_name(self) -> str:
        """What `errors` gives."""
        if self.problem.has_classes:
            return "log loss"
        if self.metric.quantile:
            return "pinball loss"
        names = {"log": "log error", "absolute log": "log error", "relative": "relative error"}
        return names.get(self.metric.loss, "absolute error")

    def errors(self, targets: Targets, predicted: Array) -> Array:
        """How wrong each row is, since a metric such as AUC has no value for one row."""
        errors = replace(self.problem, absolute=True).losses(targets.target, predicted)
        if self.metric.quantile:  # `losses` doubles it, so that the median's is the absolute error
            return errors / 2
        if self.problem.relative:
            sizes = np.maximum(np.abs(targets.target), np.abs(predicted) / 100)
            return np.asarray(errors / np.where(sizes > 0, sizes, 1))
        return errors

    def why_unscored(self, targets: Targets, answer: Array) -> str:
        """For an answer whose score is not a number."""
        try:
            value = self.metric.function(self.truth(targets.target), answer, targets.weights)
        except Exception as error:
            return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
        if len(np.unique(targets.target[targets.scaled_weights > 0])) == 1:
            return "every scored row has the same target"
        return f"it gives {value} for predictions from {answer.min():.6g} to {answer.max():.6g}"

    def search_score(self, targets: Targets, predicted: Array) -> float:
        """What searches maximise: the metric, with the smooth loss to settle its ties."""
        metric, score = self.metric, np.nan
        if not metric.fitted:
            score = metric.sign * self.score(targets, self.answer(predicted))
        if np.isfinite(score) and metric.needs in ("values", "probabilities"):
            return score
        loss = float(targets.average(self.problem.losses(targets.target, predicted)))
        if np.isfinite(score):
            return score - 1e-6 * loss
        # A custom metric may fail on the predictions themselves, which must then rank last.
        return -1e12 * (1 + loss) if metric.is_black_box else -loss

    def check(self, targets: Targets) -> None:
        """Refuse a custom metric that could score nothing on these rows."""
        if self.metric.built_in:
            return
        one_hot = self.problem.one_hot(targets.target)
        answer = self.answer(0.9 * one_hot + 0.1 * one_hot.mean(axis=0))
        try:
            self.metric.function(self.truth(targets.target), answer, targets.weights)
        except Exception as error:
            raise InputError(f"The metric {self.metric.name} cannot score this: {error}") from None
