"""Kernel ridge regression that learns which directions matter.

Each round solves a ridge problem under a Laplace kernel, and then stretches the space along the
gradients of that solution: the recursive feature machine of Radhakrishnan et al. (Science, 2024).
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.optimize import minimize

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.catalogue import RIDGE_ROWS
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.preprocess.encoder import SHAPING

_DEFAULTS: dict[str, Any] = {
    "alpha": 0.02,  # the ridge penalty
    "bandwidth": 4.0,  # the kernel's reach, in usual distances between rows
    "mixing": 0.5,  # 0 stretches each column alone; 1 stretches any direction
    "power": 0.4,  # how hard it stretches
    "max_iter": 6,
    "max_samples": RIDGE_ROWS,
}
_WIDEST = 600  # a wider matrix is projected at random first


@dataclass(frozen=True)
class KernelPredictor:
    stretch: Array
    points: Array
    weights: Array
    centre: Array
    problem: ProblemType
    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, matrix: Array, precision: type[np.floating[Any]] = np.float64) -> Array:
        points, stretch = np.asarray(self.points, precision), np.asarray(self.stretch, precision)
        chunks = np.array_split(matrix, len(matrix) // 200 + 1)
        scores = [np.exp(-_distances(chunk @ stretch, points)) @ self.weights for chunk in chunks]
        return self.predictions(np.concatenate(scores))

    def predictions(self, scores: Array) -> Array:
        scores = scores + self.centre if scores.shape[1] > 1 else scores[:, 0] + self.centre
        return self.problem.unlink(self.slope * scores + self.offset)


class _KernelRidge:
    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*_DEFAULTS, *SHAPING]

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        params, problem = _DEFAULTS | inputs.params, inputs.problem
        random, classes = np.random.default_rng(inputs.seed), problem.task != "regression"
        kept = np.sort(random.permutation(len(inputs.targets))[: params["max_samples"]])
        # An inner split's rows come first: its solution, which calibrates, then costs nothing.
        splits = inputs.targets[kept].splits(4, inputs.seed, stratify=classes)
        inner = len(splits[-1].train) if splits else len(kept)
        kept = kept[np.r_[splits[-1].train, splits[-1].validation]] if splits else kept
        rows, width = inputs.targets[kept], inputs.matrix.shape[1]
        one_hot = problem.one_hot(rows.target).reshape(len(rows), -1)
        centre = np.average(one_hot, axis=0, weights=rows.scaled_weights)
        basis = np.eye(width) if width <= _WIDEST else random.normal(size=(width, _WIDEST))
        matrix, turn = inputs.matrix[kept] @ basis, np.eye(basis.shape[1])
        usual = (
            params["max_iter"]
            if inputs.validation is not None or "max_iter" in inputs.params
            else 2
        )
        for number in range(1, (inputs.rounds or usual) + 1):
            points = matrix @ turn
            reach = params["bandwidth"] * np.sqrt(2 * points.var(axis=0).sum()) or 1.0
            turn, points = turn / reach, (points / reach).astype(np.float32)
            distances = _distances(points, points)
            np.fill_diagonal(distances, 0)
            near = np.exp(-distances)
            root = _root(near, params["alpha"] / rows.scaled_weights)
            weights = _solved(root, one_hot - centre)
            model = KernelPredictor(
                (basis @ turn).astype(np.float32), points, weights, centre, problem
            )
            if classes:
                judged = np.arange(inner if splits else 0, len(rows))
                own = _solved(root[:inner, :inner], one_hot[:inner] - centre)
                model = _calibrated(model, near[judged, :inner] @ own, rows[judged])
            validation = None if inputs.validation is None else model(inputs.validation, np.float32)
            yield Checkpoint(number, model, validation, patience=1, rough=True)
            outer = turn @ _gradients(points, distances, near, weights) @ turn.T
            outer = params["mixing"] * outer + (1 - params["mixing"]) * np.diag(outer.diagonal())
            values, vectors = np.linalg.eigh(outer / (outer.trace() or 1))
            turn = vectors * np.maximum(values, 1e-12) ** params["power"]


def _distances(some: Array, others: Array) -> Array:
    squares = (-2 * some) @ others.T
    squares += (some**2).sum(axis=1)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def _root(near: Array, penalties: Array) -> Array:
    """Rows that repeat, and float32, can spoil a small penalty. It then grows until it holds."""
    gram = near.copy()
    gram.flat[:: len(gram) + 1] += penalties
    try:
        return np.asarray(cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False))
    except np.linalg.LinAlgError:
        if penalties.min() > 1:
            raise
        return _root(near, 4 * penalties + 1e-3)


def _solved(root: Array, target: Array) -> Array:
    scale = np.abs(target).max() or 1.0
    solution = cho_solve((root, True), (target / scale).astype(np.float32), check_finite=False)
    return np.asarray(solution.astype(float) * scale)


def _gradients(points: Array, distances: Array, near: Array, weights: Array) -> Array:
    """The sum of the outer products of the solution's gradients, at some of the points."""
    some = slice(None, None, len(points) // 1000 + 1)
    pull = near[some] / np.where(distances[some] > 1e-3, distances[some], np.inf)
    outer = np.zeros((points.shape[1],) * 2)
    for column in (weights / (np.abs(weights).max() or 1)).astype(np.float32).T[:8]:
        slopes = pull @ (column[:, None] * points) - (pull @ column)[:, None] * points[some]
        outer += slopes.T @ slopes
    return outer


def _calibrated(model: KernelPredictor, scores: Array, targets: Targets) -> KernelPredictor:
    def loss(line: Array) -> float:
        likely = replace(model, slope=line[0], offset=line[1]).predictions(scores)
        return float(
            targets.scaled_weights @ model.problem.losses(targets.target, likely)
            + (line[0] - 5) ** 2 / 100
        )

    slope, offset = minimize(loss, [5.0, -2.5], method="L-BFGS-B", bounds=[(0, 60), (-30, 30)]).x
    return replace(model, slope=float(slope), offset=float(offset))


KernelRidge = _KernelRidge()
