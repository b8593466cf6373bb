"""Finding the pairs of columns that are worth a feature of their own.

A small booster ranks the columns. Pairs of the strongest are then kept by how much of that
booster's error they explain.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.preprocess.features import Arithmetic, Binned, Category, Cross, Number, leading

_SAMPLE = 30_000
_STRONGEST = 9
_PAIRS = 16
_CROSSES = 10
_OPERATIONS = (np.add, np.subtract, np.multiply, np.divide)


@dataclass(frozen=True)
class ColumnRanking:
    sample: FeatureTable
    errors: Array  # a row for each target column, scaled to a variance of 1
    gains: dict[Number | Category, float]  # the strongest first, with a gain of 1

    @property
    def ranked(self) -> list[Number | Category]:
        return list(self.gains)

    def explained(self, codes: Array) -> float:
        """How far the errors differ between the codes, in units of what chance would give."""
        sizes = np.bincount(codes)
        found = sum(np.bincount(codes, error) ** 2 for error in self.errors) / (sizes + 4)
        chance = len(self.errors) * sizes / (sizes + 4)
        return float((found - chance).sum() / np.sqrt(2 * chance.sum()))


def rank_columns(
    features: list[Number | Category],
    columns: FeatureTable,
    rows: Targets,
    problem: ProblemType,
    seed: int,
) -> ColumnRanking:
    from stacklab.models.learners.lightgbm import lightgbm

    picked = np.sort(np.random.default_rng(seed).permutation(len(rows))[:_SAMPLE])
    sample, rows = columns[picked], rows[picked]
    matrix = np.array([feature(sample) for feature in features], np.float32).T
    coded = [index for index, feature in enumerate(features) if isinstance(feature, Category)]
    for index in coded:
        np.minimum(matrix[:, index], 62, out=matrix[:, index])
    params = {"num_leaves": 8, "learning_rate": 0.25, "max_bin": 63, "feature_fraction": 0.7}
    params |= {"verbose": -1, "num_threads": 1, "force_col_wise": True, "seed": seed % 2**31}
    gains, errors = np.zeros(len(features)), []
    targets = leading(problem.one_hot(rows.target)).T[:3]
    for target in targets:
        table = lightgbm().Dataset(
            matrix, target, weight=rows.scaled_weights, categorical_feature=coded
        )
        booster = lightgbm().train(params, table, 30 if len(targets) == 1 else 15)
        gains += booster.feature_importance("gain")
        error = (target - booster.predict(matrix, num_threads=1)) * rows.scaled_weights
        errors.append(np.clip(error / (error.std() or 1), -4, 4))
    order = np.argsort(-gains, kind="stable")
    gains = gains / gains.max() if gains.any() else gains + 1
    return ColumnRanking(
        sample, np.array(errors), {features[index]: gains[index] for index in order}
    )


def pairs(found: ColumnRanking) -> list[Arithmetic]:
    """Sums, differences, products and ratios."""
    some = np.arange(0, len(found.sample), len(found.sample) // 6000 + 1)
    found = ColumnRanking(found.sample[some], found.errors[:, some], found.gains)
    numbers = (number for number in found.ranked if not isinstance(number, Category))
    strongest = [n for n, _ in zip(numbers, range(2 * _STRONGEST), strict=False)]
    strongest = [n for n in strongest if len(np.unique(n(found.sample))) > 2][:_STRONGEST]
    scored = []
    for first, second in combinations(strongest, 2):
        options = [Arithmetic(first, second, operation) for operation in _OPERATIONS]
        worth = [found.explained(_bins(pair(found.sample), 12)) for pair in options]
        scored += sorted(zip(worth, options, strict=True), key=lambda item: -item[0])[:2]
    return [pair for _, pair in sorted(scored, key=lambda item: -item[0])[:_PAIRS]]


def crosses(found: ColumnRanking, table: FeatureTable) -> list[Category]:
    """Pairs of categories. A number counts as one: by its values if they repeat, or else binned."""
    singles = [_as_category(feature, table) for feature in found.ranked[:_STRONGEST]]
    options = [Cross(first, second) for first, second in combinations(singles, 2)]
    worth = [
        found.explained(np.unique(cross(found.sample), return_inverse=True)[1]) for cross in options
    ]
    best = [index for index in np.argsort(worth)[::-1][:_CROSSES] if worth[index] > 1.5]
    repeating = [
        single
        for single in singles
        if single not in found.ranked and found.explained(single(found.sample)) > 3
    ]
    return repeating + [Category.fitted(options[index], table) for index in best]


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
