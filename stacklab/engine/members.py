"""The models of a layer: their state while they train, and their predictions afterwards."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from stacklab.core import Array
from stacklab.engine.cache_keys import digest
from stacklab.engine.fit import FitJob, FitResult, LayerData
from stacklab.engine.meta_features import MetaFeatures, average
from stacklab.events import ModelStatus, Source, label
from stacklab.models.spec import ModelSpec

T = TypeVar("T")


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
    """A model of a layer, while its fits come in. They are known by their indexes."""

    name: str
    layer: int
    spec: ModelSpec
    fit_count: int
    fingerprint: str
    seconds_per_fit: float | None = None  # the most that a budget allows
    nested: range = range(0)  # the indexes of its nested fits
    fits: dict[int, FitResult] = field(default_factory=dict)
    keys: dict[int, str] = field(default_factory=dict)
    models: dict[int, Any] = field(default_factory=dict)  # if no store keeps them
    status: ModelStatus | None = None
    reason: str | None = None
    member: Member | None = None

    @property
    def label(self) -> str:
        return label(self.name, self.layer)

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
        not_nested = [index for index in range(self.fit_count) if index not in self.nested]
        return predicting_fits(not_nested, self.spec, refit)

    def drop_optional_refit(self) -> bool:
        """If all that it lacks is the refit of `also_refit`, it goes without. Tells whether so."""
        if not self.spec.model.also_refit or set(self.fits) != set(range(self.fit_count - 1)):
            return False
        model = self.spec.model.model_copy(update={"also_refit": False})
        self.spec, self.fit_count = replace(self.spec, model=model), self.fit_count - 1
        return True

    def assemble(self, layer_data: LayerData, refit: bool) -> None:
        """Make the member out of the finished fits, and let go of their arrays."""
        fits = [self.fits[index] for index in range(self.fit_count)]
        keys = [self.keys[index] for index in range(self.fit_count)]
        key, nested_key = member_keys(keys, self.nested, self.spec, refit)
        predicting = self.predicting_fits(refit)
        tests = [test for index in predicting if (test := fits[index].test) is not None]
        validation = [fit.validation for fit in fits if fit.validation is not None]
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
    return splits + (refit or spec.model.also_refit)


def predicting_fits(fits: Sequence[T], spec: ModelSpec, refit: bool) -> Sequence[T]:
    """Of a model's folds and its refit, those whose mean predicts new rows."""
    if refit:
        return fits[-1:]
    if spec.model.also_refit:  # it weighs as much as all the folds together
        *folds, last = fits
        return [*folds, *[last] * len(folds)]
    return fits


def member_keys(
    fit_keys: Sequence[str], nested: range, spec: ModelSpec, refit: bool
) -> tuple[str, str]:
    """The key of a member's predictions, and that of its nested predictions."""
    not_nested = [key for index, key in enumerate(fit_keys) if index not in nested]
    key = digest(*not_nested, *predicting_fits(not_nested, spec, refit))
    return key, digest(*(fit_keys[index] for index in nested))
