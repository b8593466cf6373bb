"""The ways in which one feature becomes some columns of a matrix."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, clip_extremes
from stacklab.models.entry import EncodingStyle
from stacklab.models.parameters.constraints import ColumnSource
from stacklab.models.preprocess.features import Category, Number, NumberColumn
from stacklab.models.preprocess.target_scale import spread_of

_SAMPLE_ROWS = 100_000  # rows that decide a column's centre and knots
_TINY = 1e-5  # a column that spans less is stretched, since trees do not split steps below 1e-7


class Block(Protocol):
    @property
    def width(self) -> int: ...

    def __call__(self, table: FeatureTable) -> Array:
        """An array of `width` rows, each as long as the table."""


@dataclass(frozen=True)
class Centred:
    """Centred, so that float32 keeps the small steps of a large number."""

    number: Number
    centre: float
    keep_gaps: bool  # missing values stay NaN, and are not read as the centre
    unit: float = 1.0
    width = 1

    def __call__(self, table: FeatureTable) -> Array:
        values = self.number(table) - self.centre
        if self.unit != 1:
            values = clip_extremes(values / self.unit)
        if not self.keep_gaps:
            values[np.isnan(values)] = 0
        return values[None]


@dataclass(frozen=True)
class Standardised:
    number: Number
    mean: float
    spread: float
    limits: tuple[float, float]
    mark_gaps: bool  # a second column says which values are missing
    soft: bool  # squash the tails, so that an outlier gets no extreme prediction

    @property
    def width(self) -> int:
        return 1 + self.mark_gaps

    def __call__(self, table: FeatureTable) -> Array:
        values = (self.number(table) - self.mean) / self.spread
        missing = np.isnan(values)
        values[missing] = 0
        values.clip(*self.limits, out=values)
        if self.soft:
            values /= np.sqrt(1 + values**2 / 9)
        return np.array([values, missing]) if self.mark_gaps else values[None]


@dataclass(frozen=True)
class LinearSpline:
    """A linear spline: one ramp from -0.5 to 0.5 between each two knots."""

    number: Number
    knots: Array
    centre: float

    @property
    def width(self) -> int:
        return len(self.knots) - 1

    def __call__(self, table: FeatureTable) -> Array:
        values, starts = self.number(table), self.knots[:-1, None]
        values[np.isnan(values)] = self.centre
        ramps: Array = values - starts
        ramps /= self.knots[1:, None] - starts
        ramps.clip(0.0, 1.0, out=ramps)
        ramps -= 0.5
        return ramps


@dataclass(frozen=True)
class OneHot:
    category: Category
    width: int

    def __call__(self, table: FeatureTable) -> Array:
        return np.asarray(self.category(table) == np.arange(self.width)[:, None])


@dataclass(frozen=True)
class Codes:
    category: Category
    limit = 250  # rarer values are read as missing
    width = 1

    def __call__(self, table: FeatureTable) -> Array:
        codes = self.category(table)
        return np.where(codes < min(self.category.size - 1, self.limit), codes, np.nan)[None]


class AllCodes(Codes):
    limit = 2**24  # float32 holds every code below it


def number_blocks(
    number: Number, table: FeatureTable, style: EncodingStyle, knots: int, *, soft: bool
) -> list[Block]:
    values = number(table)
    present = values[~np.isnan(values)]
    has_missing = len(present) < len(values)
    if not len(present) or (present.min() == present.max() and not has_missing):
        return []
    sample = np.sort(present[:: len(present) // _SAMPLE_ROWS + 1])
    median = float(sample[len(sample) // 2])
    unit = spread_of(present) if 0 < np.ptp(present) < _TINY else None
    blocks: list[Block]
    if style == "scaled":
        mean, spread = float(present.mean()), unit or float(present.std()) or 1.0
        low, high = (present.min() - mean) / spread, (present.max() - mean) / spread
        # A trend may run on for a while past the training range, but one outlier must not.
        limits = (max(2 * low - 1, -8.0), min(2 * high + 1, 8.0))
        blocks = [Standardised(number, mean, spread, limits, has_missing, soft)]
    else:
        blocks = [Centred(number, median, keep_gaps=style != "trees", unit=unit or 1.0)]
        if has_missing and style == "trees":
            blocks.append(OneHot(Category.fitted(IsMissing(number), table), 1))
    if knots:
        positions = np.unique(sample[np.linspace(0, len(sample) - 1, knots + 1).astype(int)])
        if len(positions) > 2:
            blocks.append(LinearSpline(number, positions, median))
    return blocks


@dataclass(frozen=True)
class IsMissing:
    number: Number

    def __call__(self, table: FeatureTable) -> Array:
        return np.asarray(np.isnan(self.number(table)))


def sources_of(block: Block) -> list[ColumnSource]:
    """For each of a block's columns, the table's column that it was made from."""
    part: Any = block
    while not hasattr(part, "column"):
        part = getattr(part, "number", None) or getattr(part, "category", None) or part.read
    monotone = isinstance(block, Centred | Standardised) and isinstance(block.number, NumberColumn)
    return [ColumnSource(part.column, monotone and index == 0) for index in range(block.width)]
