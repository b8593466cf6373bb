"""The last step of a stack, which turns a layer into one prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from stacklab.engine.goal import Goal
from stacklab.engine.greedy import greedy
from stacklab.engine.inputs import Inputs, averaged
from stacklab.engine.metrics import METRICS
from stacklab.engine.significance import is_better
from stacklab.engine.tuning import tuned
from stacklab.engine.weights import Weighted, shrunk
from stacklab.models.rows import Array, Rows
from stacklab.models.spec import Spec
from stacklab.models.training import Fitted, Sample, train

_METRIC_CELLS = (
    1_000_000  # rows are sampled down to so many numbers for `auto`'s look at the metric
)


class Blend(Protocol):
    """A fitted combiner. A row's result never depends on the other rows that it is given."""

    @property
    def shares(self) -> Array | None: ...

    def __call__(self, inputs: Inputs) -> Array: ...


Combiner = Callable[[Inputs, Rows, Goal], Blend]


def auto(inputs: Inputs, rows: Rows, goal: Goal) -> Blend:
    """Weights fitted to the smooth loss, unless the metric itself clearly prefers others."""
    if goal.metric.opaque:
        return greedy(inputs, rows, goal)
    blend = shrunk(inputs, rows, goal.problem)
    if goal.learns == "regression" or len(inputs) == 1:
        return blend
    return _preferred_by_metric(blend, inputs, rows, goal)


def _preferred_by_metric(blend: Blend, inputs: Inputs, rows: Rows, goal: Goal) -> Blend:
    """A member can rank rows well and still have a poor log loss, which would cost it its weight.

    So the members that beat the blend on the metric are averaged, and set against it.
    """
    if goal.metric.fitted:  # with a fitted threshold, only the order of the rows counts
        goal = replace(goal, metric=METRICS["auc"])
    cells = len(inputs) * len(rows) * max(goal.classes - 1, 1)
    some = np.arange(0, len(rows), cells // _METRIC_CELLS + 1)
    inputs, rows = inputs[some], rows[some]

    def merit(predicted: Array) -> float:
        return goal.metric.sign * goal.score(rows, goal.answer(predicted))

    blended = blend(inputs)
    ahead = np.array([merit(member) for member in inputs]) > merit(blended)
    if not ahead.any():
        return blend
    rival = Weighted(ahead / ahead.sum())
    errors = 1 if goal.metric.needs == "probabilities" else 2  # a count of labels is noisier
    wins = is_better(goal, rows, goal.answer(rival(inputs)), goal.answer(blended), errors)
    return rival if wins else blend


def mean(inputs: Inputs, rows: Rows, goal: Goal) -> Blend:
    return Weighted(np.full(len(inputs), 1 / len(inputs)))


@dataclass(frozen=True)
class Ranked:
    """Ranks are read off the training rows, and their mean is put back on the members' scale."""

    quantiles: Array  # by member, level and column
    shares: Array

    def __call__(self, inputs: Inputs) -> Array:
        levels = np.linspace(0, 1, self.quantiles.shape[1])
        ranks = averaged(
            [
                np.array([_rank(*pair, levels) for pair in zip(_columns(m), q.T, strict=True)])
                for m, q in zip(inputs, self.quantiles, strict=True)
            ]
        )
        usual = self.quantiles.mean(axis=0).T
        # The ramp keeps ranks apart where every member is flat.
        usual = usual * (1 - 1e-6) + 1e-6 * (usual[:, :1] + np.ptp(usual, axis=1)[:, None] * levels)
        values = np.array([np.interp(r, levels, u) for r, u in zip(ranks, usual, strict=True)]).T
        if values.shape[1] == 1:
            return values[:, 0]
        return np.asarray((values + 1e-12) / (values + 1e-12).sum(axis=1, keepdims=True))


def _columns(predicted: Array) -> Array:
    return predicted.reshape(len(predicted), -1).T


def _rank(values: Array, quantiles: Array, levels: Array) -> Array:
    distinct, place, sizes = np.unique(quantiles, return_inverse=True, return_counts=True)
    return np.asarray(np.interp(values, distinct, np.bincount(place, levels) / sizes))


def rank(inputs: Inputs, rows: Rows, goal: Goal) -> Blend:
    levels = np.linspace(0, 1, min(len(rows), 2001))
    quantiles = [
        np.quantile(_columns(m).T, levels, axis=0, weights=rows.mass, method="inverted_cdf")
        for m in inputs
    ]
    return Ranked(np.array(quantiles), np.full(len(inputs), 1 / len(inputs)))


@dataclass(frozen=True)
class Voted:
    regression: bool
    shares: Array

    def __call__(self, inputs: Inputs) -> Array:
        if self.regression:
            return np.asarray(np.median(list(inputs), axis=0))
        votes = sum(
            m > 0.5 if m.ndim == 1 else m.argmax(1)[:, None] == np.arange(m.shape[1])
            for m in inputs
        )
        # The mean probability counts as a fraction of a vote, which settles ties.
        return np.asarray((votes + 0.01 * averaged(list(inputs))) / (len(inputs) + 0.01))


def vote(inputs: Inputs, rows: Rows, goal: Goal) -> Blend:
    return Voted(goal.learns == "regression", np.full(len(inputs), 1 / len(inputs)))


@dataclass(frozen=True)
class Learned:
    fitted: Fitted
    shares = None

    def __call__(self, inputs: Inputs) -> Array:
        return self.fitted(inputs.table())


@dataclass(frozen=True)
class ByModel:
    spec: Spec

    def __call__(self, inputs: Inputs, rows: Rows, goal: Goal) -> Blend:
        sample = Sample(inputs.table(), rows)
        spec, _ = tuned(self.spec, goal, sample, lambda _: True)
        return Learned(train(spec, goal.problem, sample).fitted)


BUILT_IN: dict[str, Combiner] = {
    "auto": auto,
    "greedy": greedy,
    "mean": mean,
    "rank": rank,
    "vote": vote,
}
