"""The automatic features that are made of the strongest columns.

Most of them are screened: many candidates are scored by how much of the ranking booster's
residuals they explain, and the best are kept. All of it reads training rows only.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import combinations, islice, product
from typing import TypeVar

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.models.preprocess.features import (
    Arithmetic,
    Binned,
    Category,
    Cross,
    Digit,
    ExactValue,
    Number,
    group_mean,
)
from stacklab.models.preprocess.ranking import ColumnRanking, bin_edges
from stacklab.recipe import AutoFeature

T = TypeVar("T")

_OPERATIONS = (np.add, np.subtract, np.multiply, np.divide)
_STRONGEST, _MANY_STRONGEST = 9, 48  # columns that are paired, for a narrow and a wide feature
_MAX_WIDE_CELLS = 20_000_000  # of one wide feature, which therefore narrows on a long table
_SURE = 3.0  # a score that chance hardly gives


def derived_numbers(
    auto: Collection[AutoFeature], ranking: ColumnRanking, table: FeatureTable
) -> list[Number]:
    makers: dict[str, Callable[[ColumnRanking, FeatureTable], Iterable[Number]]] = {
        "arithmetic": _arithmetic,
        "wide-arithmetic": _wide_arithmetic,
        "ratios": _ratios,
        "group-means": _group_means,
        "digits": _digits,
    }
    made = (make(ranking, table) for name, make in makers.items() if name in auto)
    return list(dict.fromkeys(number for numbers in made for number in numbers))


def derived_categories(
    auto: Collection[AutoFeature], ranking: ColumnRanking, table: FeatureTable
) -> list[Category]:
    makers = {"crosses": _crosses, "wide-crosses": _wide_crosses, "values": _exact_values}
    made = (make(ranking, table) for name, make in makers.items() if name in auto)
    return [category for categories in made for category in categories]


def _arithmetic(ranking: ColumnRanking, table: FeatureTable) -> list[Arithmetic]:
    """Sums, differences, products and ratios."""
    ranking, scored = ranking.thinned(6000), []
    for first, second in combinations(ranking.numbers(_STRONGEST), 2):
        options = [Arithmetic(first, second, operation) for operation in _OPERATIONS]
        scores = [ranking.explained_by_bins(option(ranking.sample)) for option in options]
        scored += sorted(zip(scores, options, strict=True), key=lambda item: -item[0])[:2]
    return _best(scored, 16)


def _wide_arithmetic(ranking: ColumnRanking, table: FeatureTable) -> list[Arithmetic]:
    """The same, of far more columns: up to 4,512 candidates, which are scored many at a time."""
    ranking = ranking.thinned(4000)
    numbers = ranking.numbers(_MANY_STRONGEST)
    values = np.array([number(ranking.sample) for number in numbers], np.float32)
    scored: list[tuple[float, Arithmetic]] = []
    for index, first in enumerate(numbers[:-1]):
        with np.errstate(all="ignore"):
            made = [operation(values[index], values[index + 1 :]) for operation in _OPERATIONS]
        scores = np.array([ranking.explained_by_ranks(columns) for columns in made]).T
        for second, own in zip(numbers[index + 1 :], scores, strict=True):
            best = np.argsort(-own, kind="stable")[:2]
            scored += [(own[i], Arithmetic(first, second, _OPERATIONS[i])) for i in best]
    return _best(scored, _width(table, 120))


def _ratios(ranking: ColumnRanking, table: FeatureTable) -> list[Arithmetic]:
    """Of all pairs, those of the strongest columns first. None is screened."""
    numbers = ranking.numbers(_MANY_STRONGEST)
    pairs = ((first, second) for i, second in enumerate(numbers) for first in numbers[:i])
    return [Arithmetic(*pair, np.divide) for pair in islice(pairs, _width(table, 66))]


def _group_means(ranking: ColumnRanking, table: FeatureTable) -> list[Number]:
    """A number's mean in each row's category, and how far the row is from it."""
    groups = [c for c in _as_categories(ranking, table, 12) if not isinstance(c.read, Binned)]
    groups = [group for group in groups if group.size > 4][:6]
    scored: list[tuple[float, Number]] = []
    for group, number in product(groups, ranking.numbers(_STRONGEST)):
        if group.read != ExactValue(number):
            mean = group_mean(number, group, table)
            for option in (mean, Arithmetic(number, mean, np.subtract)):
                scored.append((ranking.explained_by_bins(option(ranking.sample)), option))
    return _best(scored, _width(table, 24), above=1)


def _digits(ranking: ColumnRanking, table: FeatureTable) -> list[Digit]:
    """The digits of a number, from the second on, in which generated data shows its origin."""
    scored = []
    for number in ranking.numbers(_MANY_STRONGEST):
        leading = int(np.floor(np.log10(np.nanmax(np.abs(number(ranking.sample))))))
        for place in range(leading - 1, leading - 7, -1):
            digit = Digit(number, place)
            codes = np.nan_to_num(digit(ranking.sample), nan=10).astype(int)
            scored.append((ranking.explained(codes), digit))
    return _best(scored, _width(table, 24), above=_SURE)


def _exact_values(ranking: ColumnRanking, table: FeatureTable) -> list[Category]:
    """The numbers whose exact values say more than their size does, such as codes."""
    numbers = ranking.numbers(_MANY_STRONGEST)
    scored = [(ranking.explained_by_values(n(ranking.sample)), n) for n in numbers]
    best = _best(scored, _width(table, 24), above=_SURE)
    return [Category.fitted(ExactValue(number), table, keep_rare=True) for number in best]


def _crosses(ranking: ColumnRanking, table: FeatureTable) -> list[Category]:
    """Pairs of categories. A number counts as one: by its values if they repeat, or else binned."""

    def as_category(feature: Number | Category) -> Category:
        if isinstance(feature, Category):
            return feature
        if len(np.unique(feature(table))) > len(table) / 15:
            return _binned(feature, table)
        return Category.fitted(ExactValue(feature), table)

    singles = [as_category(feature) for feature in list(ranking.gains)[:_STRONGEST]]
    options = [Cross(first, second) for first, second in combinations(singles, 2)]
    scores = [ranking.explained_by_values(cross(ranking.sample)) for cross in options]
    best = [index for index in np.argsort(scores)[::-1][:10] if scores[index] > 1.5]
    were_numbers = [single for single in singles if single not in ranking.gains]
    useful = [each for each in were_numbers if ranking.explained(each(ranking.sample)) > _SURE]
    return useful + [Category.fitted(options[index], table) for index in best]


def _wide_crosses(ranking: ColumnRanking, table: FeatureTable) -> list[Category]:
    """Many pairs of categories, the best pairs with a third, and fine grids over two numbers."""

    def screened(options: Iterable[Cross], most: int) -> list[Category]:
        scored = []
        for cross in options:
            codes = np.unique(cross(ranking.sample), return_inverse=True)[1]
            sizes = [np.count_nonzero(np.bincount(c(ranking.sample))) for c in cross.parts]
            if codes.max() + 1 > 1.15 * max(sizes):  # or else it nearly repeats one of them
                scored.append((ranking.explained(codes), cross))
        best = _best(scored, _width(table, most, columns_each), above=1.5)
        return [Category.fitted(cross, table, keep_rare=True) for cross in best]

    columns_each = 4 * len(ranking.residuals)  # means and counts, of the pairs and the triples
    singles = _as_categories(ranking, table, 14)
    pairs = screened((Cross(*pair) for pair in combinations(singles, 2)), 32)
    triples: dict[frozenset[Category], Cross] = {}
    for pair, third in product(pairs[:16], singles):
        assert isinstance(pair.read, Cross)
        if len(parts := frozenset([*pair.read.parts, third])) == 3:
            triples.setdefault(parts, Cross(pair, third))
    grids = []
    for rows_in_cell in (12, 2):
        bins = round(np.sqrt(len(table) / rows_in_cell))
        axes = [_binned(number, table, bins) for number in ranking.numbers(6)]
        grids += screened((Cross(*pair) for pair in combinations(axes, 2)), 3)
    return pairs + screened(triples.values(), 24) + grids


def _as_categories(ranking: ColumnRanking, table: FeatureTable, count: int) -> list[Category]:
    """The strongest columns. A number is binned, unless its values are few or matter as such."""

    def as_category(feature: Number | Category) -> Category:
        if isinstance(feature, Category):
            return feature
        values = feature(ranking.sample)
        if len(np.unique(values)) > 16:
            beyond_size = ranking.explained_by_values(values) - ranking.explained_by_bins(values)
            if beyond_size < _SURE:
                return _binned(feature, table)
        return Category.fitted(ExactValue(feature), table, keep_rare=True)

    return [as_category(feature) for feature in list(ranking.gains)[:count]]


def _binned(number: Number, table: FeatureTable, bins: int = 8) -> Category:
    return Category.fitted(Binned(number, bin_edges(number(table), bins)), table)


def _width(table: FeatureTable, most: int, columns_each: int = 1) -> int:
    return min(max(_MAX_WIDE_CELLS // (len(table) * columns_each), 4), most)


def _best(scored: Iterable[tuple[float | Array, T]], most: int, above: float = -np.inf) -> list[T]:
    ordered = sorted(scored, key=lambda item: -float(item[0]))
    return [option for score, option in ordered[:most] if score > above]
