"""The ways in which one feature becomes some columns of a matrix."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stacklab.models.catalogue import Family
from stacklab.models.columns import Columns, bounded
from stacklab.models.constraints import Source
from stacklab.models.features import Category, Number, Plain
from stacklab.models.rescaling import spread_of
from stacklab.models.rows import Array

MOST_CODES = 250
_SAMPLE = 100_000  # rows that decide a column's centre and knots
_TINY = 1e-5  # a column that spans less is stretched, since trees do not split steps below 1e-7


class Block(Protocol):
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
    unit: float = 1.0
    width = 1

    def __call__(self, columns: Columns) -> Array:
        values = self.number(columns) - self.centre
        if self.unit != 1:
            values = bounded(values / self.unit)
        return (values if self.keep_gaps else np.nan_to_num(values, copy=False))[None]


@dataclass(frozen=True)
class _Scaled:
    number: Number
    mean: float
    spread: float
    limits: tuple[float, float]
    mark_gaps: bool
    soft: bool  # bend the tails, so that an unusual row gets no wild prediction

    @property
    def width(self) -> int:
        return 1 + self.mark_gaps

    def __call__(self, columns: Columns) -> Array:
        values = (self.number(columns) - self.mean) / self.spread
        gaps = np.isnan(values)
        values[gaps] = 0
        np.clip(values, *self.limits, out=values)
        if self.soft:
            values /= np.sqrt(1 + values**2 / 9)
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
class OneHot:
    category: Category
    width: int

    def __call__(self, columns: Columns) -> Array:
        return np.asarray(self.category(columns) == np.arange(self.width)[:, None])


@dataclass(frozen=True)
class Codes:
    category: Category
    width = 1

    def __call__(self, columns: Columns) -> Array:
        codes = self.category(columns)
        return np.where(codes < min(self.category.size - 1, MOST_CODES), codes, np.nan)[None]


def number_blocks(
    number: Number, columns: Columns, family: Family, knots: int, *, soft: bool
) -> list[Block]:
    values = number(columns)
    known = values[~np.isnan(values)]
    gaps = len(known) < len(values)
    if not len(known) or (known.min() == known.max() and not gaps):
        return []
    sample = np.sort(known[:: len(known) // _SAMPLE + 1])
    median = float(sample[len(sample) // 2])
    unit = spread_of(known) if 0 < np.ptp(known) < _TINY else None
    blocks: list[Block]
    if family == "scaled":
        mean, spread = float(known.mean()), unit or float(known.std()) or 1.0
        low, high = (known.min() - mean) / spread, (known.max() - mean) / spread
        # A trend may run on for a while past the training range, but one wild cell must not.
        limits = (max(2 * low - 1, -8.0), min(2 * high + 1, 8.0))
        blocks = [_Scaled(number, mean, spread, limits, gaps, soft)]
    else:
        blocks = [_Centred(number, median, keep_gaps=family == "native", unit=unit or 1.0)]
        if gaps and family == "trees":
            blocks = [*blocks, OneHot(Category.fitted(_Gap(number), columns), 1)]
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


def sources_of(block: Block) -> list[Source]:
    """For each of a block's columns, the table's column that it was made from."""
    part: Any = block
    while not hasattr(part, "column"):
        part = getattr(part, "number", None) or getattr(part, "category", None) or part.read
    rising = isinstance(block, _Centred | _Scaled) and isinstance(block.number, Plain)
    return [Source(part.column, rising and place == 0) for place in range(block.width)]
