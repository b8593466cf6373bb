"""Early stopping in which no row has a say in its own prediction.

The predicted rows are dealt into parts. Each part is predicted at the step that was best on the
other parts, and its search ends when they run out of patience. So a part's own targets decide
neither its step nor how long the search went on. New rows get the step that was best on all.
"""

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.learners.base import Checkpoint

PARTS = 5


def stopping_parts(targets: Targets, seed: int, sides: Array | None = None) -> Array | None:
    """Each validation row's part, or None if the rows cannot be parted.

    Rows on different `sides` have no say in each other's steps: each side has its own parts.
    """
    if targets.times is not None:
        return None
    parts = np.zeros(len(targets), int)
    sides = parts.copy() if sides is None else sides
    for number, side in enumerate(np.unique(sides)):
        own = np.flatnonzero(sides == side)
        if not (own_parts := targets[own].parts(PARTS, seed)).any():
            return None
        parts[own] = number * PARTS + own_parts
    return parts


class EarlyStopping:
    def __init__(self, targets: Targets, parts: Array, problem: ProblemType) -> None:
        self.rows, self.parts, self.problem, self.scaled_weights = (
            targets,
            parts,
            problem,
            targets.scaled_weights,
        )
        judges = parts.max() + 2  # one for each part, and the last for new rows
        side = np.arange(judges - 1) // PARTS
        same_side = side[:, None] == side
        self.others = np.vstack([same_side - np.eye(judges - 1), np.ones(judges - 1)])
        self.lowest = np.full(judges, np.inf)
        self.marks = np.full(judges, np.inf)  # the losses at the steps of `since`
        self.sizes = self.others @ np.bincount(parts, self.scaled_weights)
        self.since = np.zeros(judges, int)
        self.searching = np.ones(judges, bool)
        self.predicted = np.zeros((len(targets), *problem.shape))
        self.best: Checkpoint | None = None
        self.curve: list[tuple[int, float]] = []

    def goes_on(self, step: Checkpoint, predicted: Array) -> bool:
        losses = self.problem.losses(self.rows.target, predicted) * self.scaled_weights
        totals = self.others @ np.nan_to_num(np.bincount(self.parts, losses), nan=1e300)
        better = self.searching & (totals < self.lowest)
        # A gain too small to matter is taken, but it does not prolong the search.
        progress = better & (totals < self.marks - self._tolerance(totals))
        self.since[progress], self.marks[progress] = step.number, totals[progress]
        self.lowest[better] = totals[better]
        taking = better[self.parts]
        self.predicted[taking] = predicted[taking]
        if better[-1]:
            self.best = step
        self.searching &= step.number - self.since < step.patience
        self.curve.append((step.number, float(totals[-1] / len(losses))))
        return bool(self.searching.any())

    def _tolerance(self, totals: Array) -> Array:
        """A log loss can creep toward zero for ever, so its gains also count in absolute terms."""
        floor = 0 if self.problem.task == "regression" else self.sizes / 3
        return np.asarray(2e-4 * (totals + floor))
