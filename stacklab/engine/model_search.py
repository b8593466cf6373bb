"""Which model a budget buys next.

The default models come first, in their order. After that, each family of models gets time in
proportion to the weight that its members hold in a quick combiner, and spends it on variants.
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
from stacklab.models.portfolio import DatasetStats, opener_count, ranked
from stacklab.models.variants import guessed_seconds, variant
from stacklab.recipe import Model

_MOST_MEMBERS = 200
_RATES = (0.015, 0.02, 0.03, 0.045, 0.07, 0.1, 0.14, 0.2, 0.3)
_MOST_OF_WHOLE = {"lgbm": np.inf, "mlp": 0.6}  # the share that one model may take
_CURIOSITY = 0.04  # the weight that a family is credited with beyond its own


@dataclass(frozen=True)
class Candidate:
    name: str
    family: str
    model: Model
    guess: float  # seconds of one fit, before any was measured
    allowance: float


@dataclass
class ModelSearch:
    stats: DatasetStats
    seed: int
    made: dict[str, Candidate] = field(default_factory=dict)

    def next(
        self, states: Sequence[ModelState], layer_data: LayerData, whole: float, left: float
    ) -> Candidate | None:
        """`whole` and `left` are seconds per fit, if one model had all the time or the rest."""
        if len(self.made) >= _MOST_MEMBERS:
            return None
        counts = Counter(candidate.family for candidate in self.made.values())
        broken = {self.made[t.name].family for t in states if t.status in ("failed", "skipped")}
        families = [family for family in ranked(self.stats) if family not in broken]
        desperate = all(state.status in ("failed", "skipped") for state in states)
        openers = families if desperate else families[: opener_count(self.stats)]
        fresh = [family for family in openers if not counts[family]]
        if desperate and not fresh:
            return None
        for family in chain(fresh, self._by_worth(families, states, layer_data)):
            candidate = self._offer(family, counts[family] + 1, states, whole, left, desperate)
            if candidate:
                self.made[candidate.name] = candidate
                return candidate
        return None

    def _offer(
        self,
        family: str,
        number: int,
        states: Sequence[ModelState],
        whole: float,
        left: float,
        needed: bool,
    ) -> Candidate | None:
        model = variant(family, number, self.stats, self.seed)
        guess = guessed_seconds(model, self.stats)
        slowness = self._slowness(family, model.use, states)
        if model.use == "lgbm":
            # Its time goes as one over the learning rate, so the rate is set to suit the budget.
            aim = min(whole * (0.15 if number == 1 else 0.1), left * 0.8)
            fitting = (rate for rate in _RATES if guess * slowness / rate <= aim)
            rate = next(fitting, _RATES[-1])
            if rate > 0.1:  # a poor model is no bargain, so it may take longer
                aim = min(whole * 0.6, left * 0.8)
                rate = next((r for r in _RATES[5:] if guess * slowness / r <= aim), _RATES[-1])
            elif number == 1 or whole < 15:
                rate = max(rate, 0.045 if whole < 6 else 0.03)
            model = model.model_copy(update={"params": model.params | {"learning_rate": rate}})
            guess /= rate
        expected = guess * slowness
        if not needed and expected * (0.6 if model.use in ("lgbm", "mlp") else 1.3) > left:
            return None
        if not needed and expected > whole * _MOST_OF_WHOLE.get(model.use, 0.35):
            return None
        name = family if number == 1 else f"{family}-{number}"
        return Candidate(name, family, model, guess, max(1.5 * expected, 0.3 * whole))

    def _slowness(self, family: str, use: str, states: Sequence[ModelState]) -> float:
        """How much longer than guessed the family's fits took, or else those of its kind."""
        ratios: dict[bool, list[float]] = {True: [], False: []}
        for state in states:
            candidate = self.made[state.name]
            if state.fits and candidate.model.use == use:
                seconds = fmean(
                    fit.seconds * (1.5 if fit.cut else 1) for fit in state.fits.values()
                )
                ratios[candidate.family == family].append(seconds / candidate.guess)
        known = ratios[True][-4:] or ratios[False]
        return geometric_mean(known) if known else 1.0

    def _by_worth(
        self, families: list[str], states: Sequence[ModelState], layer_data: LayerData
    ) -> Iterator[str]:
        done = [(self.made[t.name].family, t.member.oof) for t in states if t.member]
        worth = dict.fromkeys(ranked(self.stats), _CURIOSITY)
        if done:
            known = np.flatnonzero(np.isfinite(done[0][1].reshape(len(done[0][1]), -1)[:, 0]))
            some = known[:: done[0][1].size // 30_000 + 1]
            rows, inputs = (
                layer_data.data.targets[some],
                MetaFeatures([oof for _, oof in done])[some],
            )
            blend = least_squares(
                inputs, layer_data.objective.problem.one_hot(rows.target), rows.scaled_weights
            )
            for (family, _), share in zip(done, blend.shares, strict=True):
                worth[family] += share
        spent: dict[str, list[float]] = {family: [] for family in worth}
        for state in states:
            candidate = self.made[state.name]
            each = [fit.seconds for fit in state.fits.values()] or [candidate.guess]
            spent[candidate.family].append(fmean(each) + 0.05)
        untried = [0.2 * sum(map(sum, spent.values())) / max(len(states), 1)]
        # Each further variant of a family is likelier to repeat what it has.
        costs = {f: sum(own or untried) * (1 + len(own) / 10) for f, own in spent.items()}
        yield from sorted(families, key=lambda family: costs[family] / worth[family])
