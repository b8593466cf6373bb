"""LightGBM's trees on many rows at once.

LightGBM takes one row through one tree at a time, and most of that time goes on branches that the
processor guesses wrong. Here a set of rows is a string of bits, so a split is a few bitwise
operations on 64 rows at a time. The leaves' values are added in LightGBM's own order.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from stacklab.core import Array
from stacklab.models.learners.arrays import rounded_down

_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8  # in `decision_type`
_ZERO = np.float32(1e-35)  # LightGBM reads anything this small as 0
_MAX_LEAVES = 256  # a leaf's number is one byte
_TREES_AT_ONCE = 32
_MOST_ROWS, _MOST_BITS = 16_384, 400_000_000  # at a time; a bit for each row and distinct split

_FIELD = re.compile(r"^(\w+)=?(.*)", re.MULTILINE)
_Fields = dict[str, str]  # of the header or of one tree, in LightGBM's text format

# By the start of the header's `objective`. A model with any other is left to LightGBM.
_OUTPUTS: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], np.asarray),
    **dict.fromkeys(["poisson", "tweedie", "gamma"], np.exp),
    "binary sigmoid:1": expit,
    "multiclass": partial(softmax, axis=1),
}


@dataclass(frozen=True)
class _NumberSplits:
    """The distinct splits on one column of numbers."""

    column: int
    thresholds: Array
    missing_goes_right: Array

    def goes_right(self, values: Array) -> Array:
        values = np.where(np.abs(values) <= _ZERO, 0, values)
        bits = np.packbits(values > self.thresholds[:, None], axis=1)
        bits[self.missing_goes_right] |= np.packbits(np.isnan(values))
        return bits


@dataclass(frozen=True)
class _CategorySplits:
    """The distinct splits on one column of codes. A missing code goes right."""

    column: int
    goes_left: Array  # by split and code

    def goes_right(self, codes: Array) -> Array:
        bits = np.full((len(self.goes_left), len(codes) // 8), 255, np.uint8)
        for code in np.flatnonzero(self.goes_left.any(axis=0)):
            bits[self.goes_left[:, code]] &= np.packbits(codes != code)
        return bits


@dataclass(frozen=True)
class BitwiseTrees:
    """In LightGBM, a tree's split number i takes some rows out of a leaf, to make leaf i + 1."""

    columns: list[_NumberSplits | _CategorySplits]
    splits: Array  # by tree and step: an index into the columns' splits, from 1; 0 moves no row
    split_leaves: Array  # by tree and step: the leaf that is split
    leaf_values: list[Array]
    outputs: int
    output: Callable[[Array], Array]

    @classmethod
    def parse(cls, text: str, *, raw: bool) -> "BitwiseTrees | None":
        """None for a model that only LightGBM itself can evaluate."""
        header, *trees = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
        objective = header.get("objective", "").partition(" num_class")[0]
        if objective not in _OUTPUTS or "average_output" in header or not trees:
            return None
        sizes = np.array([int(tree["num_leaves"]) - 1 for tree in trees])
        kinds = _joined(trees, "decision_type", int)
        is_linear = any(tree.get("is_linear") == "1" for tree in trees)
        if is_linear or (kinds & _ZERO_IS_MISSING).any() or not 0 < sizes.max() < _MAX_LEAVES:
            return None
        columns, indexes = _distinct_splits(trees, kinds)
        is_step = np.arange(sizes.max()) < sizes[:, None]
        splits, left_children = np.zeros(is_step.shape, np.int32), np.full(is_step.shape, -1)
        splits[is_step], left_children[is_step] = indexes, _joined(trees, "left_child", int)
        values = np.split(_joined(trees, "leaf_value", float), np.cumsum(sizes + 1)[:-1])
        output = np.asarray if raw else _OUTPUTS[objective]
        outputs = int(header["num_tree_per_iteration"])
        return cls(columns, splits, _leftmost_leaves(left_children), values, outputs, output)

    def __call__(self, matrix: Array) -> Array:
        """Of a float32 matrix."""
        size = np.clip(_MOST_BITS // self.splits.max(), 64, _MOST_ROWS)
        chunks = np.array_split(matrix, len(matrix) // size + 1)
        return np.concatenate([self._predict(chunk) for chunk in chunks])

    def _predict(self, matrix: Array) -> Array:
        rows = len(matrix)
        padded = np.zeros((matrix.shape[1], rows + -rows % 64), np.float32)
        padded[:, :rows] = matrix.T
        no_rows = np.zeros((1, padded.shape[1] // 8), np.uint8)
        by_column = [splits.goes_right(padded[splits.column]) for splits in self.columns]
        goes_right = np.concatenate([no_rows, *by_column]).view(np.uint64)
        scores = np.zeros((self.outputs, padded.shape[1]))
        for tree, leaves in enumerate(self._leaves(goes_right)):
            scores[tree % self.outputs] += self.leaf_values[tree].take(leaves, mode="clip")
        return self.output(scores[0, :rows] if self.outputs == 1 else scores[:, :rows].T.copy())

    def _leaves(self, goes_right: Array) -> Iterator[Array]:
        """For each tree, the leaf of each row."""
        for start in range(0, len(self.splits), _TREES_AT_ONCE):
            splits = self.splits[start : start + _TREES_AT_ONCE]
            split_leaves = self.split_leaves[start : start + _TREES_AT_ONCE]
            trees, steps = np.arange(len(splits)), np.count_nonzero(splits.any(axis=0))
            in_leaf = np.empty((steps + 1, len(trees), goes_right.shape[1]), np.uint64)
            in_leaf[0] = ~np.uint64(0)
            for step in range(steps):
                reached = in_leaf[split_leaves[:, step], trees]
                np.bitwise_and(reached, goes_right[splits[:, step]], out=in_leaf[step + 1])
                reached ^= in_leaf[step + 1]
                in_leaf[split_leaves[:, step], trees] = reached
            yield from _leaf_numbers(in_leaf)


def _leaf_numbers(in_leaf: Array) -> Array:
    """By tree and row, from the rows in each leaf. Found bit by bit, from the highest."""
    numbers = np.zeros((in_leaf.shape[1], in_leaf.shape[2] * 64), np.uint8)
    for bit in reversed(range((len(in_leaf) - 1).bit_length())):
        in_leaf, with_bit = in_leaf[: 2**bit], in_leaf[2**bit :]
        numbers += numbers
        numbers += np.unpackbits(np.bitwise_or.reduce(with_bit).view(np.uint8), axis=1)
        in_leaf[: len(with_bit)] |= with_bit
    return numbers


def _fields(text: str) -> _Fields:
    return dict(_FIELD.findall(text))


def _joined(trees: list[_Fields], field: str, dtype: type) -> Array:
    return np.fromstring(" ".join(tree[field] for tree in trees).strip(), dtype, sep=" ")


def _leftmost_leaves(left_children: Array) -> Array:
    """A leaf that is split keeps its number on the left. A child below 0 is the leaf ~child."""
    while (is_split := left_children >= 0).any():
        below = np.take_along_axis(left_children, np.maximum(left_children, 0), axis=1)
        left_children = np.where(is_split, below, left_children)
    return np.asarray(~left_children, np.uint8)


def _distinct_splits(
    trees: list[_Fields], kinds: Array
) -> tuple[list[_NumberSplits | _CategorySplits], Array]:
    """The splits by column, and for each split of each tree its index among them, from 1."""
    features, thresholds = _joined(trees, "split_feature", int), _joined(trees, "threshold", float)
    is_categorical = kinds & _CATEGORICAL > 0
    left_codes = _left_codes(trees)
    # Where training had no missing value, one is read as 0.
    missing_goes_right = np.where(
        kinds & _NAN_IS_MISSING, kinds & _DEFAULT_LEFT == 0, thresholds < 0
    )
    columns: list[_NumberSplits | _CategorySplits] = []
    indexes, count = np.zeros(len(features), np.int32), 1
    for column in np.unique(features).tolist():
        on_column = features == column
        if is_categorical[on_column].any():
            codes = left_codes[on_column[is_categorical]]
            distinct, index = np.unique(codes, axis=0, return_inverse=True)
            goes_left = np.unpackbits(distinct.view(np.uint8), axis=1, bitorder="little")
            columns.append(_CategorySplits(column, goes_left.astype(bool)))
        else:
            pairs = thresholds[on_column].astype(complex)  # which NumPy sorts faster than rows
            pairs.imag = missing_goes_right[on_column]
            distinct, index = np.unique(pairs, return_inverse=True)
            columns.append(_NumberSplits(column, rounded_down(distinct.real), distinct.imag > 0))
        indexes[on_column] = count + index.ravel()
        count += len(distinct)
    return columns, indexes


def _left_codes(trees: list[_Fields]) -> Array:
    """For each categorical split in turn, a bit for each code that goes left."""
    trees = [tree for tree in trees if tree["num_cat"] != "0"]
    if not trees:
        return np.zeros((0, 1), "<u4")
    lengths = np.diff(_joined(trees, "cat_boundaries", int))
    lengths = lengths[lengths > 0]  # each tree counts from 0 again
    words = np.zeros((len(lengths), lengths.max()), "<u4")
    words[np.arange(lengths.max()) < lengths[:, None]] = _joined(trees, "cat_threshold", np.uint32)
    return words
