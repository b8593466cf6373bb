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
from stacklab.models.catalogue.smooth import KERNEL_ROWS
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.preprocess.encoder import ENCODING_PARAMS

_DEFAULTS: dict[str, Any] = {
    "alpha": 0.02,  # the ridge penalty
    "bandwidth": 4.0,  # in units of a typical distance between rows
    "mixing": 0.5,  # 0 stretches each column alone; 1 stretches any direction
    "power": 0.4,  # how hard it stretches
    "max_iter": 6,
    "max_samples": KERNEL_ROWS,
}
_MAX_WIDTH = 600  # a wider matrix is projected at random first


@dataclass(frozen=True)
class KernelPredictor:
    stretch: Array  # the linear map from the matrix to the kernel's space
    points: Array  # the training rows in that space
    weights: Array  # the dual coefficients
    centre: Array  # the mean target
    problem: ProblemType
    slope: float = 1.0  # with `offset`, Platt's calibration
    offset: float = 0.0

    def __call__(self, matrix: Array, precision: type[np.floating[Any]] = np.float64) -> Array:
        points, stretch = np.asarray(self.points, precision), np.asarray(self.stretch, precision)
        chunks = np.array_split(matrix, len(matrix) // 64 + 1)  # each stays in the CPU's cache
        scores = [np.exp(-distances(chunk @ stretch, points)) @ self.weights for chunk in chunks]
        return self.predictions(np.concatenate(scores))

    def predictions(self, scores: Array) -> Array:
        scores = scores + self.centre if scores.shape[1] > 1 else scores[:, 0] + self.centre
        return self.problem.unlink(self.slope * scores + self.offset)


def parameters(problem: ProblemType) -> Collection[str]:
    return [*_DEFAULTS, *ENCODING_PARAMS]


def default_params(inputs: FitInputs) -> dict[str, Any]:
    return _DEFAULTS


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    params, problem = _DEFAULTS | inputs.params, inputs.problem
    random = np.random.default_rng(inputs.seed)
    sample = np.sort(random.permutation(len(inputs.targets))[: params["max_samples"]])
    # Calibration needs a fit without some rows. With those last, one factorisation serves both.
    splits = inputs.targets[sample].splits(4, inputs.seed, stratify=problem.has_classes)
    inner = len(splits[-1].train) if splits else len(sample)
    calibration = np.arange(len(sample))
    if splits:
        first, last = splits[-1].train, splits[-1].validation
        gap = np.setdiff1d(calibration, np.r_[first, last])
        sample, calibration = sample[np.r_[first, gap, last]], calibration[-len(last) :]
    targets, width = inputs.targets[sample], inputs.matrix.shape[1]
    one_hot = problem.one_hot(targets.target).reshape(len(targets), -1)
    centre = targets.average(one_hot)
    basis = np.eye(width) if width <= _MAX_WIDTH else random.normal(size=(width, _MAX_WIDTH))
    matrix, stretch = inputs.matrix[sample] @ basis, np.eye(basis.shape[1])
    limit = inputs.params.get("max_iter", 2) if inputs.validation is None else params["max_iter"]
    for number in range(1, (inputs.rounds or limit) + 1):
        points = matrix @ stretch
        bandwidth = params["bandwidth"] * np.sqrt(2 * points.var(axis=0).sum()) or 1.0
        stretch, points = stretch / bandwidth, (points / bandwidth).astype(np.float32)
        apart = distances(points, points)
        np.fill_diagonal(apart, 0)
        kernel = np.exp(-apart)
        factor = factorise(kernel, params["alpha"] / targets.scaled_weights)
        dual = solve(factor, one_hot - centre)
        model = KernelPredictor((basis @ stretch).astype(np.float32), points, dual, centre, problem)
        if problem.has_classes:
            inner_dual = solve(factor[:inner, :inner], one_hot[:inner] - centre)
            scores = kernel[calibration, :inner] @ inner_dual
            model = calibrated(model, scores, targets[calibration])
        predicted = None if inputs.validation is None else model(inputs.validation, np.float32)
        yield Checkpoint(number, model, predicted, patience=1, approximate=True)
        outer = stretch @ _gradients(points, apart, kernel, dual) @ stretch.T
        outer = params["mixing"] * outer + (1 - params["mixing"]) * np.diag(outer.diagonal())
        values, vectors = np.linalg.eigh(outer / (outer.trace() or 1))
        stretch = vectors * np.maximum(values, 1e-12) ** params["power"]


def distances(some: Array, others: Array) -> Array:
    squares = (-2 * some) @ others.T
    squares += (some**2).sum(axis=1)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def factorise(kernel: Array, penalties: Array) -> Array:
    """Rows that repeat, and float32, can spoil a small penalty. It is then raised."""
    gram = kernel.copy()
    gram.flat[:: len(gram) + 1] += penalties
    try:
        return np.asarray(cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False))
    except np.linalg.LinAlgError:
        if penalties.min() > 1:
            raise
        return factorise(kernel, 4 * penalties + 1e-3)


def solve(factor: Array, target: Array) -> Array:
    scale = np.abs(target).max() or 1.0
    solution = cho_solve((factor, True), (target / scale).astype(np.float32), check_finite=False)
    return np.asarray(solution.astype(float) * scale)


def _gradients(points: Array, apart: Array, kernel: Array, dual: Array) -> Array:
    """The sum of the outer products of the solution's gradients, at sample of the points."""
    sample = slice(None, None, len(points) // 1000 + 1)
    ratios = kernel[sample] / np.where(apart[sample] > 1e-3, apart[sample], np.inf)
    outer = np.zeros((points.shape[1],) * 2)
    for column in (dual / (np.abs(dual).max() or 1)).astype(np.float32).T[:8]:
        slopes = ratios @ (column[:, None] * points) - (ratios @ column)[:, None] * points[sample]
        outer += slopes.T @ slopes
    return outer


def calibrated(model: KernelPredictor, scores: Array, targets: Targets) -> KernelPredictor:
    def loss(line: Array) -> float:
        predicted = replace(model, slope=line[0], offset=line[1]).predictions(scores)
        losses = model.problem.losses(targets.target, predicted)
        return float(targets.scaled_weights @ losses + (line[0] - 5) ** 2 / 100)

    slope, offset = minimize(loss, [5.0, -2.5], method="L-BFGS-B", bounds=[(0, 60), (-30, 30)]).x
    return replace(model, slope=float(slope), offset=float(offset))
