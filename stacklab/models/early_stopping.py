"""Early stopping in which no row has a say in its own prediction.

The validation rows are split into parts. Each part is predicted at the step that was best on the
other parts, and its search ends when they run out of patience. So a part's own targets decide
neither its step nor how long the search went on. New rows get the step that was best on all.
"""

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.learners.base import Checkpoint

_PARTS = 5


def stopping_parts(targets: Targets, seed: int, sides: Array | None = None) -> Array | None:
    """Each validation row's part, or None if the rows cannot be split.

    Rows on different `sides` have no say in each other's steps: each side has its own parts.
    """
    if targets.times is not None:
        return None
    parts = np.zeros(len(targets), int)
    sides = parts.copy() if sides is None else sides
    for number, side in enumerate(np.unique(sides)):
        rows = np.flatnonzero(sides == side)
        if not (side_parts := targets[rows].parts(_PARTS, seed)).any():
            return None
        parts[rows] = number * _PARTS + side_parts
    return parts


class EarlyStopping:
    """It runs several searches for a best step: one for each part, and a last one for new rows."""

    def __init__(self, targets: Targets, parts: Array, problem: ProblemType) -> None:
        self.target, self.weights = targets.target, targets.scaled_weights
        self.parts, self.problem = parts, problem
        count = parts.max() + 1
        side = np.arange(count) // _PARTS
        others_on_side = (side[:, None] == side) - np.eye(count)
        self.reads = np.vstack([others_on_side, np.ones(count)])  # by search and part
        # A log loss can creep toward zero for ever, so its gains also count in absolute terms.
        self.floor = self.reads @ np.bincount(parts, self.weights) / 3 if problem.has_classes else 0
        self.lowest_loss = np.full(count + 1, np.inf)
        self.progress_step = np.zeros(count + 1, int)  # the last one with a gain that matters
        self.progress_loss = np.full(count + 1, np.inf)
        self.searching = np.ones(count + 1, bool)
        self.predicted = np.zeros((len(targets), *problem.shape))  # each part at its own best step
        self.predicted_at_best = self.predicted
        self.best: Checkpoint | None = None  # for new rows
        self.curve: list[tuple[int, float]] = []

    def update(self, step: Checkpoint, matrix: Array) -> bool:
        """Score a step on the validation rows' `matrix`, and say whether training should go on."""
        predicted = step.predictor(matrix) if step.validation is None else step.validation
        row_losses = self.problem.losses(self.target, predicted) * self.weights
        losses = self.reads @ np.nan_to_num(np.bincount(self.parts, row_losses), nan=1e300)
        better = self.searching & (losses < self.lowest_loss)
        self.lowest_loss[better] = losses[better]
        # A gain too small to matter is taken, but it does not prolong the search.
        progress = better & (losses < self.progress_loss - 2e-4 * (losses + self.floor))
        self.progress_step[progress], self.progress_loss[progress] = step.number, losses[progress]
        self.predicted[better[self.parts]] = predicted[better[self.parts]]
        if better[-1]:  # copied, since LightGBM writes the next step's predictions over these
            self.best, self.predicted_at_best = step, predicted.copy()
        self.searching &= step.number - self.progress_step < step.patience
        self.curve.append((step.number, float(losses[-1] / len(row_losses))))
        return bool(self.searching.any())
