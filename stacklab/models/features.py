"""Features: each reads some columns and gives one number, or one code, for every row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from stacklab.models.columns import Columns, bounded
from stacklab.models.rows import Array, Problem, Rows

_EPOCH = np.datetime64(0, "s")  # in nanoseconds, dates would end in 2262
_WORDS = 40
_TARGET_CLASSES = 6  # a category is encoded by the rates of at most this many classes
_SMOOTHING = 8.0  # rows' worth of the overall mean in each category's mean


class Number(Protocol):
    def __call__(self, columns: Columns) -> Array: ...


@dataclass(frozen=True)
class Plain:
    column: str

    def __call__(self, columns: Columns) -> Array:
        return columns.numbers(self.column)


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

    def __call__(self, columns: Columns) -> Array:
        dates = pd.DatetimeIndex(columns.values(self.column))
        return np.asarray(_DATE_PARTS[self.part](dates), float)


@dataclass(frozen=True)
class Length:
    column: str

    def __call__(self, columns: Columns) -> Array:
        return np.asarray(_texts(columns, self.column).str.len(), float)


@dataclass(frozen=True)
class Word:
    column: str
    counter: Any
    place: int

    def __call__(self, columns: Columns) -> Array:
        if self.counter not in columns.memo:
            texts = _texts(columns, self.column)
            columns.memo[self.counter] = self.counter.transform(texts).tocsc()
        return np.asarray(columns.memo[self.counter][:, self.place].toarray().ravel(), float)


@dataclass(frozen=True)
class Pair:
    first: Number
    second: Number
    operation: np.ufunc

    def __call__(self, columns: Columns) -> Array:
        with np.errstate(all="ignore"):
            values = self.operation(self.first(columns), self.second(columns))
        return bounded(np.where(np.isinf(values), np.nan, values))


@dataclass(frozen=True)
class Label:
    """A column's values as they stand, to be counted as categories."""

    column: str

    def __call__(self, columns: Columns) -> Any:
        return columns.values(self.column)


@dataclass(frozen=True, eq=False)
class Binned:
    number: Number
    edges: Array

    def __call__(self, columns: Columns) -> Array:
        return np.searchsorted(self.edges, self.number(columns))  # gaps sort last


@dataclass(frozen=True, eq=False)
class Category:
    """Codes from 0, the commonest value first. A gap is a value; `size - 1` is any other."""

    read: Callable[[Columns], Any]
    seen: pd.Index

    @classmethod
    def fitted(cls, read: Callable[[Columns], Any], columns: Columns) -> "Category":
        codes, values = _distinct(read(columns))
        counts = np.bincount(codes, minlength=len(values))
        order = np.argsort(-counts, kind="stable")
        kept = order[counts[order] >= (2 if len(values) > 50 else 1)]
        category = cls(read, values[kept])
        lookup = np.full(len(values), len(kept), np.int32)
        lookup[kept] = np.arange(len(kept))
        columns.memo[category] = lookup[codes]
        return category

    @property
    def size(self) -> int:
        return len(self.seen) + 1

    def __call__(self, columns: Columns) -> Array:
        if self not in columns.memo:
            codes, values = _distinct(self.read(columns))
            lookup = (self.seen.get_indexer(values) % self.size).astype(np.int32)
            columns.memo[self] = lookup[codes]
        return np.asarray(columns.memo[self])


@dataclass(frozen=True)
class Cross:
    first: Category
    second: Category

    def __call__(self, columns: Columns) -> Array:
        return self.first(columns).astype(np.int64) * self.second.size + self.second(columns)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A number for each category. The training rows' own values wait in their memo."""

    category: Category
    table: Array

    def __call__(self, columns: Columns) -> Array:
        known = columns.memo.get(self)
        return np.array(self.table[self.category(columns)] if known is None else known, float)


def basic(columns: Columns) -> tuple[list[Number], list[Category]]:
    """The features that every model gets."""
    numbers: list[Number] = []
    categories = []
    for name in columns.whole:
        kind = columns.kind(name)
        if kind == "number":
            numbers.append(Plain(name))
        elif kind == "date":
            numbers += [DatePart(name, part) for part in _DATE_PARTS]
        else:
            categories.append(Category.fitted(Label(name), columns))
            if kind == "text" and len(pd.unique(columns.values(name))) > 30:
                numbers += [Length(name), *_words(name, columns)]
    return numbers, [category for category in categories if category.size > 1]


