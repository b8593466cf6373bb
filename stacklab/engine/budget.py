"""Keeping a run within its seconds. Nothing else in the engine decides by the clock."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stacklab.engine.ensemble.greedy import STEPS
from stacklab.engine.fit import FitJob, LayerData
from stacklab.engine.folds import predicted_by
from stacklab.engine.members import LayerState, ModelState
from stacklab.engine.model_search import Candidate, ModelSearch, Seconds
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model

# Shares of the whole time.
_LATER_LAYERS = 0.2
_MOST_FOR_FINISHING = 0.4
_GRACE = 0.03
# Times of other fits, where that of a fold is 1.
_REFIT = 1.2
_NESTED = 0.8
_LEAST_TRAINING = 0.3  # seconds
_ROWS_A_SECOND = 500  # with fewer for each core, a refit gains more than another model would


class NewModel(NamedTuple):
    name: str
    spec: ModelSpec
    seconds_per_fit: float | None = None
    is_probe: bool = False


@dataclass
class TimeBudget:
    """It gives each fit its seconds. With `resolve`, it also chooses the first layer's models."""

    deadline: float  # on the monotonic clock
    first: LayerData
    stats: DatasetStats
    depth: int
    combiner: str
    seed: int
    resolve: Callable[[str, Model], ModelSpec] | None
    external_members: int = 0
    seeds: int = 1

    def __post_init__(self) -> None:
        self.search = ModelSearch(self.stats, self.seed, self.first)
        self.scored_cells = len(predicted_by(self.first.splits)) * self.stats.trees
        self.metric_seconds = self._time_the_metric()
        self.total = self.deadline - time.monotonic()

    def next_model(self, layer: LayerState, cores: int) -> NewModel | ModelState | None:
        """For an idle core: a new model, or a probe that is to be continued."""
        if not self.resolve or layer.number > 1:
            return None
        members = self._members(layer)
        has_stack = members > self.external_members
        if has_stack and self._combining_seconds(members + 1) > _MOST_FOR_FINISHING * self.total:
            return None

        left = self._seconds_left(layer, added=1)
        is_small = self.stats.rows * self.stats.trees < _ROWS_A_SECOND * self.total * cores
        # The last models go without: the other cores would idle while their refits ran.
        also_refit = is_small and layer.data.test is not None and left > 0.15 * self.total
        folds = len(layer.data.splits) + _NESTED * len(layer.data.nested)
        refit = _REFIT * (layer.refit or also_refit)
        total_per_fit = self.total * min(cores / (folds + refit) / self.seeds, 1)
        left_per_fit = left / (math.ceil(folds / cores) + refit)  # one seed makes a member
        after_probe = left / (max(math.ceil((folds - 1) / cores), 1) + _REFIT * layer.refit)
        seconds = Seconds(max(total_per_fit, 1e-9), 0.9 * left_per_fit, 0.75 * after_probe)
        held_up = {state.spec.model.use for state, _ in layer.waiting}  # for want of a GPU
        found = self.search.next(layer.models, seconds, cores, held_up)
        if not isinstance(found, Candidate):
            return found
        spec = self.resolve(found.name, found.model.model_copy(update={"also_refit": also_refit}))
        return NewModel(found.name, spec, found.allowance, found.is_probe)

    def seconds_for_fit(
        self, state: ModelState, job: FitJob, layer: LayerState, cores: int
    ) -> float | None:
        """A fit's share of what is left. A recipe cannot record a cut in a later layer.

        Only first seeds share the time. A later one that does not finish is left out.
        """
        if layer.number > 1:
            return None
        if job.offset:
            return state.seconds_per_fit
        first_seeds = [waiting for waiting, other in layer.waiting if not other.offset]
        own_fits = first_seeds.count(state)
        own_fits += len([later for later in state.held if not later.offset])
        if own_fits and state.spec.unit and state.fits_per_seed > len(layer.data.all_splits):
            own_fits += cores  # its refit can start only after the folds
        other_fits = max(len(first_seeds) - own_fits, 0)
        # A usable stack comes first, so the models that wait behind this one count for less.
        batches = math.ceil(own_fits / cores) + 0.4 * other_fits / cores
        seconds = min(self._seconds_left(layer) / batches, state.seconds_per_fit or math.inf)
        return max(seconds, 0.01)

    @property
    def least_seconds(self) -> float:
        """For one poor model, and for finishing."""
        return self._finishing_seconds(members=1) + _LEAST_TRAINING

    def is_over(self, layer: LayerState) -> bool:
        return self._seconds_left(layer) < -_GRACE * self.total

    def _members(self, layer: LayerState) -> int:
        """Those that the combiner will read, if all goes well."""
        own = [s for s in layer.models if s.status in (None, "done") and not s.is_probe]
        return self.external_members + len(own)

    def _seconds_left(self, layer: LayerState, added: int = 0) -> float:
        """For training this layer, once the later ones, the combiner and writing have theirs."""
        members = self._members(layer) + added
        reserved = min(self._finishing_seconds(max(members, 1)), _MOST_FOR_FINISHING * self.total)
        if layer.number == 1 < self.depth:
            reserved += _LATER_LAYERS * self.total
        return self.deadline - time.monotonic() - reserved

    def _finishing_seconds(self, members: int) -> float:
        return 0.2 + self.scored_cells * 2e-6 + self._combining_seconds(members)

    def _combining_seconds(self, members: int) -> float:
        cells = self.scored_cells
        if self.metric_seconds:
            return members * self.metric_seconds * STEPS * 6
        if self.combiner == "greedy":
            return members * (0.03 + cells * 8e-6)
        if self.combiner not in ("auto", "mean", "rank", "vote"):
            return 0.15 * self.total
        if self.stats.problem.task == "regression":
            return members * (0.001 + cells * (2e-6 if self.stats.problem.absolute else 3e-7))
        return min(members * (0.004 + cells * 1.5e-6), 0.3 + min(cells * 5e-5, 5))

    def _time_the_metric(self) -> float:
        """One call of a user's metric, where forward selection will call it very often."""
        objective, targets = self.first.objective, self.first.data.targets
        if self.combiner not in ("auto", "greedy") or not objective.metric.is_black_box:
            return 0.0
        one_hot, began = objective.problem.one_hot(targets.target), time.monotonic()
        objective.search_score(targets, (one_hot + np.roll(one_hot, 1, axis=0) / 2) / 1.5)
        return time.monotonic() - began
