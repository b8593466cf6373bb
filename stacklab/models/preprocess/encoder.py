"""Turning columns into the matrix that suits a kind of model. Fitted on training rows only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
from scipy import sparse

from stacklab.core import fit_resources
from stacklab.core.feature_table import FeatureTable
from stacklab.core.fit_resources import thread_map
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.entry import FROM_RANKING, EncodingStyle
from stacklab.models.preprocess import automatic, features, text
from stacklab.models.preprocess.blocks import AllCodes, Block, Codes, OneHot, number_blocks
from stacklab.models.preprocess.embeddings import SentenceModel
from stacklab.models.preprocess.features import Category, Number
from stacklab.models.preprocess.ranking import rank_columns
from stacklab.recipe import AutoFeature

# A category with more values than a style takes also gets its target means.
_MAX_ONE_HOT = {"trees": 8, "scaled": 48}
_CODES = {"native": Codes, "raw": AllCodes}
ENCODING_PARAMS = ("knots", "focus")  # the parameters of a model that its encoding takes
MAX_CELLS = 40_000_000  # splines and one-hot columns are thinned to keep a matrix near this size
_MIN_GAIN, _DERIVED_GAIN = 0.0005, 0.03  # the second stands for a derived feature's
_WIDE_SCALE = 2.0  # of a text's n-grams, so that one penalty suits them and the other columns


@dataclass(frozen=True)
class Encoding:
    style: EncodingStyle
    auto: tuple[AutoFeature, ...] = ()
    knots: int | None = None  # by default, the more the fewer the columns are
    focus: float = 0.0  # columns are scaled by their gain in a small booster, to this power
    embeddings: SentenceModel | None = None

    @property
    def ranks_columns(self) -> bool:
        """Whether a small LightGBM model must first find the columns that matter."""
        return bool(self.focus or FROM_RANKING & set(self.auto))


@dataclass(frozen=True)
class Encoder:
    blocks: list[tuple[Block, float]]  # each with its scale
    by_rows: bool  # networks and solvers read rows; trees read columns
    unseen_codes: tuple[tuple[Category, int], ...] = ()  # what each reads a new value as
    wide: tuple[tuple[text.Vectorizer, float], ...] = ()  # with any, the matrix is sparse

    @property
    def categorical(self) -> list[int]:
        """The indexes of the columns that hold category codes. They come first."""
        return [index for index, (block, _) in enumerate(self.blocks) if isinstance(block, Codes)]

    def __call__(self, table: FeatureTable) -> Any:
        for category, code in self.unseen_codes:
            if category not in table.cache:  # the training rows' codes are already there
                codes = category(table)
                table.cache[category] = np.where(codes == category.size - 1, code, codes)
        starts = [0, *accumulate(block.width for block, _ in self.blocks)]
        shape = len(table), max(starts[-1], 1)
        matrix = np.zeros(shape, np.float32, order="C" if self.by_rows else "F")

        def fill(index: int) -> None:
            block, scale = self.blocks[index]
            values = block(table).T
            matrix[:, starts[index] : starts[index + 1]] = values if scale == 1 else values * scale

        if fit_resources.current().threads() > 1 and "text" not in table.kinds.values():
            thread_map(fill, range(len(self.blocks)))
        else:  # a text's blocks share one vectorisation, which each thread would repeat
            for index in range(len(self.blocks)):
                fill(index)
        if not self.wide:
            return matrix
        wide = (vectorizer(table) * np.float32(scale) for vectorizer, scale in self.wide)
        return sparse.hstack([sparse.csr_matrix(part) for part in (matrix, *wide)], "csr")


def fit_encoder(
    encoding: Encoding,
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    seed: int,
    extra_means: Sequence[Number] = (),
) -> Encoder:
    """Encode this very `table` for training: its cache holds the leak-free target means."""
    style, auto = encoding.style, encoding.auto
    numbers, categories = features.basic_features(table, keep_rare=style == "raw")
    components: list[Number] = []
    wide: list[text.Vectorizer] = []
    for name in text.text_columns(table):
        numbers.append(features.TextLength(name))
        arguments = (name, table, targets, problem, encoding.embeddings)
        if "ngrams" in auto:
            wide += text.wide_vectorizers(*arguments, encoding.focus)
        else:
            scores, own_components = text.reduced_features(*arguments)
            numbers += scores
            components += own_components
    count = len(numbers) + len(categories)
    max_width = max(2, MAX_CELLS // (len(targets) * max(count, 1)))  # of one feature's block
    limit = _CODES[style].limit if style in _CODES else min(_MAX_ONE_HOT[style], 2 * max_width)
    to_encode = [c for c in categories if c.size - 1 > limit or ("target" in auto and c.size > 4)]
    derived: list[Number] = [*extra_means]
    gains: dict[Number | Category, float] = {}
    least_columns = 1 if {"values", "digits"} & set(auto) else 2
    if encoding.ranks_columns and count >= least_columns:
        ranked = [*numbers, *components, *categories]
        ranking = rank_columns(ranked, table, targets, problem, seed)
        derived += automatic.derived_numbers(auto, ranking, table)
        made = automatic.derived_categories(auto, ranking, table)
        (categories if style == "raw" else to_encode).extend(made)
        gains = ranking.gains
    derived += features.target_means(to_encode, table, targets, problem, seed)
    if "counts" in auto:
        counted = dict.fromkeys([*categories, *to_encode])
        derived += [features.count_feature(category, table) for category in counted]

    def scale(feature: Number | Category) -> float:
        gain = gains.get(getattr(feature, "category", feature), _DERIVED_GAIN if gains else 1)
        return float(max(gain, _MIN_GAIN) ** encoding.focus)

    blocks: list[tuple[Block, float]] = []
    for category in categories:
        width = 1 if category.size == 3 else min(category.size - 1, limit)  # two values need one
        if category.size > 2 or category(table).any():
            block = _CODES[style](category) if style in _CODES else OneHot(category, width)
            blocks.append((block, scale(category)))
    default_knots = int(np.clip(min(400 // max(len(numbers), 1), len(targets) // 20), 4, 24))
    knots = default_knots if encoding.knots is None else encoding.knots
    knots = min(knots, max_width) if "splines" in auto else 0

    def blocks_of(own_knots: int, number: Number) -> list[tuple[Block, float]]:
        weak = encoding.focus and gains.get(number, 1) < 4 * _MIN_GAIN
        new = number_blocks(number, table, style, 0 if weak else own_knots, soft=knots > 0)
        return [(block, scale(number)) for block in new]

    for group, group_knots in ((numbers, knots), (derived, min(knots, 4)), (components, 0)):
        blocks += chain(*thread_map(partial(blocks_of, group_knots), group))
    codes = {c: features.code_for_unseen(c, table, targets, problem) for c in categories}
    unseen_codes = tuple((category, code) for category, code in codes.items() if code is not None)
    scaled_wide = tuple((vectorizer, _WIDE_SCALE) for vectorizer in wide)
    return Encoder(blocks, style == "scaled", unseen_codes, scaled_wide)
