"""What a model is asked to learn, and how its rows may be split without a leak."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.recipe import Task

_SMALLEST_SIZE = 0.01  # of the median; a target near zero must not take all the weight


@dataclass(frozen=True)
class ProblemType:
    """Predictions are one value a row, the probability of class 1 if binary, or one per class."""

    task: Task
    classes: int = 0
    absolute: bool = False  # regressors train for absolute error where they can
    # The keys of stored fits hold the repr, so these two stay out of it.
    quantile: float | None = field(default=None, repr=False)  # the absolute error is tilted to it
    relative: bool = field(default=False, repr=False)  # errors count over their target's size

    @property
    def has_classes(self) -> bool:
        return self.task != "regression"

    @property
    def outputs(self) -> int:
        """The numbers in a row's prediction, and so the trees that a booster grows each round."""
        return self.classes if self.task == "multiclass" else 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.classes,) if self.task == "multiclass" else ()

    def one_hot(self, target: Array) -> Array:
        """The predictions of a model that is always right."""
        if self.task == "multiclass":
            return np.asarray(target[:, None] == np.arange(self.classes), float)
        return target.astype(float)

    def losses(self, target: Array, predicted: Array) -> Array:
        """Each row's smooth loss, which steers stopping whatever the metric is."""
        if self.task == "regression":
            error = np.abs(target - predicted)
            if self.quantile:
                error *= self._tilts(target - predicted)
            return np.asarray(error if self.absolute else error**2)
        if self.task == "binary":
            of_true_class = np.where(target == 1, predicted, 1 - predicted)
        else:
            of_true_class = predicted[np.arange(len(target)), target]
        return np.asarray(-np.log(np.maximum(of_true_class, 1e-9)))

    def weighted(self, targets: "Targets") -> "Targets":
        """With the weights under which `losses` add up to a relative error, if that is wanted."""
        if not self.relative:
            return targets
        sizes = np.abs(targets.target)
        if not (weights := targets.scaled_weights * (sizes > 0)).any():
            return targets
        floor = _SMALLEST_SIZE * np.median(sizes[weights > 0])
        return replace(targets, weights=weights * floor / np.maximum(sizes, floor))

    def reweighted(self, weights: Array, errors: Array) -> Array:
        """The weights for the next of some least-squares fits that approach the absolute loss."""
        sizes = np.abs(errors)
        return np.asarray(weights * self._tilts(errors) / np.maximum(sizes, sizes.mean() / 20 or 1))

    def best_shift(self, targets: "Targets", predicted: Array) -> float:
        """What to add to all predictions for the least absolute loss."""
        errors, weights = targets.target - predicted, targets.scaled_weights
        level = self.quantile or 0.5
        return float(np.quantile(errors, level, weights=weights, method="inverted_cdf"))

    def _tilts(self, errors: Array) -> Array | float:
        return 2 * np.abs(self.quantile - (errors < 0)) if self.quantile else 1.0

    def link(self, predicted: Array) -> Array:
        """Predictions as scores that may be added up: log odds, log probabilities or values."""
        if self.task == "regression":
            return predicted
        logs = np.log(np.maximum(predicted, 1e-6))
        if self.task == "binary":
            logs -= np.log(np.maximum(1 - predicted, 1e-6))
        return np.asarray(logs)

    def unlink(self, scores: Array) -> Array:
        if self.task == "regression":
            return scores
        if self.task == "binary":
            return np.asarray(1 / (1 + np.exp(-np.maximum(scores, -700))))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Split:
    train: Array
    validation: Array
    block: int | None = None  # in nested folds: it reads the predictions made without this block


@dataclass(frozen=True)
class Targets:
    """All that is known of some rows besides their features. Classes are codes from 0."""

    target: Array
    weights: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    cutoffs: Array | None = None  # with a gap: only times before its cutoff may train for a row

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Array) -> "Targets":
        arrays = (self.weights, self.groups, self.times, self.cutoffs)
        return Targets(self.target[rows], *(None if a is None else a[rows] for a in arrays))

    @property
    def scaled_weights(self) -> Array:
        """The weights, scaled to a mean of 1."""
        if self.weights is None or not self.weights.any():
            return np.ones(len(self))
        return np.asarray(self.weights / self.weights.mean())

    def average(self, values: Array) -> Any:
        """The weighted mean over the rows."""
        return np.average(values, axis=0, weights=self.scaled_weights)

    def cutoff(self, predicted: Array) -> Any:
        """A model that predicts these rows may train only on times before this one."""
        cutoffs = self.times if self.cutoffs is None else self.cutoffs
        assert cutoffs is not None
        return cutoffs[predicted].min()

    def earlier_than(self, predicted: Array) -> Array:
        """The rows that may train a model that predicts these, going forward in time."""
        return np.flatnonzero(self.times < self.cutoff(predicted))

    def may_train_for(self, predicted: Array, rows: Array) -> Array:
        """Those of `rows` that share no group with the `predicted` ones, and are early enough."""
        if self.groups is not None:
            rows = rows[~np.isin(self.groups[rows], self.groups[predicted])]
        return rows if self.times is None else rows[self.times[rows] < self.cutoff(predicted)]

    def first_parts_served(self, parts: Array) -> Array:
        """For each row, the first of these parts in time that may learn from it."""
        assert self.times is not None
        cutoffs = [self.cutoff(parts == part) for part in range(parts.max() + 1)]
        return np.searchsorted(cutoffs, self.times, side="right")

    def parts(self, count: int, seed: int, *, stratify: bool = False) -> Array:
        """A code from 0 for each row: at most `count` parts. No group, and no time, is split."""
        if self.times is not None:
            _, time_index, sizes = np.unique(self.times, return_inverse=True, return_counts=True)
            middles = np.cumsum(sizes) - sizes / 2
            spans = np.unique((middles * count / len(self)).astype(int), return_inverse=True)[1]
            return np.asarray(spans[time_index])
        random = np.random.default_rng(seed)
        if self.groups is not None:
            names, group = np.unique(self.groups, return_inverse=True)
            return np.asarray(random.permutation(len(names))[group] % count)
        order = random.permutation(len(self))
        if stratify:
            order = order[np.argsort(self.target[order], kind="stable")]
        parts = np.empty(len(self), int)
        parts[order] = np.arange(len(self)) % count
        return parts

    def splits(self, count: int, seed: int, *, stratify: bool = False) -> list[Split]:
        """Every inner split comes from here. There is none if the rows cannot be split."""
        forward = self.times is not None
        parts = self.parts(count + forward, seed, stratify=stratify)
        splits = []
        for part in range(parts.max() + 1):
            validation = np.flatnonzero(parts == part)
            train = self.earlier_than(validation) if forward else np.flatnonzero(parts != part)
            if len(train):
                splits.append(Split(train, validation))
        return splits


@dataclass(frozen=True)
class SharedRows:
    """The rows that several targets split in the same way, and those that one of them has."""

    strata: Targets
    labelled: Array

    def own(self, split: Split) -> Split:
        """A split of all rows as one of the labelled rows."""
        train = np.flatnonzero(np.isin(self.labelled, split.train))
        return Split(train, np.flatnonzero(np.isin(self.labelled, split.validation)))


def with_both_classes(probabilities: Array) -> Array:
    """A column for each class, also where two classes have only the positive one's."""
    if probabilities.ndim == 2:
        return probabilities
    return np.column_stack([1 - probabilities, probabilities])
