"""Finding the pairs of columns that deserve a feature of their own.

A small booster ranks the columns. Pairs of the strongest are then kept by how much of that
booster's residuals they explain.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.preprocess.features import (
    Arithmetic,
    Binned,
    Category,
    Cross,
    Number,
    commonest_classes,
)

_SAMPLE_ROWS = 30_000
_STRONGEST = 9
_MAX_PAIRS = 16
_MAX_CROSSES = 10
_OPERATIONS = (np.add, np.subtract, np.multiply, np.divide)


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


def rank_columns(
    features: list[Number | Category],
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    seed: int,
) -> ColumnRanking:
    from stacklab.models.learners.lightgbm import lightgbm  # it loads scikit-learn

    rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[:_SAMPLE_ROWS])
    sample, weights = table.with_cache(rows), targets[rows].scaled_weights
    matrix = np.array([feature(sample) for feature in features], np.float32).T
    categorical = [index for index, feature in enumerate(features) if isinstance(feature, Category)]
    for index in categorical:
        np.minimum(matrix[:, index], 62, out=matrix[:, index])
    params = {"num_leaves": 8, "learning_rate": 0.25, "max_bin": 63, "feature_fraction": 0.7}
    params |= {"verbose": -1, "num_threads": 1, "force_col_wise": True, "seed": seed % 2**31}
    gains, residuals = np.zeros(len(features)), []
    outputs = commonest_classes(problem.one_hot(targets.target[rows])).T[:3]
    for target in outputs:
        data = lightgbm().Dataset(matrix, target, weight=weights, categorical_feature=categorical)
        booster = lightgbm().train(params, data, 30 if len(outputs) == 1 else 15)
        gains += booster.feature_importance("gain")
        residual = (target - booster.predict(matrix, num_threads=1)) * weights
        residuals.append(np.clip(residual / (residual.std() or 1), -4, 4))
    order = np.argsort(-gains, kind="stable")
    gains = gains / gains.max() if gains.any() else gains + 1
    return ColumnRanking(sample, np.array(residuals), {features[i]: gains[i] for i in order})


def pairs(ranking: ColumnRanking) -> list[Arithmetic]:
    """Sums, differences, products and ratios."""
    rows = np.arange(0, len(ranking.sample), len(ranking.sample) // 6000 + 1)
    sample = ranking.sample.with_cache(rows)
    ranking = ColumnRanking(sample, ranking.residuals[:, rows], ranking.gains)
    numbers = [n for n in ranking.gains if not isinstance(n, Category)][: 2 * _STRONGEST]
    strongest = [n for n in numbers if len(np.unique(n(ranking.sample))) > 2][:_STRONGEST]
    scored = []
    for first, second in combinations(strongest, 2):
        options = [Arithmetic(first, second, operation) for operation in _OPERATIONS]
        scores = [ranking.explained(_bins(pair(ranking.sample), 12)) for pair in options]
        scored += sorted(zip(scores, options, strict=True), key=lambda item: -item[0])[:2]
    return [pair for _, pair in sorted(scored, key=lambda item: -item[0])[:_MAX_PAIRS]]


def crosses(ranking: ColumnRanking, table: FeatureTable) -> list[Category]:
    """Pairs of categories. A number counts as one: by its values if they repeat, or else binned."""
    singles = [_as_category(feature, table) for feature in list(ranking.gains)[:_STRONGEST]]
    options = [Cross(first, second) for first, second in combinations(singles, 2)]
    codes = (np.unique(cross(ranking.sample), return_inverse=True)[1] for cross in options)
    scores = [ranking.explained(each) for each in codes]
    best = [index for index in np.argsort(scores)[::-1][:_MAX_CROSSES] if scores[index] > 1.5]
    were_numbers = [single for single in singles if single not in ranking.gains]
    useful = [single for single in were_numbers if ranking.explained(single(ranking.sample)) > 3]
    return useful + [Category.fitted(options[index], table) for index in best]


def _as_category(feature: Number | Category, table: FeatureTable) -> Category:
    if isinstance(feature, Category):
        return feature
    values = feature(table)
    if len(np.unique(values)) > len(values) / 15:
        return Category.fitted(Binned(feature, _edges(values, 8)), table)
    return Category.fitted(feature, table)


def _edges(values: Array, count: int) -> Array:
    return np.sort(values)[np.arange(1, count) * len(values) // count]


def _bins(values: Array, count: int) -> Array:
    return np.searchsorted(_edges(values, count), values)
