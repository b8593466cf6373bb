"""The metrics. The built-in ones are plain numpy, since combiners call them thousands of times."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from stacklab.core import Array
from stacklab.recipe import Task

Weights = Array | None
MetricFunction = Callable[[Array, Array, Weights], float]
Needs = Literal["labels", "probabilities", "ranking", "values"]
# What regressors train for. "log" is the squared error of logs, and "relative" the absolute error
# over the target's size.
Loss = Literal["squared", "absolute", "log", "absolute log", "relative"]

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
    function: MetricFunction
    needs: Needs
    tasks: tuple[Task, ...]
    greater_is_better: bool = True
    fitted: Literal["threshold", "cuts"] | None = None  # what turns predictions into labels
    loss: Loss = "squared"
    top: int = 0
    built_in: bool = True
    quantile: float | None = None  # the one that an absolute loss aims at, as a pinball loss

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1

    @property
    def has_decision(self) -> bool:
        """Whether a rule may be fitted that turns predictions into answers."""
        return self.needs == "labels" or self.loss == "absolute log"

    @property
    def is_black_box(self) -> bool:
        """Whether no smooth loss is known to approximate it, so that searches optimise it."""
        return not self.built_in and not self.fitted


def confusion(truth: Array, answer: Array, weights: Weights) -> Array:
    size = int(max(truth.max(), answer.max(), 1)) + 1
    cells = np.bincount(truth.astype(int) * size + answer, weights, size * size)
    return cells.reshape(size, size).astype(float)


def _ratio(numerator: Array, denominator: Array) -> Array:
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0.0)


def _margins(matrix: Array) -> tuple[Array, Array, Array]:
    """For each class of a confusion matrix: its correct, actual and predicted rows."""
    return np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(-1), matrix.sum(-2)


def _balanced_accuracy(matrix: Array) -> Array:
    correct, actual, _ = _margins(matrix)
    return _ratio(_ratio(correct, actual).sum(-1), (actual > 0).sum(-1))


def _binary_f1(matrix: Array) -> Array:
    correct, actual, predicted = _margins(matrix)
    return _ratio(2 * correct, actual + predicted)[..., 1]


def _macro_f1(matrix: Array) -> Array:
    correct, actual, predicted = _margins(matrix)
    return _ratio(_ratio(2 * correct, actual + predicted).sum(-1), (actual + predicted > 0).sum(-1))


def _weighted_f1(matrix: Array) -> Array:
    correct, actual, predicted = _margins(matrix)
    return _ratio((_ratio(2 * correct, actual + predicted) * actual).sum(-1), actual.sum(-1))


def _mcc(matrix: Array) -> Array:
    correct, actual, predicted = _margins(matrix)
    total = actual.sum(-1)
    variances = (total**2 - (actual**2).sum(-1)) * (total**2 - (predicted**2).sum(-1))
    covariance = correct.sum(-1) * total - (actual * predicted).sum(-1)
    return _ratio(covariance, np.sqrt(np.maximum(variances, 0)))


def _qwk(matrix: Array) -> Array:
    _, actual, predicted = _margins(matrix)
    grades = np.arange(matrix.shape[-1])
    cost = (grades[:, None] - grades) ** 2
    chance = ((actual @ cost) * predicted).sum(-1)
    return _ratio(chance - (matrix * cost).sum((-2, -1)) * actual.sum(-1), chance)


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
        of_true_class = np.where(truth == 1, answer, 1 - answer)
    else:
        of_true_class = answer[np.arange(len(truth)), truth]
    return -_mean(np.log(np.maximum(of_true_class, 1e-15)), weights)


def _brier(truth: Array, answer: Array, weights: Weights) -> float:
    if answer.ndim == 1:
        return _mse(truth, answer, weights)
    return _mean(((answer - (truth[:, None] == np.arange(answer.shape[1]))) ** 2).sum(1), weights)


def _by_score(truth: Array, answer: Array, weights: Weights) -> tuple[Array, Array]:
    """The weights of the positive and of the negative rows at each distinct score, rising."""
    order = np.argsort(answer)
    ranked = answer[order]
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    weights = np.ones(len(order)) if weights is None else weights[order]
    positive = weights * truth[order]
    return np.add.reduceat(positive, starts), np.add.reduceat(weights - positive, starts)


def _binary_auc(truth: Array, answer: Array, weights: Weights) -> float:
    if weights is None:  # sorting values is several times quicker than argsort
        ones, zeros = np.sort(answer.compress(truth == 1)), np.sort(answer.compress(truth != 1))
        wins = zeros.searchsorted(ones).sum() + zeros.searchsorted(ones, "right").sum()
        return float(wins / (2 * len(ones) * len(zeros))) if len(ones) and len(zeros) else np.nan
    positive, negative = _by_score(truth, answer, weights)
    pairs = positive.sum() * negative.sum()
    return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs else np.nan


def _gini(truth: Array, answer: Array, weights: Weights) -> float:
    """The truth's covariance with the answers' ranks, over that with its own. Ties share a rank."""
    if ((truth == 0) | (truth == 1)).all():  # for two classes it comes to this, which is quicker
        return 2 * _binary_auc(truth, answer, weights) - 1
    weights = np.ones(len(truth)) if weights is None else weights
    centred = weights * (truth - _mean(truth, weights))

    ours, best = (centred @ _centred_ranks(values, weights) for values in (answer, truth))
    return float(ours / best) if np.ptp(truth[weights > 0]) else np.nan


def _centred_ranks(values: Array, weights: Array) -> Array:
    """A row of weight 2 ranks as two rows do, and ties share the mean of their ranks."""
    places = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(places, weights)
    return np.asarray((np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2)[places])


def _binary_average_precision(truth: Array, answer: Array, weights: Weights) -> float:
    positive, negative = (part[::-1] for part in _by_score(truth, answer, weights))
    precision = _ratio(np.cumsum(positive), np.cumsum(positive + negative))
    return float(positive @ precision / positive.sum()) if positive.sum() else np.nan


def _one_vs_rest(binary: MetricFunction, truth: Array, answer: Array, weights: Weights) -> float:
    if answer.ndim == 1:
        return binary(truth, answer, weights)
    return float(np.mean([binary(truth == c, answer[:, c], weights) for c in np.unique(truth)]))


def _map(truth: Array, answer: Array, weights: Weights) -> float:
    return _mean((answer == truth[:, None]) @ (1 / np.arange(1, answer.shape[1] + 1)), weights)


def _mse(truth: Array, answer: Array, weights: Weights) -> float:
    return _mean((truth - answer) ** 2, weights)


def _rmse(truth: Array, answer: Array, weights: Weights) -> float:
    return float(np.sqrt(_mse(truth, answer, weights)))


def _rmsle(truth: Array, answer: Array, weights: Weights) -> float:
    return _rmse(np.log1p(truth), np.log1p(np.maximum(answer, 0)), weights)


def _mae(truth: Array, answer: Array, weights: Weights) -> float:
    return _mean(np.abs(truth - answer), weights)


def _medae(truth: Array, answer: Array, weights: Weights) -> float:
    errors = np.abs(truth - answer)
    if weights is None:
        return float(np.median(errors))
    lower, upper = (
        np.quantile(signed, 0.5, weights=weights, method="inverted_cdf")
        for signed in (errors, -errors)
    )
    return float(lower - upper) / 2


def _mape(truth: Array, answer: Array, weights: Weights, power: int = 1) -> float:
    """A target of 0 has no percentage error, so its row does not count."""
    counted = (truth != 0) * (1.0 if weights is None else weights)
    errors = _ratio(np.abs(truth - answer), np.abs(truth))
    return _mean(errors**power, counted) if counted.any() else np.nan


def _rmspe(truth: Array, answer: Array, weights: Weights) -> float:
    return float(np.sqrt(_mape(truth, answer, weights, power=2)))


def _spearman(truth: Array, answer: Array, weights: Weights) -> float:
    weights = np.ones(len(truth)) if weights is None else weights
    ours, theirs = _centred_ranks(answer, weights), _centred_ranks(truth, weights)
    spread = np.sqrt(_mean(ours**2, weights) * _mean(theirs**2, weights))
    return float(_mean(ours * theirs, weights) / spread) if spread else np.nan


def _smape(truth: Array, answer: Array, weights: Weights) -> float:
    return 200 * _mean(_ratio(np.abs(truth - answer), np.abs(truth) + np.abs(answer)), weights)


def _pinball(quantile: float, truth: Array, answer: Array, weights: Weights) -> float:
    return _mean((truth - answer) * (quantile - (truth < answer)), weights)


def _r2(truth: Array, answer: Array, weights: Weights) -> float:
    variance = _mean((truth - _mean(truth, weights)) ** 2, weights)
    return 1 - _mean((truth - answer) ** 2, weights) / variance if variance else np.nan


def _thresholded(name: str, of: Callable[[Array], Array]) -> Metric:
    return Metric(name, FromConfusion(of), "labels", CLASSES, fitted="threshold")


def _per_class(name: str, binary: MetricFunction) -> Metric:
    return Metric(name, partial(_one_vs_rest, binary), "probabilities", CLASSES)


def _error(name: str, function: MetricFunction, loss: Loss = "squared") -> Metric:
    return Metric(name, function, "values", NUMBERS, greater_is_better=False, loss=loss)


def pinball(quantile: float) -> Metric:
    metric = _error(f"pinball@{quantile}", partial(_pinball, quantile), "absolute")
    return replace(metric, quantile=quantile)


METRICS = {
    metric.name: metric
    for metric in [
        Metric("accuracy", _accuracy, "labels", CLASSES),
        _thresholded("balanced_accuracy", _balanced_accuracy),
        _per_class("auc", _binary_auc),
        _per_class("average_precision", _binary_average_precision),
        Metric("gini", _gini, "probabilities", ("binary", "regression")),
        Metric("logloss", _logloss, "probabilities", CLASSES, greater_is_better=False),
        Metric("brier", _brier, "probabilities", CLASSES, greater_is_better=False),
        _thresholded("f1", _binary_f1),
        _thresholded("f1_macro", _macro_f1),
        _thresholded("f1_weighted", _weighted_f1),
        Metric("f1_micro", _accuracy, "labels", CLASSES),  # with one label a row, they are equal
        _thresholded("mcc", _mcc),
        Metric("qwk", FromConfusion(_qwk), "labels", CLASSES, fitted="cuts"),
        Metric("map@3", _map, "ranking", CLASSES, top=3),
        _error("rmse", _rmse),
        _error("mse", _mse),
        _error("rmsle", _rmsle, "log"),
        _error("mae", _mae, "absolute"),
        _error("medae", _medae, "absolute"),
        _error("mape", _mape, "relative"),
        _error("rmspe", _rmspe, "relative"),
        _error("smape", _smape, "absolute log"),
        pinball(0.5),
        Metric("r2", _r2, "values", NUMBERS),
        Metric("spearman", _spearman, "values", NUMBERS),
    ]
}
