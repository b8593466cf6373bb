"""Which model a time budget trains next.

The default models come first, in their order. After that, each family (a default model and its
variants) gets time in proportion to the weight that its members have in a quick combiner.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean, geometric_mean

import numpy as np

from stacklab.engine.ensemble.weights import least_squares
from stacklab.engine.fit import LayerData
from stacklab.engine.members import ModelState
from stacklab.engine.meta_features import MetaFeatures
from stacklab.models.catalogue import CATALOGUE, variant
from stacklab.models.portfolio import count_before_variants, ranked
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model

_MAX_MEMBERS = 200
_EXPLORATION = 0.04  # added to each family's weight, so that none is given up


@dataclass(frozen=True)
class Candidate:
    name: str
    family: str
    model: Model
    guess: float  # seconds of one fit, before any was measured
    allowance: float  # seconds after which a fit is cut short


@dataclass
class ModelSearch:
    stats: DatasetStats
    seed: int
    chosen: dict[str, Candidate] = field(default_factory=dict)

    def next(
        self, states: Sequence[ModelState], layer_data: LayerData, total: float, left: float
    ) -> Candidate | None:
        """`total` and `left` are seconds per fit, if one model had all the time or the rest."""
        if len(self.chosen) >= _MAX_MEMBERS:
            return None
        counts = Counter(candidate.family for candidate in self.chosen.values())
        failed = [self.chosen[s.name].family for s in states if s.status in ("failed", "skipped")]
        families = [family for family in ranked(self.stats) if family not in failed]
        needed = len(failed) == len(states)  # there is no model yet, so any is better than none
        first = families if needed else families[: count_before_variants(self.stats)]
        untried = [family for family in first if not counts[family]]
        if needed and not untried:
            return None
        for family in chain(untried, self._by_weight_per_second(families, states, layer_data)):
            candidate = self._candidate(family, counts[family] + 1, states, total, left, needed)
            if candidate:
                self.chosen[candidate.name] = candidate
                return candidate
        return None

    def _candidate(
        self,
        family: str,
        number: int,
        states: Sequence[ModelState],
        total: float,
        left: float,
        needed: bool,
    ) -> Candidate | None:
        """A family's variant, unless it would take too long."""
        model = variant(family, number, self.stats, self.seed)
        entry, slowdown = CATALOGUE[model.use], self._slowdown(family, model.use, states)
        guess = entry.fit_seconds(model, self.stats)
        if entry.learning_rate:
            rate = entry.learning_rate(guess * slowdown, total, left, number == 1)
            model = model.model_copy(update={"params": model.params | {"learning_rate": rate}})
            guess /= rate
        expected = guess * slowdown
        too_slow = expected * entry.time_margin > left or expected > total * entry.max_share
        if too_slow and not needed:
            return None
        name = family if number == 1 else f"{family}-{number}"
        return Candidate(name, family, model, guess, max(1.5 * expected, 0.3 * total))

    def _slowdown(self, family: str, use: str, states: Sequence[ModelState]) -> float:
        """How much longer than guessed the family's fits took, or else others of its entry."""
        own: list[float] = []
        related: list[float] = []
        for state in states:
            candidate = self.chosen[state.name]
            if state.fits and candidate.model.use == use:
                seconds = fmean(f.seconds * (1.5 if f.cut else 1) for f in state.fits.values())
                (own if candidate.family == family else related).append(seconds / candidate.guess)
        return geometric_mean(ratios) if (ratios := own[-4:] or related) else 1.0

    def _by_weight_per_second(
        self, families: list[str], states: Sequence[ModelState], layer_data: LayerData
    ) -> Iterator[str]:
        """A generator, so that no combiner is fitted while an untried model will do."""
        weights = self._family_weights(states, layer_data)
        spent: dict[str, list[float]] = {family: [] for family in weights}
        for state in states:
            candidate = self.chosen[state.name]
            seconds = [fit.seconds for fit in state.fits.values()] or [candidate.guess]
            spent[candidate.family].append(fmean(seconds) + 0.05)
        untried = [0.2 * sum(map(sum, spent.values())) / max(len(states), 1)]
        # Each further variant of a family is likelier to repeat what it has.
        costs = {f: sum(own or untried) * (1 + len(own) / 10) for f, own in spent.items()}
        yield from sorted(families, key=lambda family: costs[family] / weights[family])

    def _family_weights(self, states: Sequence[ModelState], data: LayerData) -> dict[str, float]:
        weights = dict.fromkeys(ranked(self.stats), _EXPLORATION)
        if oof := {state.name: state.member.oof for state in states if state.member}:
            first, *_ = predictions = list(oof.values())
            predicted_rows = np.flatnonzero(np.isfinite(first.reshape(len(first), -1)[:, 0]))
            sample = predicted_rows[:: first.size // 30_000 + 1]
            targets, inputs = data.data.targets[sample], MetaFeatures(predictions)[sample]
            one_hot = data.objective.problem.one_hot(targets.target)
            combiner = least_squares(inputs, one_hot, targets.scaled_weights)
            for name, share in zip(oof, combiner.shares, strict=True):
                weights[self.chosen[name].family] += share
        return weights
