"""The models of a layer: their state while they train, and their predictions afterwards."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeVar

import numpy as np

from stacklab.core import Array
from stacklab.engine.allocation import Demand
from stacklab.engine.cache_keys import digest, fit_key
from stacklab.engine.fit import FitJob, FitResult, LayerData, refit_rounds
from stacklab.engine.meta_features import MetaFeatures, average
from stacklab.events import ModelStatus, Source, label
from stacklab.models.spec import ModelSpec

T = TypeVar("T")
NOT_CONTINUED = "Tried on the first fold only: other models added more."  # of a probe


@dataclass(frozen=True)
class Member:
    """A model's predictions, whether this run trained it or not."""

    name: str
    layer: int
    source: Source
    key: str  # a hash of all that its predictions depend on
    oof: Array  # over all rows; NaN where there is none
    test: Array | None
    seconds: float = 0.0
    nested: Array | None = None  # for each block of folds, the predictions made without it
    nested_key: str = ""
    optimistic: bool = False
    models: Sequence[Any] = ()  # those that predict new rows, if no store keeps them
    stored_as: str = ""  # its name in the lab, if a store keeps it

    @property
    def label(self) -> str:
        return label(self.name, self.layer)


def meta_features(
    members: Sequence[Member], features: Any = None, test_features: Any = None
) -> tuple[MetaFeatures, MetaFeatures | None]:
    """What a step reads, for the training rows and any test rows. Features are passed through."""
    train = MetaFeatures([m.oof for m in members], features, nested=[m.nested for m in members])
    if not (tests := [member.test for member in members if member.test is not None]):
        return train, None
    return train, MetaFeatures(tests, test_features)


