"""The extra fits that keep a scored fold out of every step that learns from predictions.

Fold j's OOF predictions come from a model that trained on fold k. A later layer could read fold
k's targets out of them, and then score well on fold k. So the step that is scored on fold k trains
on nested predictions, which were made without it. In the first layer, one fit without folds j and
k serves both. More than five folds are joined into five blocks, so there are at most ten such fits.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import TypeVar

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Split, Targets
from stacklab.engine.folds import Folds, NestedSplit

S = TypeVar("S", bound=Split)

_MOST_BLOCKS = 5
_INNER_FOLDS = 3  # with only two folds no pair can be left out, so each is split again


def nest(folds: Folds, targets: Targets, *, model_combiner: bool) -> Folds:
    """The folds with the nested splits that the later layers, and a model as combiner, need."""
    depth = len(folds.layers)
    if not folds.repeats or (depth == 1 and not model_combiner):
        return folds
    scored = len(folds.combined)
    first: list[Split] = []  # the folds of the first layer
    later: list[Split] = []  # and of each later one
    pairs: list[NestedSplit] = []  # the nested splits of the first layer
    inner: list[NestedSplit] = []  # and of each later one
    for repeat in folds.repeats:
        blocks = _blocks(repeat, first_number=len({split.block for split in first}))
        for index, split in enumerate(repeat):
            block = blocks[index % len(blocks)]
            first.append(replace(split, block=block.block))
            later.append(_without_extra(replace(block, validation=split.validation), scored))
        within = [list(_within(block, blocks, targets, scored)) for block in blocks]
        if not all(within):
            return folds
        all_within = [split for splits in within for split in splits]
        pairs += _pairs(blocks) if len(blocks) > 2 else all_within
        inner += [_without_extra(split, scored) for split in all_within]

    scoring_splits = later[: len(folds.repeats[0])]
    nested = [pairs, *[inner] * (depth - 1)]
    scored_blocks = {split.block for split in scoring_splits} if model_combiner else set()
    nested[-1] = [split for split in nested[-1] if split.serves[0] in scored_blocks]
    return replace(
        folds,
        layers=[first, *[later] * (depth - 1)],
        scoring_splits=scoring_splits if model_combiner else folds.scoring_splits,
        nested=nested,
    )


def _blocks(splits: list[Split], first_number: int) -> list[Split]:
    count = min(len(splits), _MOST_BLOCKS)
    return [
        Split(
            reduce(_common, (split.train for split in splits[index::count])),
            np.concatenate([split.validation for split in splits[index::count]]),
            block=first_number + index,
        )
        for index in range(count)
    ]


def _pairs(blocks: list[Split]) -> Iterator[NestedSplit]:
    """A fit without two blocks predicts each of them for the other."""
    for one, other in combinations(blocks, 2):
        sizes = [len(one.validation), len(other.validation)]
        serves = np.repeat(np.array([other.block, one.block]), sizes)
        validation = np.concatenate([one.validation, other.validation])
        yield NestedSplit(_common(one.train, other.train), validation, serves=serves)


def _within(
    block: Split, blocks: list[Split], targets: Targets, scored: int
) -> Iterator[NestedSplit]:
    """Cross-validation within the rows that train a block's models."""
    if len(blocks) > 2:
        validations = [other.validation for other in blocks if other is not block]
    else:
        rows = block.train[block.train < scored]
        inner = targets[rows].splits(_INNER_FOLDS, 0, stratify=targets.target.dtype.kind == "i")
        validations = [rows[split.validation] for split in inner]
    for validation in validations:
        train = block.train[~np.isin(block.train, validation)]
        serves = np.full(len(validation), block.block)
        yield NestedSplit(train, validation, block.block, serves=serves)


def _without_extra(split: S, scored: int) -> S:
    """No model predicts the extra rows, so a later step cannot train on them."""
    return replace(split, train=split.train[split.train < scored])


def _common(some: Array, others: Array) -> Array:
    return np.asarray(some[np.isin(some, others)])
