"""Conformal intervals for regression: out-of-fold residuals, divided by a model of their size.

That scale model is a product of step functions, one of the prediction and one of each column.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets

_MAX_ROWS = 20_000  # more would move the coverage by less than half a point
_MAX_COLUMNS = 100
_ROWS_PER_BIN = 80
_MIN_BINS, _MAX_BINS = 3, 16
_PASSES = 3
_LEARNING_RATE = 0.5  # so that the first of several related columns does not take all the effect
_MAX_RATIO = 5  # of a residual to its scale; one outlier must not widen its whole bin
_MAX_LOG_SCALE = 3.0


@dataclass(frozen=True)
class BinnedColumn:
    edges: Array
    bins: Array  # of the calibration rows


@dataclass(frozen=True)
class StepFunction:
    edges: Array
    values: Array  # one for each bin, and a last one for missing values

    def __call__(self, numbers: Array) -> Array:
        return np.asarray(self.values[_bin_numbers(self.edges, numbers)])


@dataclass(frozen=True)
class ConformalIntervals:
    """On the scale that the models learn."""

    by_prediction: StepFunction  # it and those of the columns add up to the log of a row's scale
    by_column: dict[str, StepFunction]
    scores: Array  # the calibration rows' absolute residuals over their scales, rising

    def can_cover(self, coverage: float) -> bool:
        return self._rank(coverage) <= len(self.scores)

    def half_widths(self, predicted: Array, features: FeatureTable, coverage: float) -> Array:
        log_scale = self.by_prediction(predicted)
        for name, effect in self.by_column.items():
            log_scale += effect(features.as_floats(name))
        return np.asarray(self.scores[self._rank(coverage) - 1] * _scale(log_scale))

    def _rank(self, coverage: float) -> int:
        """A new row is one more among the scores, and as likely to take any place as another."""
        return max(math.ceil(round((len(self.scores) + 1) * coverage, 9)), 1)


def calibration_rows(targets: Targets, scored: Array) -> Array:
    rows = scored[targets[scored].scaled_weights > 0]
    if len(rows) > _MAX_ROWS:
        rows = np.sort(np.random.RandomState(0).choice(rows, _MAX_ROWS, replace=False))
    return np.asarray(rows)


def bin_columns(features: FeatureTable, predicted: Array) -> dict[str, BinnedColumn]:
    """All that `calibrate` needs of the calibration rows' features. It sees no target."""
    names = [name for name, kind in features.kinds.items() if kind != "text"]
    if len(names) > _MAX_COLUMNS:
        sample = np.arange(0, len(features), len(features) // 1000 + 1)
        rows, along = features[sample], predicted[sample]
        names.sort(key=lambda name: -_association(rows.as_floats(name), along))
    return {
        name: _binned(features.as_floats(name), is_category=features.kind(name) == "category")
        for name in names[:_MAX_COLUMNS]
    }


def calibrate(
    targets: Targets, predicted: Array, columns: Mapping[str, BinnedColumn]
) -> ConformalIntervals:
    """From the calibration rows. Each gets its score from a scale model that did not see it."""
    residuals = np.abs(targets.target - predicted)
    inputs = [_binned(predicted), *columns.values()]
    log_scale, folds = np.zeros(len(residuals)), []
    parts = targets.parts(5, seed=0)
    for part in np.unique(parts):
        held_out = parts == part
        effects = _fit_scale(inputs, residuals, np.flatnonzero(~held_out))
        for column, effect in zip(inputs, effects, strict=True):
            log_scale[held_out] += effect[column.bins[held_out]]
        folds.append(effects)
    by_prediction, *by_column = (
        StepFunction(column.edges, np.mean(effects, axis=0))
        for column, effects in zip(inputs, zip(*folds, strict=True), strict=True)
    )
    used = {name: f for name, f in zip(columns, by_column, strict=True) if f.values.any()}
    return ConformalIntervals(by_prediction, used, np.sort(residuals / _scale(log_scale)))


def _scale(log_scale: Array) -> Array:
    return np.asarray(np.exp(np.clip(log_scale, -_MAX_LOG_SCALE, _MAX_LOG_SCALE)))


def _fit_scale(inputs: list[BinnedColumn], residuals: Array, rows: Array) -> list[Array]:
    """By backfitting: each input in turn explains some of what the others have left."""
    effects = [np.zeros(len(column.edges) + 2) for column in inputs]
    ratios = residuals[rows]
    if not ratios.any():
        return effects
    row_bins = [column.bins[rows] for column in inputs]
    for _ in range(_PASSES):
        for bins, effect in zip(row_bins, effects, strict=True):
            if (factors := _bin_factors(bins, ratios, len(effect))) is not None:
                effect += _LEARNING_RATE * np.log(factors)
                ratios /= (factors**_LEARNING_RATE)[bins]
    return effects


def _bin_factors(bins: Array, ratios: Array, size: int) -> Array | None:
    """Each bin's mean over the mean of all, shrunk as in a random-effects model.

    None unless the bins differ by twice as much as chance would make them.
    """
    ratios = np.minimum(ratios / ratios.mean(), _MAX_RATIO)
    ratios /= ratios.mean()
    counts, sums = np.bincount(bins, minlength=size), np.bincount(bins, ratios, size)
    filled = np.count_nonzero(counts)
    between = ((sums - counts) ** 2 / np.maximum(counts, 1)).sum()
    by_chance = ratios.var()
    if filled < 2 or (excess := between - 2 * (filled - 1) * by_chance) <= 0:
        return None
    prior_rows = by_chance * len(ratios) / excess
    return np.asarray((sums + prior_rows) / (counts + prior_rows))


def _binned(numbers: Array, *, is_category: bool = False) -> BinnedColumn:
    """Bins of about equal size, or one for each of the commonest values."""
    count = int(np.clip(len(numbers) // _ROWS_PER_BIN, _MIN_BINS, _MAX_BINS))
    present = numbers[~np.isnan(numbers)]
    values, sizes = np.unique(present, return_counts=True)
    if is_category:
        commonest = values[np.argsort(-sizes, kind="stable")[:_MAX_BINS]]
        edges = np.union1d(commonest - 0.5, commonest + 0.5)
    elif len(values) <= count:
        edges = (values[:-1] + values[1:]) / 2
    else:
        edges = np.unique(np.quantile(present, np.arange(1, count) / count))
    return BinnedColumn(edges, _bin_numbers(edges, numbers).astype(np.uint8))


def _bin_numbers(edges: Array, numbers: Array) -> Array:
    return np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers))


def _association(numbers: Array, predicted: Array) -> float:
    """The part of the predictions' variance that lies between a column's bins."""
    bins = _binned(numbers).bins
    sums = np.bincount(bins, predicted - predicted.mean())
    return float((sums**2 / np.maximum(np.bincount(bins), 1)).sum())
