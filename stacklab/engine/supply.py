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

from stacklab.engine.fit import Table
from stacklab.engine.inputs import Inputs
from stacklab.engine.members import Trainee
from stacklab.engine.weights import least_squares
from stacklab.models.portfolio import Shape, opener_count, ranked
from stacklab.models.variants import guessed_seconds, variant
from stacklab.recipe import Model

_MOST_MEMBERS = 200
_RATES = (0.015, 0.02, 0.03, 0.045, 0.07, 0.1, 0.14, 0.2, 0.3)
_MOST_OF_WHOLE = {"lgbm": np.inf, "mlp": 0.6}  # the share that one model may take
_CURIOSITY = 0.04  # the weight that a family is credited with beyond its own


@dataclass(frozen=True)
class Offer:
    name: str
    family: str
    model: Model
    guess: float  # seconds of one fit, before any was measured
    allowance: float


@dataclass
class Supply:
    shape: Shape
    seed: int
    made: dict[str, Offer] = field(default_factory=dict)

    def next(
        self, trainees: Sequence[Trainee], table: Table, whole: float, left: float
    ) -> Offer | None:
        """`whole` and `left` are seconds per fit, if one model had all the time or the rest."""
        if len(self.made) >= _MOST_MEMBERS:
            return None
        counts = Counter(offer.family for offer in self.made.values())
        broken = {self.made[t.name].family for t in trainees if t.status in ("failed", "skipped")}
        families = [family for family in ranked(self.shape) if family not in broken]
        desperate = all(trainee.status in ("failed", "skipped") for trainee in trainees)
        openers = families if desperate else families[: opener_count(self.shape)]
        fresh = [family for family in openers if not counts[family]]
        if desperate and not fresh:
            return None
        for family in chain(fresh, self._by_worth(families, trainees, table)):
            offer = self._offer(family, counts[family] + 1, trainees, whole, left, desperate)
            if offer:
                self.made[offer.name] = offer
                return offer
        return None

    def _offer(
        self,
        family: str,
        number: int,
        trainees: Sequence[Trainee],
        whole: float,
        left: float,
        needed: bool,
    ) -> Offer | None:
        model = variant(family, number, self.shape, self.seed)
        guess = guessed_seconds(model, self.shape)
        slowness = self._slowness(family, model.use, trainees)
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
        return Offer(name, family, model, guess, max(1.5 * expected, 0.3 * whole))

    def _slowness(self, family: str, use: str, trainees: Sequence[Trainee]) -> float:
        """How much longer than guessed the family's fits took, or else those of its kind."""
        ratios: dict[bool, list[float]] = {True: [], False: []}
        for trainee in trainees:
            offer = self.made[trainee.name]
            if trainee.fits and offer.model.use == use:
                seconds = fmean(
                    fit.seconds * (1.5 if fit.cut else 1) for fit in trainee.fits.values()
                )
                ratios[offer.family == family].append(seconds / offer.guess)
        known = ratios[True][-4:] or ratios[False]
        return geometric_mean(known) if known else 1.0

    def _by_worth(
        self, families: list[str], trainees: Sequence[Trainee], table: Table
    ) -> Iterator[str]:
        done = [(self.made[t.name].family, t.member.oof) for t in trainees if t.member]
        worth = dict.fromkeys(ranked(self.shape), _CURIOSITY)
        if done:
            known = np.flatnonzero(np.isfinite(done[0][1].reshape(len(done[0][1]), -1)[:, 0]))
            some = known[:: done[0][1].size // 30_000 + 1]
            rows, inputs = table.sample.rows[some], Inputs([oof for _, oof in done])[some]
            blend = least_squares(inputs, table.goal.problem.ideal(rows.target), rows.mass)
            for (family, _), share in zip(done, blend.shares, strict=True):
                worth[family] += share
        spent: dict[str, list[float]] = {family: [] for family in worth}
        for trainee in trainees:
            offer = self.made[trainee.name]
            each = [fit.seconds for fit in trainee.fits.values()] or [offer.guess]
            spent[offer.family].append(fmean(each) + 0.05)
        untried = [0.2 * sum(map(sum, spent.values())) / max(len(trainees), 1)]
        # Each further variant of a family is likelier to repeat what it has.
        costs = {f: sum(own or untried) * (1 + len(own) / 10) for f, own in spent.items()}
        yield from sorted(families, key=lambda family: costs[family] / worth[family])
