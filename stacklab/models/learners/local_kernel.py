"""Kernel ridge regression on a long table: one small problem for each cluster of rows.

`kernel` first learns from a sample which directions matter. The rows are clustered in that space,
and each cluster's problem holds its own rows and those just beyond its border. Under a Laplace
kernel far rows count for little, so this comes close to one problem of all the rows.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.cluster import kmeans_plusplus

from stacklab.core import Array
from stacklab.core.targets import Split, Targets
from stacklab.models.catalogue.smooth import LOCAL_KERNEL_ROWS
from stacklab.models.learners import kernel
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.kernel import KernelPredictor

_DEFAULTS: dict[str, Any] = {"max_samples": 2_000, "n_neighbors": 1_200}
_OVERLAP = 3  # a problem holds so many times the rows of an average cluster
_HELD_OUT_ROWS = 2_000  # they choose the round and the penalty, and calibrate
_MAX_DIMENSIONS = 96
_PENALTIES = (0.002, 0.008, 0.03, 0.12, 0.5)


@dataclass(frozen=True)
class LocalKernelPredictor:
    whole: KernelPredictor  # its points are all the rows, and its weights are by cluster
    origin: Array  # the mean row, in the kernel's space
    centres: Array
    neighbours: Array  # by cluster, the indexes of the points in its problem

    def __call__(self, matrix: Array) -> Array:
        return self.whole.predictions(self.scores(self.project(matrix)))

    def project(self, matrix: Array) -> Array:
        return np.asarray(matrix @ self.whole.stretch.astype(float) - self.origin)

    def scores(self, points: Array) -> Array:
        whole, clusters = self.whole, _nearest(points, self.centres)
        scores = np.zeros((len(points), whole.weights.shape[-1]))
        for cluster in np.unique(clusters):
            near = whole.points[self.neighbours[cluster]].astype(float)
            rows = np.flatnonzero(clusters == cluster)
            for chunk in np.array_split(rows, len(rows) // 256 + 1):
                similarity = np.exp(-kernel.distances(points[chunk], near))
                scores[chunk] = similarity @ whole.weights[cluster]
        return scores


def parameters(problem: Any) -> Collection[str]:
    return [*kernel.parameters(problem), *_DEFAULTS]


def default_params(inputs: FitInputs) -> dict[str, Any]:
    return kernel.default_params(inputs) | _DEFAULTS


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    inputs = inputs.sampled(LOCAL_KERNEL_ROWS)
    params, targets, problem = _DEFAULTS | inputs.params, inputs.targets, inputs.problem
    everything = np.arange(len(targets))
    splits = targets.splits(5, inputs.seed, stratify=problem.has_classes)
    split = splits[-1] if splits else Split(everything, everything)

    sampled = _best_round(replace(inputs, params=params), split)
    stretch = sampled.stretch @ _main_directions(sampled.points)
    points = inputs.matrix @ stretch
    origin = points.mean(axis=0)
    points -= origin
    one_hot = problem.one_hot(targets.target).reshape(len(targets), -1)
    whole = replace(sampled, stretch=stretch, points=points, centre=targets.average(one_hot))
    if (size := params["n_neighbors"]) < 1:
        raise ValueError("n_neighbors must be at least 1.")
    centres = _cluster(points, len(points) * _OVERLAP // size + 1, inputs.seed)

    penalties = [params["alpha"]] if "alpha" in params else _PENALTIES
    penalty, whole = _best_penalty(whole, centres, targets, split, size, penalties)
    neighbours = _neighbours(points, centres, size)
    weights = [_dual(whole, targets, rows, [penalty])[0] for rows in neighbours]
    whole = replace(whole, weights=np.array(weights))
    yield Checkpoint(1, LocalKernelPredictor(whole, origin, centres, neighbours))


def _best_round(inputs: FitInputs, split: Split) -> KernelPredictor:
    """`kernel` on a sample, after as many rounds as help some other rows."""
    rows = split.validation[:: len(split.validation) // _HELD_OUT_ROWS + 1]
    sample = np.random.default_rng(inputs.seed).permutation(split.train)
    inner = inputs.subset(np.sort(sample[: inputs.params["max_samples"]]))
    inner = replace(inner, validation=inputs.matrix[rows], rounds=None)
    held_out, best, lowest = inputs.targets[rows], None, np.inf
    for step in kernel.steps(inner):
        assert step.validation is not None
        loss = held_out.average(inputs.problem.losses(held_out.target, step.validation))
        if best is None or loss < lowest:
            best = step.predictor
        if not loss < 0.997 * lowest:
            break
        lowest = loss
    assert isinstance(best, KernelPredictor)
    return best


def _main_directions(points: Array) -> Array:
    centred = points - points.mean(axis=0)
    return np.asarray(np.linalg.eigh(centred.T @ centred)[1][:, -_MAX_DIMENSIONS:])


def _cluster(points: Array, count: int, seed: int) -> Array:
    """A few steps of k-means. scikit-learn's would give other centres on other thread counts."""
    sample = points[:: len(points) // (100 * count) + 1].astype(float)
    centres = kmeans_plusplus(sample, min(count, len(sample)), random_state=seed)[0]
    for _ in range(5):
        clusters = _nearest(sample, centres)
        centres = np.array([sample[clusters == each].mean(axis=0) for each in np.unique(clusters)])
    return np.asarray(centres)


def _nearest(points: Array, centres: Array) -> Array:
    chunks = np.array_split(points, len(points) // 4096 + 1)
    return np.concatenate([kernel.distances(chunk, centres).argmin(axis=1) for chunk in chunks])


def _neighbours(points: Array, centres: Array, size: int, clusters: Array | None = None) -> Array:
    """For each of the clusters, its own rows and then those that nearly belong to it."""
    centres = centres.astype(points.dtype)
    to_own = ((points - centres[_nearest(points, centres)]) ** 2).sum(axis=1)
    base, size = (points**2).sum(axis=1) - 0.9 * to_own, min(size, len(points))
    base += 1e-5 * np.random.default_rng(0).random(len(base))  # equal rows are sampled at random
    chosen = centres if clusters is None else centres[clusters]
    found = [np.argpartition(base - 2 * points @ centre, size - 1)[:size] for centre in chosen]
    return np.sort(found).astype(np.int32)


def _dual(
    whole: KernelPredictor, targets: Targets, rows: Array, penalties: Collection[float]
) -> list[Array]:
    """The dual coefficients of these rows' problem, under each penalty."""
    points = whole.points[rows] - whole.points[rows].mean(axis=0)
    distances = kernel.distances(points, points)
    np.fill_diagonal(distances, 0)
    gram, weights = np.exp(-distances), targets.scaled_weights[rows]
    right = whole.problem.one_hot(targets.target[rows]).reshape(len(rows), -1) - whole.centre
    return [kernel.solve(kernel.factorise(gram, each / weights), right) for each in penalties]


def _best_penalty(
    whole: KernelPredictor,
    centres: Array,
    targets: Targets,
    split: Split,
    size: int,
    penalties: Collection[float],
) -> tuple[float, KernelPredictor]:
    """It is judged on the held-out rows of the largest clusters, which also calibrate `whole`."""
    clusters = _nearest(whole.points[split.validation], centres)
    largest = np.argsort(-np.bincount(clusters), kind="stable")[:6]
    problems = split.train[_neighbours(whole.points[split.train], centres, size, largest)]
    rows, scores = [], []
    for cluster, near in zip(largest, problems, strict=True):
        rows.append(split.validation[clusters == cluster][:_HELD_OUT_ROWS])
        pair = (whole.points[each].astype(float) for each in (rows[-1], near))
        similarity = np.exp(-kernel.distances(*pair))
        scores.append([similarity @ dual for dual in _dual(whole, targets, near, penalties)])
    held_out, by_penalty = targets[np.concatenate(rows)], np.concatenate(scores, axis=1)
    right = whole.problem.one_hot(held_out.target).reshape(len(held_out), -1) - whole.centre
    best = int(np.argmin([held_out.average((own - right) ** 2).sum() for own in by_penalty]))
    if whole.problem.has_classes:
        whole = kernel.calibrated(whole, by_penalty[best], held_out)
    return list(penalties)[best], whole
