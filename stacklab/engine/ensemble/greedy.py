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


def selection_order(
    inputs: MetaFeatures,
    targets: Targets,
    objective: Objective,
    may_follow: Callable[[int, list[int]], bool] = lambda _member, _picks: True,
) -> list[int]:
    """The members in the order in which they are picked, up to the best step.

    On large inputs, all are tried at steps 1, 2, 4, 8 and so on, and between those the best few.
    """
    fast = objective.metric.function is METRICS["auc"].function and objective.task == "binary"
    fast = fast and targets.weights is None and 0 < targets.target.sum() < len(targets)

    def score_of_mean(total: Array, count: int) -> float:
        return objective.search_score(targets, total / count)

    score = _auc_of_sum(targets.target) if fast else score_of_mean
    all_members = np.arange(len(inputs))
    exhaustive = len(inputs) * inputs.member(0).size <= _EXHAUSTIVE

    @lru_cache(None if exhaustive else _SHORTLIST + STEPS)  # a copy of all would double the memory
    def member(index: int) -> Array:
        whole = inputs.members[index]
        values = whole if inputs.rows is None else whole.take(inputs.rows, axis=0)
        return np.asarray(values, np.float32 if fast else float)

    total, tried = np.zeros_like(member(0)), all_members
    picks, scores = list[int](), list[float]()
    for step in range(1, STEPS + 1):
        if tries_all := exhaustive or step & (step - 1) == 0:
            tried = all_members
        tried = tried[[may_follow(index, picks) for index in tried.tolist()]]
        if not len(tried):
            break
        candidate_scores = np.array([score(total + member(i), step) for i in tried.tolist()])
        picks.append(int(tried[candidate_scores.argmax()]))
        scores.append(candidate_scores.max())
        total += member(picks[-1])
        if tries_all:
            shortlist = tried[np.argsort(-candidate_scores, kind="stable")[:_SHORTLIST]]
            tried = np.union1d(shortlist, picks)
    return picks[: int(np.argmax(scores)) + 1]


def _auc_of_sum(target: Array) -> Callable[[Array, int], float]:
    """The AUC by one sort of plain numbers, which is far quicker than sorting their indexes.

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
