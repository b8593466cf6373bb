"""Keeping a run within its seconds. Nothing else in the engine decides by the clock."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stacklab.core.targets import Targets
from stacklab.engine.ensemble.greedy import STEPS
from stacklab.engine.members import ModelState
from stacklab.engine.model_search import ModelSearch
from stacklab.engine.scheduler import Scheduler
from stacklab.metrics.objective import Objective
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model

_LATER_LAYERS = 0.2  # their share of the time
_MOST_CLOSING = 0.4
_REFIT = 1.2  # what one takes, in fits of a fold
_NESTED = 0.8  # likewise
_ROWS_A_SECOND = 500  # with fewer for each core, a refit buys more than another model would


@dataclass
class TimeBudget:
    """With `resolve`, it also chooses the first layer's models."""

    end: float  # on the monotonic clock
    stats: DatasetStats
    depth: int
    joining: int  # members that need no training
    resolve: Callable[[str, Model], ModelSpec] | None
    seed: int
    combiner: str
    objective: Objective
    targets: Targets

    def __post_init__(self) -> None:
        self.search, self.members, self.layer = ModelSearch(self.stats, self.seed), self.joining, 1
        self.scoring = 0.0  # the seconds of a foreign metric, which `auto` climbs as `greedy` does
        if self.combiner in ("auto", "greedy") and self.objective.metric.is_black_box:
            one_hot, began = self.objective.problem.one_hot(self.targets.target), time.monotonic()
            self.objective.search_score(
                self.targets, (one_hot + np.roll(one_hot, 1, axis=0) / 2) / 1.5
            )
            self.scoring = time.monotonic() - began
        self.whole = self.end - time.monotonic()

    def another(self, scheduler: Scheduler) -> None:
        if not self.resolve or scheduler.layer > 1:
            return
        self.members = self.joining + len(scheduler.states) + 1
        if self._combining() > _MOST_CLOSING * self.whole and any(
            state.status in (None, "done") for state in scheduler.states
        ):
            return
        folds = len(scheduler.layer_data.splits) + _NESTED * len(scheduler.layer_data.nested)
        slots = scheduler.context.executor.slots
        roomy = self.stats.rows * self.stats.trees < _ROWS_A_SECOND * self.whole * slots
        # The last models go without: the other cores would idle while their refits ran.
        also = roomy and scheduler.layer_data.test is not None and self._left() > 0.15 * self.whole
        refit = scheduler.refit or also
        whole = self.whole * min(slots / (folds + _REFIT * refit), 1)
        left = self._left() / (math.ceil(folds / slots) + _REFIT * refit)
        if candidate := self.search.next(scheduler.states, scheduler.layer_data, whole, 0.9 * left):
            model = candidate.model.model_copy(update={"also_refit": also})
            scheduler.add(candidate.name, self.resolve(candidate.name, model), candidate.allowance)

    def seconds_for(self, state: ModelState, scheduler: Scheduler) -> float | None:
        """A model's share of what is left. A recipe cannot record a cut in a later layer."""
        self.members, self.layer = self.joining + len(scheduler.states), scheduler.layer
        if scheduler.layer > 1:
            return None
        slots = scheduler.context.executor.slots
        own = sum(waiting is state for waiting, _ in scheduler.waiting)
        refit = state.size > len(scheduler.layer_data.all_splits)
        own += slots * (refit and state.spec.unit is not None and own > 0)
        # A usable stack comes first, so the models that wait behind it count for less.
        waves = math.ceil(own / slots) + 0.4 * max(len(scheduler.waiting) - own, 0) / slots
        return max(min(self._left() / waves, state.allowance or math.inf), 0.01)

    def is_over(self, layer: int) -> bool:
        self.layer = layer
        return self._left() < -0.03 * self.whole

    def _left(self) -> float:
        later = _LATER_LAYERS * self.whole if self.layer == 1 < self.depth else 0
        return self.end - time.monotonic() - self._closing() - later

    def _closing(self) -> float:
        """A guess at the seconds that combining, judging and writing will take."""
        rest = 0.2 + self.stats.rows * self.stats.trees * 2e-6
        return min(rest + self._combining(), _MOST_CLOSING * self.whole)

    def _combining(self) -> float:
        numbers, members = self.stats.rows * self.stats.trees, max(self.members, 1)
        if self.scoring:
            return members * self.scoring * STEPS * 6
        if self.combiner == "greedy":
            return members * (0.03 + numbers * 8e-6)
        if self.combiner not in ("auto", "mean", "rank", "vote"):
            return 0.15 * self.whole
        if self.stats.problem.task == "regression":
            return members * (0.001 + numbers * (2e-6 if self.stats.problem.absolute else 3e-7))
        return min(members * (0.004 + numbers * 1.5e-6), 0.3 + min(numbers * 5e-5, 5))
