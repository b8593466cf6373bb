"""The last step of a stack, which turns a layer into one prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.greedy import greedy
from stacklab.engine.ensemble.significance import is_better
from stacklab.engine.ensemble.weights import WeightedAverage, shrunk_weights
from stacklab.engine.meta_features import MetaFeatures, average
from stacklab.engine.tuning import tune
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.fitted import FittedModel
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train

_METRIC_CELLS = 1_000_000  # `auto` checks the metric on a sample of so many predictions


class FittedCombiner(Protocol):
    """A fitted combiner. A row's result never depends on the other rows that it is given."""

    @property
    def shares(self) -> Array | None: ...

    def __call__(self, inputs: MetaFeatures) -> Array: ...


Combiner = Callable[[MetaFeatures, Targets, Objective], FittedCombiner]


def auto(inputs: MetaFeatures, targets: Targets, objective: Objective) -> FittedCombiner:
    """Weights fitted to the smooth loss, unless the metric itself clearly prefers others."""
    if objective.metric.is_black_box:
        return greedy(inputs, targets, objective)
    blend = shrunk_weights(inputs, targets, objective.problem)
    if objective.learns == "regression" or len(inputs) == 1:
        return blend
    return _preferred_by_metric(blend, inputs, targets, objective)


def _preferred_by_metric(
    blend: FittedCombiner, inputs: MetaFeatures, targets: Targets, objective: Objective
) -> FittedCombiner:
    """A member can rank rows well and still have a poor log loss, which would cost it its weight.

    So the members that beat the blend on the metric are averaged, and set against it.
    """
    if objective.metric.fitted:  # with a fitted threshold, only the order of the rows counts
        objective = replace(objective, metric=METRICS["auc"])
    cells = len(inputs) * len(targets) * max(objective.classes - 1, 1)
    sampled = np.arange(0, len(targets), cells // _METRIC_CELLS + 1)
    inputs, targets = inputs[sampled], targets[sampled]

    def signed_score(predicted: Array) -> float:
        return objective.metric.sign * objective.score(targets, objective.answer(predicted))

    blended = blend(inputs)
    ahead = np.array([signed_score(member) for member in inputs]) > signed_score(blended)
    if not ahead.any():
        return blend
    alternative = WeightedAverage(ahead / ahead.sum())
    errors = 1 if objective.metric.needs == "probabilities" else 2  # a count of labels is noisier
    new, old = objective.answer(alternative(inputs)), objective.answer(blended)
    return alternative if is_better(objective, targets, new, old, errors) else blend


def mean(inputs: MetaFeatures, targets: Targets, objective: Objective) -> FittedCombiner:
    return WeightedAverage(np.full(len(inputs), 1 / len(inputs)))


@dataclass(frozen=True)
class RankAverage:
    """Ranks are read off the training rows, and their mean is put back on the members' scale."""

    quantiles: Array  # by member, level and column
    shares: Array

    def __call__(self, inputs: MetaFeatures) -> Array:
        levels = np.linspace(0, 1, self.quantiles.shape[1])
        members = zip(inputs, self.quantiles, strict=True)
        ranks = average([_ranks(member, quantiles, levels) for member, quantiles in members])
        scale = self.quantiles.mean(axis=0).T
        # A slight slope keeps ranks apart where every member is flat.
        slope = scale[:, :1] + np.ptp(scale, axis=1)[:, None] * levels
        scale = scale * (1 - 1e-6) + 1e-6 * slope
        values = np.array([np.interp(r, levels, s) for r, s in zip(ranks, scale, strict=True)]).T
        if values.shape[1] == 1:
            return values[:, 0]
        return np.asarray((values + 1e-12) / (values + 1e-12).sum(axis=1, keepdims=True))


def _columns(predicted: Array) -> Array:
    return predicted.reshape(len(predicted), -1).T


def _ranks(member: Array, quantiles: Array, levels: Array) -> Array:
    """For each column. Equal quantiles share their mean level."""
    ranks = []
    for values, column_quantiles in zip(_columns(member), quantiles.T, strict=True):
        distinct, index, ties = np.unique(column_quantiles, return_inverse=True, return_counts=True)
        ranks.append(np.interp(values, distinct, np.bincount(index, levels) / ties))
    return np.array(ranks)


def rank(inputs: MetaFeatures, targets: Targets, objective: Objective) -> FittedCombiner:
    levels = np.linspace(0, 1, min(len(targets), 2001))
    weights = targets.scaled_weights
    quantiles = [
        np.quantile(_columns(member).T, levels, axis=0, weights=weights, method="inverted_cdf")
        for member in inputs
    ]
    return RankAverage(np.array(quantiles), np.full(len(inputs), 1 / len(inputs)))


@dataclass(frozen=True)
class Vote:
    regression: bool
    shares: Array

    def __call__(self, inputs: MetaFeatures) -> Array:
        if self.regression:
            return np.asarray(np.median(list(inputs), axis=0))
        votes = sum(
            m > 0.5 if m.ndim == 1 else m.argmax(1)[:, None] == np.arange(m.shape[1])
            for m in inputs
        )
        # The mean probability counts as a fraction of a vote, which settles ties.
        return np.asarray((votes + 0.01 * average(list(inputs))) / (len(inputs) + 0.01))


def vote(inputs: MetaFeatures, targets: Targets, objective: Objective) -> FittedCombiner:
    return Vote(objective.learns == "regression", np.full(len(inputs), 1 / len(inputs)))


@dataclass(frozen=True)
class FittedMetaLearner:
    fitted: FittedModel
    shares = None

    def __call__(self, inputs: MetaFeatures) -> Array:
        return self.fitted(inputs.table())


@dataclass(frozen=True)
class MetaLearner:
    spec: ModelSpec

    def __call__(
        self, inputs: MetaFeatures, targets: Targets, objective: Objective
    ) -> FittedCombiner:
        data = TrainingData(inputs.table(), targets)
        spec, _ = tune(self.spec, objective, data, lambda _: True)
        return FittedMetaLearner(train(spec, objective.problem, data).fitted)


BUILT_IN: dict[str, Combiner] = {
    "auto": auto,
    "greedy": greedy,
    "mean": mean,
    "rank": rank,
    "vote": vote,
}
