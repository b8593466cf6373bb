"""scikit-learn's networks, linear models, trees and word counters as plain arrays.

Each does the arithmetic of the original in the same order, so it predicts the same numbers, under
any release of scikit-learn. Predictor files hold these forms.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse, special

from stacklab.core import Array
from stacklab.core.targets import ProblemType

_NETWORK_ROWS = 1024  # predicted at a time, so that the activations stay in the CPU's cache
_FOREST_PATHS = 50_000  # likewise: rows times trees
_LEVELS = 3  # that paths descend before those that reached a leaf are set aside

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda values: values,
    "relu": lambda values: np.maximum(values, 0, out=values),
    "tanh": np.tanh,
    "exp": np.exp,
    "logistic": special.expit,
    "softmax": ProblemType("multiclass").unlink,
}


@dataclass(frozen=True)
class Network:
    """Dense layers. A linear model has just one."""

    weights: list[Array]
    biases: list[Array]
    activations: list[str]

    @classmethod
    def of_mlp(cls, mlp: Any) -> "Network":
        hidden = [mlp.activation] * (len(mlp.coefs_) - 1)
        return cls(list(mlp.coefs_), list(mlp.intercepts_), [*hidden, mlp.out_activation_])

    @classmethod
    def of_linear(cls, linear: Any) -> "Network":
        weights, activation = np.atleast_2d(linear.coef_).T, "identity"
        if hasattr(linear, "predict_proba"):
            activation = "logistic" if weights.shape[1] == 1 else "softmax"
        return cls([weights], [np.atleast_1d(linear.intercept_)], [activation])

    def __call__(self, matrix: Array) -> Array:
        starts = range(0, max(matrix.shape[0], 1), _NETWORK_ROWS)
        output = np.concatenate([self._forward(matrix[i : i + _NETWORK_ROWS]) for i in starts])
        return np.hstack([1 - output, output]) if self.activations[-1] == "logistic" else output

    def _forward(self, matrix: Array) -> Array:
        values = matrix.astype(float)
        for weights, bias, name in zip(self._float64, self.biases, self.activations, strict=True):
            values = values @ weights
            values += bias
            values = _ACTIVATIONS[name](values)
        return values

    @cached_property
    def _float64(self) -> list[Array]:
        return [weights.astype(float) for weights in self.weights]


@dataclass(frozen=True)
class MeanNetwork:
    networks: list[Network]

    def __call__(self, matrix: Array) -> Array:
        return np.asarray(sum(network(matrix) for network in self.networks) / len(self.networks))


@dataclass(frozen=True)
class Forest:
    """The mean of some trees. Their nodes are numbered together: the splits, then the leaves."""

    roots: Array
    columns: Array  # by split
    thresholds: Array  # by split; a row with a greater value takes the second child
    children: Array  # by split, two nodes
    values: Array  # by leaf: a value, or a probability for each class

    def __post_init__(self) -> None:
        if (self.children <= np.arange(len(self.children))[:, None]).any():
            raise ValueError("a tree leads back to an earlier split")

    @classmethod
    def of(cls, estimator: Any) -> "Forest":
        """Of a forest, or of a single tree."""
        trees = [each.tree_ for each in getattr(estimator, "estimators_", [estimator])]
        sizes = [tree.node_count for tree in trees]
        starts = np.cumsum(sizes) - sizes

        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        children = np.column_stack([joined("children_left"), joined("children_right")])
        is_leaf = children[:, 0] < 0
        children += np.repeat(starts, sizes)[:, None]
        numbers = np.argsort(np.argsort(is_leaf, kind="stable")).astype(np.int32)
        return cls(
            numbers[starts],
            joined("feature")[~is_leaf].astype(np.int32),
            rounded_down(joined("threshold")[~is_leaf]),
            numbers[children[~is_leaf]],
            joined("value")[is_leaf, 0],
        )

    def __call__(self, matrix: Array) -> Array:
        size = max(_FOREST_PATHS // len(self.roots), 1)
        starts = range(0, max(len(matrix), 1), size)
        return np.concatenate([self._mean(matrix[start : start + size]) for start in starts])

    def _mean(self, matrix: Array) -> Array:
        values = self.values.take(self._leaves(matrix), axis=0)
        # NumPy's sum would add one row's trees in another order than those of many rows.
        total = values.cumsum(axis=0)[-1] if len(matrix) == 1 else values.sum(axis=0)
        return np.asarray(total / len(self.roots))

    def _leaves(self, matrix: Array) -> Array:
        """By tree and row. All the paths descend together, a level at a time."""
        (rows, width), splits = matrix.shape, len(self.columns)
        cells = np.ascontiguousarray(matrix, np.float32).ravel()
        columns, thresholds, children = self._with_leaves
        nodes = np.repeat(self.roots.astype(np.intp), rows)
        row_starts = np.tile(np.arange(rows) * width, len(self.roots))
        paths, ends = np.arange(len(nodes)), np.empty_like(nodes)
        while len(nodes):
            for _ in range(_LEVELS):
                is_greater = cells.take(row_starts + columns.take(nodes)) > thresholds.take(nodes)
                nodes = children.take(2 * nodes + is_greater)
            ends[paths] = nodes
            going = np.flatnonzero(nodes < splits)
            nodes, row_starts, paths = nodes.take(going), row_starts.take(going), paths.take(going)
        return (ends - splits).reshape(len(self.roots), rows)

    @cached_property
    def _with_leaves(self) -> tuple[Array, Array, Array]:
        """The columns, thresholds and children of all the nodes. A leaf leads to itself."""
        padding = (0, len(self.values))
        leaves = len(self.columns) + np.arange(len(self.values))
        children = np.concatenate([self.children.ravel(), leaves.repeat(2)])
        return np.pad(self.columns, padding), np.pad(self.thresholds, padding), children


def rounded_down(thresholds: Array) -> Array:
    """In float32. Rounded down, each splits float32 values just as it did."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@dataclass(frozen=True)
class ArrayPredictor:
    model: Network | MeanNetwork | Forest
    problem: ProblemType
    classes: Array  # the codes of the model's outputs

    def __call__(self, matrix: Array) -> Array:
        output = self.model(matrix)
        if self.problem.task == "regression":
            return output[:, 0]
        all_classes = np.zeros((len(output), self.problem.classes))
        all_classes[:, self.classes] = output
        return all_classes[:, 1] if self.problem.task == "binary" else all_classes


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Says which of its words each text holds, as a binary CountVectorizer does."""

    words: list[str]
    token_pattern: str

    @classmethod
    def of(cls, counter: Any) -> "Vocabulary":
        return cls(counter.get_feature_names_out().tolist(), counter.token_pattern)

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def transform(self, texts: Iterable[str]) -> Any:
        tokens, known = re.compile(self.token_pattern).findall, self.vocabulary_
        columns, ends = [], [0]
        for text in texts:
            columns += [known[word] for word in known.keys() & tokens(text.lower())]
            ends.append(len(columns))
        shape = (len(ends) - 1, len(known))
        return sparse.csr_matrix((np.ones(len(columns), np.int64), columns, ends), shape)