def count(category: Category, columns: Columns) -> Lookup:
    """How many other training rows share the category, on a log scale."""
    codes = category(columns)
    counts = np.bincount(codes, minlength=category.size)
    counts[-1] = 0
    feature = Lookup(category, np.log1p(counts))
    columns.memo[feature] = np.log1p(np.maximum(counts[codes] - 1, 0)).astype(np.float32)
    return feature


def target_means(
    categories: list[Category], columns: Columns, rows: Rows, problem: Problem, seed: int
) -> Iterator[Lookup]:
    """Each category's smoothed mean target. A training row gets that of the other parts."""
    if not categories:
        return
    mass, count = rows.mass, 10
    parts = rows.parts(count, seed, stratify=problem.task != "regression")
    for target in leading(problem.ideal(rows.target)).T:
        centred = mass * (target - np.average(target, weights=mass))
        for category in categories:
            cells = parts * category.size + category(columns)
            sums, sizes = (
                np.bincount(cells, of, count * category.size).reshape(count, -1)
                for of in (centred, mass)
            )
            sums[:, -1] = 0
            feature = Lookup(category, sums.sum(0) / (sizes.sum(0) + _SMOOTHING))
            if rows.times is None:
                means = (sums.sum(0) - sums) / (sizes.sum(0) - sizes + _SMOOTHING)
            else:
                means = (sums.cumsum(0) - sums) / (sizes.cumsum(0) - sizes + _SMOOTHING)
            columns.memo[feature] = means.ravel()[cells].astype(np.float32)
            yield feature


def stand_in(category: Category, columns: Columns, rows: Rows, problem: Problem) -> int | None:
    """The code that a new value is read as, where a model could take it for a missing one.

    A model may tell missing values from the others by either side, so a code that it has hardly
    seen can fall on both. The stand-in is the value whose rows are surest to be typical of all
    the rows that have a value.
    """
    codes, missing = category(columns), np.flatnonzero(category.seen.isna())
    rare = np.count_nonzero(codes == category.size - 1)
    if not len(missing) or rare >= np.sqrt(len(codes)):  # rare values then stand for new ones
        return None
    mass = rows.mass * (codes != missing[0])
    sizes = np.bincount(codes, mass, category.size)
    if not len(named := np.flatnonzero(sizes)):
        return None
    errors = np.zeros(len(named))
    for target in leading(problem.ideal(rows.target)).T:
        centred = target - np.average(target, weights=mass)
        means = np.bincount(codes, mass * centred, category.size)[named] / sizes[named]
        errors += means**2 + np.average(centred**2, weights=mass) / sizes[named]
    return int(named[errors.argmin()])


def leading(ideal: Array) -> Array:
    """The columns of the commonest classes, or the one column that there is."""
    if ideal.ndim == 1:
        return ideal[:, None]
    return ideal[:, np.argsort(-ideal.sum(0), kind="stable")[:_TARGET_CLASSES]]


def _distinct(values: Any) -> tuple[Array, pd.Index]:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    plain = isinstance(distinct, np.ndarray)
    return codes, pd.Index(distinct) if plain else pd.Index(np.asarray(distinct), dtype=object)


def _texts(columns: Columns, name: str) -> pd.Series:
    return pd.Series(columns.values(name), dtype="str").fillna("")


def _words(name: str, columns: Columns) -> list[Word]:
    from sklearn.feature_extraction.text import CountVectorizer

    texts = _texts(columns, name)
    # Runs of letters or of digits, and single characters of the scripts that have no spaces.
    pattern = r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+|\d+"
    counter = CountVectorizer(token_pattern=pattern, binary=True, min_df=5, max_features=_WORDS)
    try:
        counter.fit(texts[:: len(texts) // 50_000 + 1])
    except ValueError:  # no word comes five times
        return []
    return [Word(name, counter, place) for place in range(len(counter.vocabulary_))]
