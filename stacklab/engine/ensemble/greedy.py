"""The `greedy` combiner: forward selection with replacement."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.weights import WeightedAverage
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

STEPS = 50
_EXHAUSTIVE = 10_000_000  # up to so many numbers, every step tries every member
_SHORTLIST = 32


def greedy(inputs: MetaFeatures, targets: Targets, objective: Objective) -> WeightedAverage:
    picks = selection_order(inputs, targets, objective)
    return WeightedAverage(np.bincount(picks, minlength=len(inputs)) / len(picks))


def selection_order(inputs: MetaFeatures, targets: Targets, objective: Objective) -> list[int]:
    """The members in the order in which they are picked, up to the best step.

    On large inputs, all are tried at steps 1, 2, 4, 8 and so on, and between those the best few.
    """
    fast = objective.metric.function is METRICS["auc"].function and objective.task == "binary"
    fast = fast and targets.weights is None and 0 < targets.target.sum() < len(targets)
    merit = (
        _auc_of_sum(targets.target)
        if fast
        else lambda total, n: objective.search_score(targets, total / n)
    )
    everyone = np.arange(len(inputs))
    exhaustive = len(inputs) * inputs.member(0).size <= _EXHAUSTIVE

    @lru_cache(None if exhaustive else _SHORTLIST + STEPS)  # a copy of all would double the memory
    def member(index: int) -> Array:
        whole = inputs.members[index]
        some = whole if inputs.rows is None else whole.take(inputs.rows, axis=0)
        return np.asarray(some, np.float32 if fast else float)

    total, tried, picks, scores = np.zeros_like(member(0)), everyone, [], []
    for step in range(1, STEPS + 1):
        if wide := exhaustive or step & (step - 1) == 0:
            tried = everyone
        merits = np.array([merit(total + member(index), step) for index in tried.tolist()])
        picks.append(int(tried[merits.argmax()]))
        scores.append(merits.max())
        total += member(picks[-1])
        if wide:
            tried = np.union1d(tried[np.argsort(-merits, kind="stable")[:_SHORTLIST]], picks)
    return picks[: int(np.argmax(scores)) + 1]


def _auc_of_sum(target: Array) -> Callable[[Array, int], float]:
    """The AUC by one sort of plain numbers, which is far quicker than sorting their places.

    A non-negative float32 sorts as its bits do, and its sign bit makes room for the label.
    """
    labels, indexes = target.astype(np.uint32), np.arange(len(target), dtype=np.uint32)
    positive = int(target.sum())
    pairs = positive * (len(target) - positive)

    def auc(total: Array, _: int) -> float:
        keys = total.view(np.uint32)
        keys <<= 1
        keys |= labels
        keys.sort()
        wins = int(((keys & 1) * indexes).sum(dtype=np.uint64)) - positive * (positive - 1) // 2
        ties = np.flatnonzero((keys[1:] ^ keys[:-1]) == 1) + 1  # negatives, then equal positives
        negatives = ties - np.searchsorted(keys, keys[ties - 1])
        positives = np.searchsorted(keys, keys[ties], side="right") - ties
        return float((wins - negatives @ positives / 2) / pairs)

    return auc
