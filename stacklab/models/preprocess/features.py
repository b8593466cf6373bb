"""Features: each reads some columns and gives one number, or one code, for every row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, as_texts, clip_extremes, round_fractions
from stacklab.core.targets import ProblemType, Targets

_EPOCH = np.datetime64(0, "s")  # in nanoseconds, dates would end in 2262
_TARGET_CLASSES = 6  # a category is encoded by the rates of at most this many classes
_SMOOTHING = 8.0  # rows' worth of the overall mean in each category's mean
_COMMON_ROWS = 20
_MANY_VALUES = 50
_FEW_ROWS = 8  # for so many, a dict finds codes sooner than pandas does


class Number(Protocol):
    def __call__(self, table: FeatureTable) -> Array: ...


@dataclass(frozen=True)
class NumberColumn:
    column: str

    def __call__(self, table: FeatureTable) -> Array:
        return table.numbers(self.column)


_DATE_PARTS: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    "elapsed": lambda dates: (dates.to_numpy() - _EPOCH) / np.timedelta64(1, "D"),
    "year": lambda dates: dates.year,
    "month": lambda dates: dates.month,
    "day": lambda dates: dates.day,
    "weekday": lambda dates: dates.day_of_week,
    "day of year": lambda dates: dates.day_of_year,
    "hour": lambda dates: dates.hour + dates.minute / 60,
}


@dataclass(frozen=True)
class DatePart:
    column: str
    part: str

    def __call__(self, table: FeatureTable) -> Array:
        if self not in table.shared:
            dates = pd.DatetimeIndex(table.values(self.column))
            table.shared[self] = np.asarray(_DATE_PARTS[self.part](dates), float)
        return np.array(table.shared[self], float)


@dataclass(frozen=True)
class TextLength:
    column: str

    def __call__(self, table: FeatureTable) -> Array:
        return np.asarray(as_texts(table.values(self.column)).str.len(), float)


@dataclass(frozen=True)
class WordPresence:
    """Only models of release 0.1 have it."""

    column: str
    counter: Any
    place: int  # the word's index in the counter's vocabulary

    def __call__(self, table: FeatureTable) -> Array:
        if self.counter not in table.cache:
            texts = as_texts(table.values(self.column))
            table.cache[self.counter] = self.counter.transform(texts).tocsc()
        return np.asarray(table.cache[self.counter][:, self.place].toarray().ravel(), float)


@dataclass(frozen=True)
class Arithmetic:
    first: Number
    second: Number
    operation: np.ufunc

    def __call__(self, table: FeatureTable) -> Array:
        with np.errstate(all="ignore"):
            values = self.operation(self.first(table), self.second(table))
        return clip_extremes(np.where(np.isinf(values), np.nan, values))


@dataclass(frozen=True)
class ExactValue:
    """A number that is the same whether or not its file held it as float32."""

    number: Number

    def __call__(self, table: FeatureTable) -> Array:
        return round_fractions(self.number(table))


@dataclass(frozen=True)
class Digit:
    number: Number
    place: int  # 0 for the units, -1 for the tenths

    def __call__(self, table: FeatureTable) -> Array:
        with np.errstate(all="ignore"):
            values = np.abs(round_fractions(self.number(table)))
            last = 10.0 ** (np.floor(np.log10(values)) - 6)  # the place of float32's last digit
            values = np.where(values % 1 == 0, values, np.round(values / last) * last)
            return np.asarray(np.floor(values / 10.0**self.place + 1e-6) % 10)


@dataclass(frozen=True)
class CategoryColumn:
    """A column's values as they stand, to be counted as categories."""

    column: str

    def __call__(self, table: FeatureTable) -> Any:
        return table.values(self.column)


@dataclass(frozen=True, eq=False)
class Binned:
    number: Number
    edges: Array

    def __call__(self, table: FeatureTable) -> Array:
        return np.searchsorted(self.edges, self.number(table))  # missing values sort last


