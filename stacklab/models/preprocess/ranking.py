"""Ranking the columns with a small booster, whose residuals then judge new features."""

from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.preprocess.features import Category, Number, commonest_classes
from stacklab.models.shared_work import shared

_SAMPLE_ROWS = 30_000
_BINS = 12
_TINY = 1e-5


@dataclass(frozen=True)
class ColumnRanking:
    sample: FeatureTable
    residuals: Array  # a row for each target column, scaled to a variance of 1
    gains: dict[Number | Category, float]  # the strongest first, with a gain of 1

    def explained(self, codes: Array) -> float:
        """How far the residuals differ between the codes, in units of what chance would give."""
        sizes = np.bincount(codes)
        observed = sum(np.bincount(codes, row) ** 2 for row in self.residuals) / (sizes + 4)
        chance = len(self.residuals) * sizes / (sizes + 4)
        return float((observed - chance).sum() / np.sqrt(2 * chance.sum()))

    def explained_by_values(self, values: Array) -> float:
        return self.explained(np.unique(values, return_inverse=True)[1])

    def explained_by_bins(self, values: Array) -> float:
        return self.explained(np.searchsorted(bin_edges(values, _BINS), values))

    def explained_by_ranks(self, features: Array) -> Array:
        """Much the same, but quicker, for each float32 row of `features`. Only to compare them."""
        keys = np.nan_to_num(features, nan=3e38).astype(float)
        # The bits that float32 leaves empty break ties, or else the file's order would.
        keys.view(np.int64)[:] |= np.random.default_rng(0).permutation(len(self.sample))
        order = np.argsort(keys, axis=1)
        starts = np.unique(np.arange(_BINS) * len(self.sample) // _BINS)
        sums = [np.add.reduceat(row[order], starts, axis=1) for row in self.residuals]
        return np.asarray(np.square(sums).sum(axis=(0, 2)))

    def numbers(self, count: int) -> list[Number]:
        """The strongest that have more than two values."""
        numbers = [n for n in self.gains if not isinstance(n, Category)][: 2 * count]
        return [n for n in numbers if len(np.unique(n(self.sample))) > 2][:count]

    def thinned(self, most: int) -> "ColumnRanking":
        rows = np.arange(0, len(self.sample), len(self.sample) // most + 1)
        return ColumnRanking(self.sample.with_cache(rows), self.residuals[:, rows], self.gains)


def rank_columns(
    features: list[Number | Category],
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    seed: int,
) -> ColumnRanking:
    rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[:_SAMPLE_ROWS])
    sample, weights = table.with_cache(rows), targets[rows].scaled_weights
    matrix = np.array([_resolvable(feature(sample)) for feature in features], np.float32).T
    categorical = [index for index, feature in enumerate(features) if isinstance(feature, Category)]
    for index in categorical:
        np.minimum(matrix[:, index], 62, out=matrix[:, index])
    outputs = commonest_classes(problem.one_hot(targets.target[rows])).T[:3]
    arguments = matrix, categorical, outputs, weights, seed
    gains, residuals = shared(arguments, lambda: _gains_and_residuals(*arguments))
    order = np.argsort(-gains, kind="stable")
    gains = gains / gains.max() if gains.any() else gains + 1
    return ColumnRanking(sample, residuals, {features[i]: gains[i] for i in order})


def _gains_and_residuals(
    matrix: Array, categorical: list[int], outputs: Array, weights: Array, seed: int
) -> tuple[Array, Array]:
    from stacklab.models.learners.lightgbm import lightgbm  # it loads scikit-learn

    params = {"num_leaves": 8, "learning_rate": 0.25, "max_bin": 63, "feature_fraction": 0.7}
    params |= {"verbose": -1, "num_threads": 1, "force_col_wise": True, "seed": seed % 2**31}
    gains, residuals = np.zeros(matrix.shape[1]), []
    for target in outputs:
        data = lightgbm().Dataset(matrix, target, weight=weights, categorical_feature=categorical)
        booster = lightgbm().train(params, data, 30 if len(outputs) == 1 else 15)
        gains += booster.feature_importance("gain")
        residual = (target - booster.predict(matrix, num_threads=1)) * weights
        residuals.append(np.clip(residual / (residual.std() or 1), -4, 4))
    return gains, np.array(residuals)


def _resolvable(values: Array) -> Array:
    """A column that float32 would read as a constant is centred and stretched."""
    present = values[~np.isnan(values)]
    if len(present) and 0 < (span := np.ptp(present)) < _TINY * max(np.abs(present).max(), 1):
        return np.asarray((values - present.min()) / span)
    return values


def bin_edges(values: Array, count: int) -> Array:
    return np.sort(values)[np.arange(1, count) * len(values) // count]
