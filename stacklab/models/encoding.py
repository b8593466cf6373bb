"""Turning columns into the matrix that a family of models likes. Fitted on training rows only."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stacklab.models import discovery, features
from stacklab.models.catalogue import Family
from stacklab.models.columns import Columns
from stacklab.models.features import Category, Number
from stacklab.models.rows import Array, Problem, Rows
from stacklab.recipe import AutoFeature

# A category with more values than this is also given as its target means.
_WIDEST: dict[Family, int] = {"native": 250, "trees": 8, "scaled": 48}
_CELLS = 40_000_000  # splines and one-hot columns are thinned to keep a matrix near this size
_SAMPLE = 100_000  # rows that decide a column's centre, spread and knots


@dataclass(frozen=True)
class Encoding:
    family: Family
    auto: tuple[AutoFeature, ...] = ()
    knots: int = 8


class _Block(Protocol):
    @property
    def width(self) -> int: ...

    def __call__(self, columns: Columns) -> Array:
        """An array of `width` rows, each as long as the table."""


@dataclass(frozen=True)
class _Centred:
    """Centred, so that float32 keeps the small steps of a large number."""

    number: Number
    centre: float
    keep_gaps: bool
    width = 1

    def __call__(self, columns: Columns) -> Array:
        values = self.number(columns) - self.centre
        return (values if self.keep_gaps else np.nan_to_num(values, copy=False))[None]


@dataclass(frozen=True)
class _Scaled:
    number: Number
    mean: float
    spread: float
    limits: tuple[float, float]
    mark_gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.mark_gaps

    def __call__(self, columns: Columns) -> Array:
        values = (self.number(columns) - self.mean) / self.spread
        gaps = np.isnan(values)
        values[gaps] = 0
        np.clip(values, *self.limits, out=values)
        return np.array([values, gaps]) if self.mark_gaps else values[None]


@dataclass(frozen=True)
class _Ramps:
    """A linear spline: one ramp from -0.5 to 0.5 between each two knots."""

    number: Number
    knots: Array
    centre: float

    @property
    def width(self) -> int:
        return len(self.knots) - 1

    def __call__(self, columns: Columns) -> Array:
        values = np.nan_to_num(self.number(columns), nan=self.centre, copy=False)
        ramps = (values - self.knots[:-1, None]) / np.diff(self.knots)[:, None]
        return np.asarray(np.clip(ramps, 0, 1, out=ramps) - 0.5)


@dataclass(frozen=True)
class _OneHot:
    category: Category
    width: int

    def __call__(self, columns: Columns) -> Array:
        return np.asarray(self.category(columns) == np.arange(self.width)[:, None])


@dataclass(frozen=True)
class _Codes:
    category: Category
    width = 1

    def __call__(self, columns: Columns) -> Array:
        codes = self.category(columns)
        return np.where(codes < min(self.category.size - 1, _WIDEST["native"]), codes, np.nan)[None]


@dataclass(frozen=True)
class Encoder:
    blocks: list[_Block]
    by_rows: bool  # networks and solvers read rows; trees read columns

    @property
    def coded(self) -> list[int]:
        """The places of the columns that hold category codes. They come first."""
        return [place for place, block in enumerate(self.blocks) if isinstance(block, _Codes)]

    def __call__(self, columns: Columns) -> Array:
        width = max(sum(block.width for block in self.blocks), 1)
        matrix = np.zeros((len(columns), width), np.float32, order="C" if self.by_rows else "F")
        start = 0
        for block in self.blocks:
            matrix[:, start : start + block.width] = block(columns).T
            start += block.width
        return matrix


def fit_encoder(
    encoding: Encoding, columns: Columns, rows: Rows, problem: Problem, seed: int
) -> Encoder:
    """Encode these very `columns` for training: their memo holds the leak-free target means."""
    family, auto = encoding.family, encoding.auto
    numbers, categories = features.basic(columns)
    room = max(2, _CELLS // (len(rows) * max(len(numbers) + len(categories), 1)))
    widest = _WIDEST[family] if family == "native" else min(_WIDEST[family], 2 * room)
    wide = [c for c in categories if c.size - 1 > widest or ("target" in auto and c.size > 4)]
    derived: list[Number] = []
    if {"arithmetic", "crosses"} & set(auto) and len(numbers) + len(categories) > 1:
        found = discovery.survey([*numbers, *categories], columns, rows, problem, seed)
        derived += discovery.pairs(found) if "arithmetic" in auto else []
        wide += discovery.crosses(found, columns) if "crosses" in auto else []
    derived += features.target_means(wide, columns, rows, problem, seed)
    if "counts" in auto:
        derived += [features.count(c, columns) for c in dict.fromkeys([*categories, *wide])]

    blocks: list[_Block] = [
        _Codes(c)
        if family == "native"
        else _OneHot(c, 1 if c.size == 3 else min(c.size - 1, widest))
        for c in categories
        if c.size > 2 or c(columns).any()
    ]
    knots = min(encoding.knots, room) if "splines" in auto else 0
    for number in numbers:
        blocks += _number_blocks(number, columns, family, knots)
    for number in derived:
        blocks += _number_blocks(number, columns, family, min(knots, 4))
    return Encoder(blocks, by_rows=family == "scaled")


def _number_blocks(number: Number, columns: Columns, family: Family, knots: int) -> list[_Block]:
    values = number(columns)
    known = values[~np.isnan(values)]
    gaps = len(known) < len(values)
    if not len(known) or (known.min() == known.max() and not gaps):
        return []
    sample = np.sort(known[:: len(known) // _SAMPLE + 1])
    median = float(sample[len(sample) // 2])
    blocks: list[_Block]
    if family == "scaled":
        mean, spread = float(known.mean()), float(known.std()) or 1.0
        low, high = (known.min() - mean) / spread, (known.max() - mean) / spread
        # A trend may run on for a while past the training range, but one wild cell must not.
        limits = (max(2 * low - 1, -8.0), min(2 * high + 1, 8.0))
        blocks = [_Scaled(number, mean, spread, limits, gaps)]
    else:
        blocks = [_Centred(number, median, keep_gaps=family == "native")]
        if gaps and family == "trees":
            blocks = [*blocks, _OneHot(Category.fitted(_Gap(number), columns), 1)]
    if knots:
        at = np.unique(sample[np.linspace(0, len(sample) - 1, knots + 1).astype(int)])
        if len(at) > 2:
            blocks.append(_Ramps(number, at, median))
    return blocks


@dataclass(frozen=True)
class _Gap:
    number: Number

    def __call__(self, columns: Columns) -> Array:
        return np.asarray(np.isnan(self.number(columns)))
