"""The metrics. The built-in ones are plain numpy, since combiners call them thousands of times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from stacklab.core import Array
from stacklab.recipe import Task

Weights = Array | None
Needs = Literal["labels", "probabilities", "ranking", "values"]

CLASSES: tuple[Task, ...] = ("binary", "multiclass")
NUMBERS: tuple[Task, ...] = ("regression",)


@dataclass(frozen=True)
class Metric:
    """How answers are scored, and what that implies for training and for the submission.

    `function(truth, answer, weights)` gets classes as codes from 0. By `needs`, the answer is
    class codes, probabilities (one column of class 1 if binary, else one for each class), the
    `top` likeliest codes in order, or values.
    """

    name: str
    function: Callable[[Array, Array, Weights], float]
    needs: Needs
    tasks: tuple[Task, ...]
    greater_is_better: bool = True
    fitted: Literal["threshold", "cuts"] | None = None
    loss: Literal["squared", "absolute", "log"] = "squared"  # what regressors train for
    top: int = 0
    built_in: bool = True

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1

    @property
    def opaque(self) -> bool:
        """Whether no smooth loss is known to stand in for it, so that searches must climb it."""
        return not self.built_in and not self.fitted


def confusion(truth: Array, answer: Array, weights: Weights) -> Array:
    size = int(max(truth.max(), answer.max(), 1)) + 1
    cells = np.bincount(truth.astype(int) * size + answer, weights, size * size)
    return cells.reshape(size, size).astype(float)


def _ratio(above: Array, below: Array) -> Array:
    return np.where(below > 0, above / np.where(below > 0, below, 1), 0.0)


def _margins(table: Array) -> tuple[Array, Array, Array]:
    return np.diagonal(table, axis1=-2, axis2=-1), table.sum(-1), table.sum(-2)


def _balanced_accuracy(table: Array) -> Array:
    right, true, _ = _margins(table)
    return _ratio(_ratio(right, true).sum(-1), (true > 0).sum(-1))


def _binary_f1(table: Array) -> Array:
    right, true, said = _margins(table)
    return _ratio(2 * right, true + said)[..., 1]


def _macro_f1(table: Array) -> Array:
    right, true, said = _margins(table)
    return _ratio(_ratio(2 * right, true + said).sum(-1), (true + said > 0).sum(-1))


def _mcc(table: Array) -> Array:
    right, true, said = _margins(table)
    total = true.sum(-1)
    spread = (total**2 - (true**2).sum(-1)) * (total**2 - (said**2).sum(-1))
    return _ratio(right.sum(-1) * total - (true * said).sum(-1), np.sqrt(np.maximum(spread, 0)))


def _qwk(table: Array) -> Array:
    _, true, said = _margins(table)
    grades = np.arange(table.shape[-1])
    cost = (grades[:, None] - grades) ** 2
    chance = ((true @ cost) * said).sum(-1)
    return _ratio(chance - (table * cost).sum((-2, -1)) * true.sum(-1), chance)


@dataclass(frozen=True)
class FromConfusion:
    """A metric of the confusion matrix. `of` takes a whole stack of them, to try many cuts."""

    of: Callable[[Array], Array]

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        return float(self.of(confusion(truth, answer, weights)))


def _mean(values: Array, weights: Weights) -> float:
    return float(np.average(values, weights=weights))


def _accuracy(truth: Array, answer: Array, weights: Weights) -> float:
    return _mean(truth == answer, weights)


def _logloss(truth: Array, answer: Array, weights: Weights) -> float:
    if answer.ndim == 1:
        right = np.where(truth == 1, answer, 1 - answer)
    else:
        right = answer[np.arange(len(truth)), truth]
    return -_mean(np.log(np.maximum(right, 1e-15)), weights)


def _by_score(truth: Array, answer: Array, weights: Weights) -> tuple[Array, Array]:
    """The weights of the positive and of the negative rows at each distinct score, rising."""
    order = np.argsort(answer)
    ranked = answer[order]
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    scaled_weights = np.ones(len(order)) if weights is None else weights[order]
    positive = scaled_weights * truth[order]
    return np.add.reduceat(positive, starts), np.add.reduceat(scaled_weights - positive, starts)


def _binary_auc(truth: Array, answer: Array, weights: Weights) -> float:
    if weights is None:  # sorting values is several times quicker than sorting their places
        high, low = np.sort(answer.compress(truth == 1)), np.sort(answer.compress(truth != 1))
        wins = low.searchsorted(high).sum() + low.searchsorted(high, "right").sum()
        return float(wins / (2 * len(high) * len(low))) if len(high) and len(low) else np.nan
    positive, negative = _by_score(truth, answer, weights)
    pairs = positive.sum() * negative.sum()
    return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs else np.nan


def _binary_average_precision(truth: Array, answer: Array, weights: Weights) -> float:
    positive, negative = (part[::-1] for part in _by_score(truth, answer, weights))
    precision = _ratio(np.cumsum(positive), np.cumsum(positive + negative))
    return float(positive @ precision / positive.sum()) if positive.sum() else np.nan


def _each_class(
    binary: Callable[[Array, Array, Weights], float], truth: Array, answer: Array, weights: Weights
) -> float:
    if answer.ndim == 1:
        return binary(truth, answer, weights)
    return float(np.mean([binary(truth == c, answer[:, c], weights) for c in np.unique(truth)]))


def _map(truth: Array, answer: Array, weights: Weights) -> float:
    return _mean((answer == truth[:, None]) @ (1 / np.arange(1, answer.shape[1] + 1)), weights)


def _rmse(truth: Array, answer: Array, weights: Weights) -> float:
    return float(np.sqrt(_mean((truth - answer) ** 2, weights)))


def _rmsle(truth: Array, answer: Array, weights: Weights) -> float:
    return _rmse(np.log1p(truth), np.log1p(np.maximum(answer, 0)), weights)


def _mae(truth: Array, answer: Array, weights: Weights) -> float:
    return _mean(np.abs(truth - answer), weights)


def _r2(truth: Array, answer: Array, weights: Weights) -> float:
    variance = _mean((truth - _mean(truth, weights)) ** 2, weights)
    return 1 - _mean((truth - answer) ** 2, weights) / variance if variance else np.nan


def _thresholded(name: str, of: Callable[[Array], Array]) -> Metric:
    return Metric(name, FromConfusion(of), "labels", CLASSES, fitted="threshold")


METRICS = {
    metric.name: metric
    for metric in [
        Metric("accuracy", _accuracy, "labels", CLASSES),
        _thresholded("balanced_accuracy", _balanced_accuracy),
        Metric("auc", partial(_each_class, _binary_auc), "probabilities", CLASSES),
        Metric(
            "average_precision",
            partial(_each_class, _binary_average_precision),
            "probabilities",
            CLASSES,
        ),
        Metric("logloss", _logloss, "probabilities", CLASSES, greater_is_better=False),
        _thresholded("f1", _binary_f1),
        _thresholded("f1_macro", _macro_f1),
        _thresholded("mcc", _mcc),
        Metric("qwk", FromConfusion(_qwk), "labels", CLASSES, fitted="cuts"),
        Metric("map@3", _map, "ranking", CLASSES, top=3),
        Metric("rmse", _rmse, "values", NUMBERS, greater_is_better=False),
        Metric("rmsle", _rmsle, "values", NUMBERS, greater_is_better=False, loss="log"),
        Metric("mae", _mae, "values", NUMBERS, greater_is_better=False, loss="absolute"),
        Metric("r2", _r2, "values", NUMBERS),
    ]
}
