"""A combiner that first picks a few members. Cross-fitting it cross-fits the choice as well."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.combiners import Combiner, FittedCombiner, mean, rank, vote
from stacklab.engine.ensemble.greedy import selection_order
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.objective import Objective


@dataclass(frozen=True)
class FittedSubset:
    kept: list[int]  # the members that must predict, by their indexes
    combined: list[int]  # those of them that `blend` reads
    blend: FittedCombiner
    candidates: int

    @property
    def shares(self) -> Array | None:
        shares = self.blend.shares
        return None if shares is None else np.bincount(self.combined, shares, self.candidates)

    def __call__(self, inputs: MetaFeatures) -> Array:
        return self.blend(inputs.only(self.combined))


@dataclass(frozen=True)
class SubsetCombiner:
    """Forward selection of at most `limit` members, which `combiner` then combines."""

    combiner: Combiner
    limit: int
    layers: Sequence[int]  # of each member
    combines_all: bool  # the combiner reads every layer, and not only the last

    def __call__(
        self, inputs: MetaFeatures, targets: Targets, objective: Objective
    ) -> FittedSubset:
        kept = self._needed_for(selection_order(inputs, targets, objective, self._may_follow))
        last_layer = max(self.layers[index] for index in kept)
        combined = [i for i in kept if self.combines_all or self.layers[i] == last_layer]
        blend = self.combiner(inputs.only(combined), targets, objective)
        return FittedSubset(kept, combined, blend, len(inputs))

    def _may_follow(self, member: int, picks: list[int]) -> bool:
        if member in picks:  # a second pick stands for a larger weight
            return self.combiner not in (mean, rank, vote)
        return len(self._needed_for([*picks, member])) <= self.limit

    def _needed_for(self, picks: list[int]) -> list[int]:
        """A later layer's member reads the whole of the layer below."""
        last_layer = max(self.layers[index] for index in picks)
        below = (index for index, layer in enumerate(self.layers) if layer < last_layer)
        return sorted({*picks, *below})
