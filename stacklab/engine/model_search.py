"""Which model a time budget trains next.

The portfolio's models come first, in their order. A slow one starts as a probe: only its first
fold is trained, and the others follow if that fold adds to the stack. After that, each family (a
model of the portfolio and its variants) gets time in proportion to its weight in a quick combiner.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean

import numpy as np

from stacklab.core import Array
from stacklab.engine.ensemble.weights import least_squares
from stacklab.engine.fit import LayerData
from stacklab.engine.members import ModelState
from stacklab.engine.meta_features import MetaFeatures
from stacklab.models.catalogue import CATALOGUE, entry_of, variant
from stacklab.models.learning_rate import learning_rate_for
from stacklab.models.portfolio import ranked
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model

_ROWS_A_MEMBER, _MEMBERS = 25, (64, 200)  # on a short table, more members gain nothing
_EXPLORATION = 0.3  # a weight that the families share, so that none is given up
_FIRST_CAUTION = 2.5  # nothing has been timed yet, and some tables need far more rounds
_PROBED_SHARE = 0.025  # a model that would take more of the budget starts as a probe
_PROBES_SHARE = 0.25  # of the budget, for the probes that have not been continued
_PROBE_DELAY = 0.2  # in fits: what passes before a probe can be continued
_PROBE_ROWS = 800  # a smaller fold says too little
_LEAST_GAIN = 0.3  # in log likelihood, on a probe's fold
_SAMPLED_SHARE, _FEWEST_SAMPLED = 0.7, 50_000  # of the time left; rows
_SAMPLE_CELLS = 30_000  # of each member's predictions, for a quick combiner


@dataclass(frozen=True)
class Seconds:
    """For each fit, if one model had all of the budget or the rest of it."""

    total: float
    left: float
    left_after_probe: float  # with one fold done, and without a refit that it can spare


@dataclass(frozen=True)
class Candidate:
    name: str
    family: str
    model: Model
    guess: float  # seconds of one fit, before any was measured
    allowance: float  # seconds after which a fit is cut short
    is_probe: bool = False


@dataclass
class ModelSearch:
    stats: DatasetStats
    seed: int
    data: LayerData
    chosen: dict[str, Candidate] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.portfolio = ranked(self.stats)
        self.max_members = np.clip(self.stats.rows // _ROWS_A_MEMBER, *_MEMBERS)

    def next(
        self,
        states: Sequence[ModelState],
        seconds: Seconds,
        cores: int,
        held_up: Collection[str] = (),
    ) -> Candidate | ModelState | None:
        """A new model or a probe to continue, but none of the catalogue's entries `held_up`."""

        def use(option: Candidate | ModelState) -> str:
            return (option.model if isinstance(option, Candidate) else option.spec.model).use

        options = self._options(states, seconds, cores)
        found = next((option for option in options if use(option) not in held_up), None)
        if isinstance(found, Candidate):
            self.chosen[found.name] = found
        return found

    def _options(
        self, states: Sequence[ModelState], seconds: Seconds, cores: int
    ) -> Iterator[Candidate | ModelState]:
        """The best first. It is a generator, so that no combiner is fitted before it is needed."""
        counts = Counter(candidate.family for candidate in self.chosen.values())
        failed = [self.chosen[s.name].family for s in states if s.status in ("failed", "skipped")]
        families = [family for family in self.portfolio if family not in failed]
        untried = [family for family in families if not counts[family]]
        probes = [state for state in states if state.is_probe]
        if len(failed) + len(probes) == len(states):  # with no model yet, any is better than none
            yield from probes
            yield from (self._candidate(family, 1, states, seconds) for family in untried)
            return

        def new_model(family: str) -> Iterator[Candidate]:
            candidate = self._candidate(family, counts[family] + 1, states, seconds)
            entry, expected = entry_of(family), self._expected(candidate, states)
            is_probe = not counts[family] and self._pays_to_probe(expected / seconds.total, cores)
            needed = expected * (entry.time_margin + _PROBE_DELAY * is_probe)
            in_time = needed <= seconds.left and expected <= seconds.total * entry.max_share
            if in_time and len(states) - len(probes) < self.max_members:
                yield replace(candidate, is_probe=is_probe)

        paused = [s for s in probes if s.fits and s.seconds <= seconds.left_after_probe]
        worth = self._worth_continuing(paused, states)
        yield from (state for state in worth[:1] if state.seconds > seconds.left_after_probe / 2)
        for family in self._with_room_to_probe(untried, probes, states, seconds):
            yield from new_model(family)
        yield from worth
        # A probe that added nothing comes up here too, but late, as its weight is small.
        for family in self._by_weight_per_second(families, states):
            if own := [state for state in probes if self.chosen[state.name].family == family]:
                yield from (state for state in own if state in paused)
            else:
                yield from new_model(family)

    def _pays_to_probe(self, share: float, cores: int) -> bool:
        """Not with idle cores for the other folds, nor by time, whose first fold is not typical."""
        splits, is_by_time = self.data.splits, self.data.data.targets.times is not None
        is_telling = len(splits[0].validation) >= _PROBE_ROWS and not is_by_time
        return is_telling and cores < len(splits) and share > _PROBED_SHARE

    def _with_room_to_probe(
        self,
        untried: list[str],
        probes: list[ModelState],
        states: Sequence[ModelState],
        seconds: Seconds,
    ) -> list[str]:
        """So that each entry gets its turn, one may have half the room and half its presets."""
        shares: dict[str, float] = defaultdict(float)  # of the budget
        for probe in probes:
            fits = len(self.data.splits) * probe.spec.seeds
            shares[probe.spec.model.use] += self._seconds(probe, states) / fits / seconds.total
        if sum(shares.values()) >= _PROBES_SHARE:
            return []
        presets = Counter(entry_of(family).name for family in self.portfolio)
        held = Counter(probe.spec.model.use for probe in probes)
        full = {e for e in held if shares[e] >= _PROBES_SHARE / 2 or held[e] >= presets[e] / 2}
        return [family for family in untried if entry_of(family).name not in full]

    def _candidate(
        self, family: str, number: int, states: Sequence[ModelState], seconds: Seconds
    ) -> Candidate:
        model = variant(family, number, self.stats, self.seed)
        entry, slowdown = CATALOGUE[model.use], self._slowdown(family, model.use, states)
        guess = entry.fit_seconds(model, self.stats)
        if entry.has_learning_rate:
            cautious = guess * (slowdown if states else _FIRST_CAUTION)
            rate = learning_rate_for(cautious, seconds.total, seconds.left, number == 1)
            model = model.model_copy(update={"params": model.params | {"learning_rate": rate}})
            guess /= rate
        guess += self.stats.preparation_seconds(model)
        if entry.has_learning_rate and number == 1 and not any(state.member for state in states):
            model, guess = self._sampled(model, guess, seconds)
        name = family if number == 1 else f"{family}-{number}"
        allowance = max(1.5 * guess * slowdown, 0.25 * seconds.total)
        return Candidate(name, family, model, guess, allowance)

    def _sampled(self, model: Model, guess: float, seconds: Seconds) -> tuple[Model, float]:
        """With as many rows as there is time for, and the seconds that it then takes."""
        rows = max(self.stats.fit_rows * _SAMPLED_SHARE * seconds.left / guess, _FEWEST_SAMPLED)
        if rows >= self.stats.fit_rows:
            return model, guess
        sampled = model.model_copy(update={"max_rows": int(round(rows, -3))})
        return sampled, guess * rows / self.stats.fit_rows

    def _expected(self, candidate: Candidate, states: Sequence[ModelState]) -> float:
        return candidate.guess * self._slowdown(candidate.family, candidate.model.use, states)

    def _seconds(self, state: ModelState, states: Sequence[ModelState]) -> float:
        """Of one fit: as measured, or else as expected."""
        if state.fits:
            return state.seconds / len(state.fits)
        return self._expected(self.chosen[state.name], states)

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

    def _worth_continuing(
        self, paused: list[ModelState], states: Sequence[ModelState]
    ) -> list[ModelState]:
        """The probes whose first fold adds to the other models there, by gain per second."""
        if not paused or not (others := list(self._first_folds(states).values())):
            return []
        rows = self.data.splits[0].validation
        without, count = self._blend(MetaFeatures(others), rows)[1:]
        gains = {}
        for state in paused:
            own = state.first_fold(rows)
            assert own is not None
            with_it = self._blend(MetaFeatures([*others, own]), rows)[1]
            gains[state] = count / 2 * np.log(without / with_it)
        worth = [state for state in paused if gains[state] > _LEAST_GAIN]
        return sorted(worth, key=lambda state: -gains[state] / (state.seconds + 0.05) ** 0.5)

    def _by_weight_per_second(self, families: list[str], states: Sequence[ModelState]) -> list[str]:
        """By the time that each would have had after one more model, over its weight."""
        weights = dict.fromkeys(self.portfolio, _EXPLORATION / len(self.portfolio))
        for state, share in self._shares(states).items():
            weights[self.chosen[state.name].family] += share
        spent: dict[str, list[float]] = {family: [] for family in weights}
        for state in states:
            spent[self.chosen[state.name].family].append(self._seconds(state, states) + 0.05)
        usual = fmean(each for own in spent.values() for each in own)

        def cost(own: list[float]) -> float:
            # Each further variant of a family is likelier to repeat what it has.
            return (sum(own) + fmean(own or [usual]) / 2) * (1 + len(own) / 10)

        return sorted(families, key=lambda family: cost(spent[family]) / weights[family])

    def _shares(self, states: Sequence[ModelState]) -> dict[ModelState, float]:
        """The weights in the stack. A model that is still training is judged by its first fold."""
        shares: dict[ModelState, float] = {}
        rows = self.data.splits[0].validation
        first_folds = self._first_folds(states)
        if len(rows) >= _PROBE_ROWS and any(not state.member for state in first_folds):
            found = self._blend(MetaFeatures(list(first_folds.values())), rows)[0]
            shares = {s: share for s, share in zip(first_folds, found, strict=True) if not s.member}
        if oof := {state: state.member.oof for state in states if state.member}:
            first, *_ = oof.values()
            rows = np.flatnonzero(np.isfinite(first.reshape(len(first), -1)[:, 0]))
            found = self._blend(MetaFeatures(list(oof.values()))[rows], rows)[0]
            shares |= dict(zip(oof, found * (1 - sum(shares.values())), strict=True))
        return shares

    def _first_folds(self, states: Sequence[ModelState]) -> dict[ModelState, Array]:
        """Of the models that are in the stack, or on their way there."""
        rows = self.data.splits[0].validation
        found = {state: state.first_fold(rows) for state in states if not state.is_probe}
        return {state: own for state, own in found.items() if own is not None}

    def _blend(self, inputs: MetaFeatures, rows: Array) -> tuple[Array, float, int]:
        """A quick combiner's shares, its squared error, and how many of the rows it read."""
        sample = np.arange(0, len(rows), len(rows) * self.stats.trees // _SAMPLE_CELLS + 1)
        targets, inputs = self.data.data.targets[rows[sample]], inputs[sample]
        one_hot = self.data.objective.problem.one_hot(targets.target)
        combiner = least_squares(inputs, one_hot, targets.scaled_weights)
        error = targets.average((combiner(inputs) - one_hot) ** 2).sum()
        return combiner.shares, float(error) + 1e-300, len(sample)
