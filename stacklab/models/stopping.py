"""Early stopping in which no row has a say in its own prediction.

The predicted rows are dealt into parts. Each part is predicted at the step that was best on the
other parts, and its search ends when they run out of patience. So a part's own targets decide
neither its step nor how long the search went on. New rows get the step that was best on all.
"""

import numpy as np

from stacklab.models.learner import Step
from stacklab.models.rows import Array, Problem, Rows

PARTS = 5


class Referee:
    def __init__(self, rows: Rows, parts: Array, problem: Problem) -> None:
        self.rows, self.parts, self.problem, self.mass = rows, parts, problem, rows.mass
        judges = parts.max() + 2  # one for each part, and the last for new rows
        self.others = np.vstack([1 - np.eye(judges - 1), np.ones(judges - 1)])
        self.lowest = np.full(judges, np.inf)
        self.since = np.zeros(judges, int)
        self.searching = np.ones(judges, bool)
        self.predicted = np.zeros((len(rows), *problem.shape))
        self.best: Step | None = None
        self.curve: list[tuple[int, float]] = []

    def goes_on(self, step: Step, predicted: Array) -> bool:
        losses = self.problem.losses(self.rows.target, predicted) * self.mass
        totals = self.others @ np.nan_to_num(np.bincount(self.parts, losses), nan=1e300)
        better = self.searching & (totals < self.lowest)
        # A gain too small to matter is taken, but it does not prolong the search.
        self.since[better & (totals < self.lowest * (1 - 1e-5))] = step.number
        self.lowest[better] = totals[better]
        taking = better[self.parts]
        self.predicted[taking] = predicted[taking]
        if better[-1]:
            self.best = step
        self.searching &= step.number - self.since < np.maximum(step.patience, self.since // 8)
        self.curve.append((step.number, float(totals[-1] / len(losses))))
        return bool(self.searching.any())
