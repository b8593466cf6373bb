"""Turning columns into the matrix that a family of models likes. Fitted on training rows only."""

from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.catalogue import Family
from stacklab.models.preprocess import features, interactions
from stacklab.models.preprocess.blocks import MOST_CODES, Block, Codes, OneHot, number_blocks
from stacklab.models.preprocess.features import Category, Number
from stacklab.recipe import AutoFeature

# A category with more values than this is also given as its target means.
_WIDEST: dict[Family, int] = {"native": MOST_CODES, "trees": 8, "scaled": 48}
SHAPING = ("knots", "focus")  # the parameters of a model that its encoding takes
_CELLS = 40_000_000  # splines and one-hot columns are thinned to keep a matrix near this size
_LEAST_GAIN, _DERIVED_GAIN = 0.0005, 0.03


@dataclass(frozen=True)
class Encoding:
    family: Family
    auto: tuple[AutoFeature, ...] = ()
    knots: int | None = None  # by default, the more the fewer the columns are
    focus: float = 0.0  # columns are scaled by their gain in a small booster, to this power


@dataclass(frozen=True)
class Encoder:
    blocks: list[tuple[Block, float]]  # each with its scale
    by_rows: bool  # networks and solvers read rows; trees read columns
    stand_ins: tuple[tuple[Category, int], ...] = ()  # the code that each reads a new value as

    @property
    def coded(self) -> list[int]:
        """The places of the columns that hold category codes. They come first."""
        return [index for index, (block, _) in enumerate(self.blocks) if isinstance(block, Codes)]

    def __call__(self, table: FeatureTable) -> Array:
        for category, code in self.stand_ins:
            if category not in table.memo:  # the training rows' own codes wait there
                codes = category(table)
                table.memo[category] = np.where(codes == category.size - 1, code, codes)
        width = max(sum(block.width for block, _ in self.blocks), 1)
        matrix = np.zeros((len(table), width), np.float32, order="C" if self.by_rows else "F")
        start = 0
        for block, scale in self.blocks:
            values = block(table).T
            matrix[:, start : start + block.width] = values if scale == 1 else values * scale
            start += block.width
        return matrix


def fit_encoder(
    encoding: Encoding, table: FeatureTable, targets: Targets, problem: ProblemType, seed: int
) -> Encoder:
    """Encode these very `columns` for training: their memo holds the leak-free target means."""
    family, auto = encoding.family, encoding.auto
    numbers, categories = features.basic_features(table)
    room = max(2, _CELLS // (len(targets) * max(len(numbers) + len(categories), 1)))
    widest = _WIDEST[family] if family == "native" else min(_WIDEST[family], 2 * room)
    wide = [c for c in categories if c.size - 1 > widest or ("target" in auto and c.size > 4)]
    derived: list[Number] = []
    gains: dict[Number | Category, float] = {}
    surveyed = encoding.focus or {"arithmetic", "crosses"} & set(auto)
    if surveyed and len(numbers) + len(categories) > 1:
        found = interactions.rank_columns([*numbers, *categories], table, targets, problem, seed)
        derived += interactions.pairs(found) if "arithmetic" in auto else []
        wide += interactions.crosses(found, table) if "crosses" in auto else []
        gains = found.gains
    derived += features.target_means(wide, table, targets, problem, seed)
    if "counts" in auto:
        derived += [features.count(c, table) for c in dict.fromkeys([*categories, *wide])]

    def scale(feature: Number | Category) -> float:
        gain = gains.get(getattr(feature, "category", feature), _DERIVED_GAIN if gains else 1)
        return float(max(gain, _LEAST_GAIN) ** encoding.focus)

    blocks: list[tuple[Block, float]] = []
    for category in categories:
        width = 1 if category.size == 3 else min(category.size - 1, widest)
        if category.size > 2 or category(table).any():
            block = Codes(category) if family == "native" else OneHot(category, width)
            blocks.append((block, scale(category)))
    usual = int(np.clip(min(400 // max(len(numbers), 1), len(targets) // 20), 4, 24))
    knots = usual if encoding.knots is None else encoding.knots
    knots = min(knots, room) if "splines" in auto else 0
    for some, count in ((numbers, knots), (derived, min(knots, 4))):
        for number in some:
            weak = encoding.focus and gains.get(number, 1) < 4 * _LEAST_GAIN
            own = number_blocks(number, table, family, 0 if weak else count, soft=knots > 0)
            blocks += [(block, scale(number)) for block in own]
    codes = {c: features.stand_in(c, table, targets, problem) for c in categories}
    stand_ins = tuple((category, code) for category, code in codes.items() if code is not None)
    return Encoder(blocks, by_rows=family == "scaled", stand_ins=stand_ins)