@dataclass(eq=False)
class ModelState:
    """A model of a layer, while its fits come in. They are known by their numbers.

    Each seed in turn has its folds, its nested fits and any refit.
    """

    name: str
    layer: int
    spec: ModelSpec
    fits_per_seed: int
    fingerprints: list[str]  # by seed
    seconds_per_fit: float | None = None  # the most that a budget allows
    nested: range = range(0)  # the indexes of a seed's nested fits
    demand: Demand = field(default_factory=Demand)  # of one fit
    losses: Counter[int] = field(default_factory=Counter)  # how often a cluster lost each fit
    fits: dict[int, FitResult] = field(default_factory=dict)
    keys: dict[int, str] = field(default_factory=dict)
    models: dict[int, Any] = field(default_factory=dict)  # if no store keeps them
    held: list[FitJob] = field(default_factory=list)  # of a probe: all its jobs but the first
    status: ModelStatus | None = None
    reason: str | None = None
    member: Member | None = None
    dropped_seeds: int = 0  # those that did not finish
    seeds_agree: bool = False  # it has several, and they all predict the same

    @property
    def label(self) -> str:
        return label(self.name, self.layer)

    @property
    def is_probe(self) -> bool:
        return bool(self.held) and self.status is None

    def first_fold(self, rows: Array) -> Array | None:
        """Its predictions of the first fold's validation `rows`, once it has them."""
        if self.member:
            return np.asarray(self.member.oof[rows])
        return self.fits[0].validation if 0 in self.fits and self.status is None else None

    @property
    def fit_count(self) -> int:
        return self.fits_per_seed * self.spec.seeds

    @property
    def finished_seeds(self) -> int:
        """Those before the first that lacks a fit."""
        return next(n for n in count() if n not in self.fits) // self.fits_per_seed

    def job(self, seed: int, index: int, rounds: int | None = None) -> FitJob:
        offset = seed * self.fits_per_seed
        return FitJob(self.label, self.spec.for_seed(seed), index, rounds, offset=offset)

    def seed_of(self, job: FitJob) -> int:
        return job.offset // self.fits_per_seed

    def key_of(self, job: FitJob, layer_data: LayerData, cut: int) -> str:
        return fit_key(layer_data, job, self.fingerprints[self.seed_of(job)], cut)

    def refit_after(self, job: FitJob) -> FitJob | None:
        """The refit of a model that stops early, if it is now all that the job's seed lacks."""
        refit = self.nested.stop
        if not self.spec.unit or self.fits_per_seed == refit or job.index == refit:
            return None
        if any(job.offset + index not in self.fits for index in range(refit)):
            return None
        folds = [self.fits[job.offset + index] for index in range(self.nested.start)]
        return self.job(self.seed_of(job), refit, refit_rounds(self.spec, folds))

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    @property
    def cuts(self) -> tuple[int, ...]:
        """For each fit, the step at which a budget cut it short. Empty if it cut none."""
        cuts = tuple(fit.cut for _, fit in sorted(self.fits.items()))
        return cuts if any(cuts) else ()

    def predicting_fits(self, refit: bool) -> Sequence[int]:
        """The fits whose mean predicts new rows."""
        return predicting_fits(range(self.fit_count), self.nested, self.spec, refit)

    def keep_what_finished(self) -> bool:
        """Go without unfinished seeds, or the refit of `also_refit`. Tells if a model is left."""
        asked, seeds = self.spec.seeds, self.finished_seeds
        if not seeds:
            has_folds = self.fits.keys() >= set(range(self.nested.stop))
            if not (self.spec.model.also_refit and has_folds):
                return False
            self.spec = self.spec.with_settings(also_refit=False)
            self.fits_per_seed, seeds = self.nested.stop, 1
        if seeds < asked:
            self.spec, self.dropped_seeds = self.spec.with_settings(seeds=seeds), asked - seeds
        self.fits = {number: self.fits[number] for number in range(self.fit_count)}
        self.keys = {number: self.keys[number] for number in range(self.fit_count)}
        return True

    def assemble(self, layer_data: LayerData, refit: bool) -> None:
        """Make the member out of the finished fits, and let go of their arrays."""
        fits = [self.fits[index] for index in range(self.fit_count)]
        keys = [self.keys[index] for index in range(self.fit_count)]
        key, nested_key = member_keys(keys, self.nested, self.spec, refit)
        predicting = self.predicting_fits(refit)
        tests = [test for index in predicting if (test := fits[index].test) is not None]
        by_seed = [
            [fit.validation for fit in own if fit.validation is not None]
            for own in _by_seed(fits, self.spec)
        ]
        by_split = list(zip(*by_seed, strict=True))
        validation = [average(seeds) for seeds in by_split]
        agree = (np.array_equal(first, other) for first, *others in by_split for other in others)
        self.seeds_agree = len(by_seed) > 1 and all(agree)
        self.member = Member(
            self.name,
            self.layer,
            "trained",
            key=key,
            oof=layer_data.out_of_fold(validation[: len(layer_data.splits)]),
            test=average(tests) if tests else None,
            seconds=self.seconds,
            nested=layer_data.by_block(validation),
            nested_key=nested_key,
            optimistic=layer_data.optimistic,
            models=[self.models[index] for index in predicting] if self.models else (),
        )
        self.fits = {i: replace(fit, validation=None, test=None) for i, fit in enumerate(fits)}


@dataclass
class LayerState:
    """A layer while it trains. The scheduler changes it, and a budget reads it."""

    number: int
    data: LayerData
    refit: bool
    models: list[ModelState] = field(default_factory=list)
    waiting: deque[tuple[ModelState, FitJob]] = field(default_factory=deque)


def count_fits(splits: int, spec: ModelSpec, refit: bool) -> int:
    """Of one seed."""
    return splits + (refit or spec.model.also_refit)


def predicting_fits(fits: Sequence[T], nested: range, spec: ModelSpec, refit: bool) -> list[T]:
    """Of all a model's fits, those whose mean predicts new rows."""
    predicting: list[T] = []
    for own in _by_seed(fits, spec):
        folds = own[: nested.start]
        predicting += own[-1:] if refit else folds
        if spec.model.also_refit and not refit:  # it weighs as much as all the folds together
            predicting += [own[-1]] * len(folds)
    return predicting


def member_keys(
    fit_keys: Sequence[str], nested: range, spec: ModelSpec, refit: bool
) -> tuple[str, str]:
    """The key of a member's predictions, and that of its nested predictions."""
    seeds = _by_seed(fit_keys, spec)
    not_nested = [key for own in seeds for index, key in enumerate(own) if index not in nested]
    key = digest(*not_nested, *predicting_fits(fit_keys, nested, spec, refit))
    return key, digest(*(own[index] for own in seeds for index in nested))


def _by_seed(fits: Sequence[T], spec: ModelSpec) -> list[Sequence[T]]:
    size = len(fits) // spec.seeds
    return [fits[start : start + size] for start in range(0, len(fits), size)]