@dataclass(frozen=True, eq=False)
class Category:
    """Codes from 0, the commonest value first. Missing is a value. `size - 1` is any other."""

    read: Callable[[FeatureTable], Any]
    seen: pd.Index

    @classmethod
    def fitted(
        cls, read: Callable[[FeatureTable], Any], table: FeatureTable, *, keep_rare: bool = False
    ) -> "Category":
        """Among many values, one that only one row has counts as "any other" by default."""
        codes, values = _factorize(read(table))
        counts = np.bincount(codes, minlength=len(values))
        order = np.argsort(-counts, kind="stable")
        kept = order[counts[order] >= (2 if len(values) > _MANY_VALUES and not keep_rare else 1)]
        category = cls(read, values[kept])
        lookup = np.full(len(values), len(kept), np.int32)
        lookup[kept] = np.arange(len(kept))
        table.cache[category] = lookup[codes]
        return category

    @property
    def size(self) -> int:
        return len(self.seen) + 1

    def __call__(self, table: FeatureTable) -> Array:
        if self not in table.cache and isinstance(self.read, Cross) and len(table) > _FEW_ROWS:
            found = self.seen.get_indexer(self.read(table))
            table.cache[self] = np.where(found < 0, len(self.seen), found).astype(np.int32)
        if self not in table.cache:
            codes, values = self._distinct(table)
            known, other = self._codes, len(self.seen)
            lookup = np.array([known.get(value, other) for value in values], np.int32)
            table.cache[self] = lookup.take(codes)
        return np.asarray(table.cache[self])

    def __getstate__(self) -> dict[str, Any]:
        return {"read": self.read, "seen": self.seen}

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {value: code for code, value in enumerate(_as_keys(self.seen))}

    def _distinct(self, table: FeatureTable) -> tuple[Array, list[Any]]:
        """Those of a column serve every model."""
        if not isinstance(self.read, CategoryColumn):
            return _distinct_keys(self.read(table))
        if self.read not in table.shared:
            table.shared[self.read] = _distinct_keys(self.read(table))
        return cast(tuple[Array, list[Any]], table.shared[self.read])


@dataclass(frozen=True)
class Cross:
    first: Category
    second: Category

    @property
    def parts(self) -> tuple[Category, Category]:
        return self.first, self.second

    def __call__(self, table: FeatureTable) -> Array:
        return self.first(table).astype(np.int64) * self.second.size + self.second(table)


@dataclass(frozen=True, eq=False)
class CategoryStatistic:
    """A number for each category. Training rows get leak-free ones, from their table's cache."""

    category: Category
    table: Array

    def __call__(self, table: FeatureTable) -> Array:
        known = table.cache.get(self)
        return np.array(self.table[self.category(table)] if known is None else known, float)


def basic_features(
    table: FeatureTable, *, keep_rare: bool = False
) -> tuple[list[Number], list[Category]]:
    """The features that every model gets."""
    numbers: list[Number] = []
    categories = []
    for name in table.columns:
        kind = table.kind(name)
        if kind == "number":
            numbers.append(NumberColumn(name))
        elif kind == "date":
            numbers += [DatePart(name, part) for part in _DATE_PARTS]
        else:
            rare = keep_rare and kind == "category"  # nearly every text is rare
            categories.append(Category.fitted(CategoryColumn(name), table, keep_rare=rare))
    return numbers, [category for category in categories if category.size > 1]


def count_feature(category: Category, table: FeatureTable) -> CategoryStatistic:
    """How many other training rows share the category, on a log scale.

    A common value, or one of few, has the same count in training and in new rows, since a tree
    may use that count to tell it from the others.
    """
    codes = category(table)
    counts = np.bincount(codes, minlength=category.size)
    counts[-1] = 0
    feature = CategoryStatistic(category, np.log1p(counts))
    is_rare = (counts <= _COMMON_ROWS) & (len(category.seen) > _MANY_VALUES)
    others = np.maximum(counts - is_rare, 0)
    table.cache[feature] = np.log1p(others)[codes]
    return feature


def group_mean(number: Number, category: Category, table: FeatureTable) -> CategoryStatistic:
    """The number's mean in each category, with one row's worth of its overall mean."""
    values, codes = number(table), category(table)
    present = ~np.isnan(values)
    sums = np.bincount(codes[present], values[present], category.size) + values[present].mean()
    return CategoryStatistic(category, sums / (np.bincount(codes, present, category.size) + 1))


