"""Keeping a run within its seconds. Nothing else in the engine decides by the clock."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stacklab.engine.goal import Goal
from stacklab.engine.greedy import STEPS
from stacklab.engine.members import Trainee
from stacklab.engine.schedule import Schedule
from stacklab.engine.supply import Supply
from stacklab.models.portfolio import Shape
from stacklab.models.rows import Rows
from stacklab.models.spec import Spec
from stacklab.recipe import Model

_LATER_LAYERS = 0.2  # their share of the time
_MOST_CLOSING = 0.4
_REFIT = 1.2  # what one takes, in fits of a fold
_NESTED = 0.8  # likewise
_ROWS_A_SECOND = 500  # with fewer for each core, a refit buys more than another model would


@dataclass
class Budget:
    """With `resolve`, it also chooses the first layer's models."""

    end: float  # on the monotonic clock
    shape: Shape
    depth: int
    joining: int  # members that need no training
    resolve: Callable[[str, Model], Spec] | None
    seed: int
    combiner: str
    goal: Goal
    rows: Rows

    def __post_init__(self) -> None:
        self.supply, self.members, self.layer = Supply(self.shape, self.seed), self.joining, 1
        self.scoring = 0.0  # the seconds of a foreign metric, which `auto` climbs as `greedy` does
        if self.combiner in ("auto", "greedy") and self.goal.metric.opaque:
            ideal, began = self.goal.problem.ideal(self.rows.target), time.monotonic()
            self.goal.guide(self.rows, (ideal + np.roll(ideal, 1, axis=0) / 2) / 1.5)
            self.scoring = time.monotonic() - began
        self.whole = self.end - time.monotonic()

    def another(self, schedule: Schedule) -> None:
        if not self.resolve or schedule.layer > 1:
            return
        self.members = self.joining + len(schedule.trainees) + 1
        if self._combining() > _MOST_CLOSING * self.whole and any(
            trainee.status in (None, "done") for trainee in schedule.trainees
        ):
            return
        folds = len(schedule.table.splits) + _NESTED * len(schedule.table.nested)
        slots = schedule.shop.executor.slots
        roomy = self.shape.rows * self.shape.trees < _ROWS_A_SECOND * self.whole * slots
        # The last models go without: the other cores would idle while their refits ran.
        also = roomy and schedule.table.test is not None and self._left() > 0.15 * self.whole
        refit = schedule.refit or also
        whole = self.whole * min(slots / (folds + _REFIT * refit), 1)
        left = self._left() / (math.ceil(folds / slots) + _REFIT * refit)
        if offer := self.supply.next(schedule.trainees, schedule.table, whole, 0.9 * left):
            model = offer.model.model_copy(update={"also_refit": also})
            schedule.add(offer.name, self.resolve(offer.name, model), offer.allowance)

    def seconds_for(self, trainee: Trainee, schedule: Schedule) -> float | None:
        """A model's share of what is left. A recipe cannot record a cut in a later layer."""
        self.members, self.layer = self.joining + len(schedule.trainees), schedule.layer
        if schedule.layer > 1:
            return None
        slots = schedule.shop.executor.slots
        own = sum(waiting is trainee for waiting, _ in schedule.waiting)
        refit = trainee.size > len(schedule.table.all_splits)
        own += slots * (refit and trainee.spec.unit is not None and own > 0)
        # A usable stack comes first, so the models that wait behind it count for less.
        waves = math.ceil(own / slots) + 0.4 * max(len(schedule.waiting) - own, 0) / slots
        return max(min(self._left() / waves, trainee.allowance or math.inf), 0.01)

    def is_over(self, layer: int) -> bool:
        self.layer = layer
        return self._left() < -0.03 * self.whole

    def _left(self) -> float:
        later = _LATER_LAYERS * self.whole if self.layer == 1 < self.depth else 0
        return self.end - time.monotonic() - self._closing() - later

    def _closing(self) -> float:
        """A guess at the seconds that combining, judging and writing will take."""
        rest = 0.2 + self.shape.rows * self.shape.trees * 2e-6
        return min(rest + self._combining(), _MOST_CLOSING * self.whole)

    def _combining(self) -> float:
        numbers, members = self.shape.rows * self.shape.trees, max(self.members, 1)
        if self.scoring:
            return members * self.scoring * STEPS * 6
        if self.combiner == "greedy":
            return members * (0.03 + numbers * 8e-6)
        if self.combiner not in ("auto", "mean", "rank", "vote"):
            return 0.15 * self.whole
        if self.shape.problem.task == "regression":
            return members * (0.001 + numbers * (2e-6 if self.shape.problem.absolute else 3e-7))
        return min(members * (0.004 + numbers * 1.5e-6), 0.3 + min(numbers * 5e-5, 5))