def target_means(
    categories: list[Category],
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    seed: int,
) -> Iterator[CategoryStatistic]:
    """Each category's smoothed mean target. A training row gets that of the other parts."""
    if not categories:
        return
    weights, count = targets.scaled_weights, 10
    parts = targets.parts(count, seed, stratify=problem.has_classes)
    served = parts if targets.times is None else targets.first_parts_served(parts)
    for target in commonest_classes(problem.one_hot(targets.target)).T:
        centred = weights * (target - targets.average(target))
        for category in categories:
            cells = parts * category.size + category(table)  # by part and category
            sums = np.bincount(cells, centred, count * category.size).reshape(count, -1)
            sizes = np.bincount(cells, weights, count * category.size).reshape(count, -1)
            sums[:, -1] = 0
            feature = CategoryStatistic(category, sums.sum(0) / (sizes.sum(0) + _SMOOTHING))
            if targets.times is None:
                means = (sums.sum(0) - sums) / (sizes.sum(0) - sizes + _SMOOTHING)
            else:  # only the earlier parts, without any gap before this one
                known = served * category.size + category(table)
                sums, sizes = (
                    np.bincount(known, each, (count + 1) * category.size).reshape(count + 1, -1)
                    for each in (centred, weights)
                )
                sums[:, -1] = 0
                means = sums.cumsum(0) / (sizes.cumsum(0) + _SMOOTHING)
            table.cache[feature] = means.ravel()[cells].astype(np.float32)
            yield feature


def code_for_unseen(
    category: Category, table: FeatureTable, targets: Targets, problem: ProblemType
) -> int | None:
    """The code that a new value is read as, where a model could take it for a missing one.

    A model may mark the missing values or mark all the others, so a code that it has hardly
    seen can land with either. It is read instead as the value whose mean target is most
    surely close to that of all the rows that have a value.
    """
    codes, missing = category(table), np.flatnonzero(category.seen.isna())
    counts = np.bincount(codes, minlength=category.size)
    rare = counts[-1] + np.count_nonzero(counts[:-1] == 1) * (len(category.seen) > _MANY_VALUES)
    if not len(missing) or rare >= np.sqrt(len(codes)):  # rare values then stand for new ones
        return None
    weights = targets.scaled_weights * (codes != missing[0])
    sizes = np.bincount(codes, weights, category.size)
    if not len(present := np.flatnonzero(sizes)):
        return None
    errors = np.zeros(len(present))
    for target in commonest_classes(problem.one_hot(targets.target)).T:
        centred = target - np.average(target, weights=weights)
        means = np.bincount(codes, weights * centred, category.size)[present] / sizes[present]
        errors += means**2 + np.average(centred**2, weights=weights) / sizes[present]
    return int(present[errors.argmin()])


def commonest_classes(one_hot: Array) -> Array:
    """The columns of the commonest classes, or the one column that there is."""
    if one_hot.ndim == 1:
        return one_hot[:, None]
    return one_hot[:, np.argsort(-one_hot.sum(0), kind="stable")[:_TARGET_CLASSES]]


def _factorize(values: Any) -> tuple[Array, pd.Index]:
    codes, distinct = pd.Series(values, copy=False).factorize(use_na_sentinel=False)
    is_numpy = isinstance(values, np.ndarray)
    return codes, distinct if is_numpy else pd.Index(np.asarray(distinct), dtype=object)


def _distinct_keys(values: Any) -> tuple[Array, list[Any]]:
    """Each row's index into the distinct values, and those values."""
    if len(values) == 1 and values.dtype.kind != "M":  # pandas takes long to find just one
        return np.zeros(1, np.intp), [None if pd.isna(value := values[0]) else value]
    codes, distinct = _factorize(values)
    return codes, _as_keys(distinct)


def _as_keys(values: pd.Index) -> list[Any]:
    """A missing value becomes None, since NaN equals nothing."""
    return [None if gap else v for v, gap in zip(values.tolist(), values.isna(), strict=True)]
