"""The models of a layer: while they train, and once they have predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from stacklab.core import Array
from stacklab.engine.cache_keys import digest
from stacklab.engine.fit import FitResult, LayerData
from stacklab.engine.meta_features import average
from stacklab.events import ModelStatus, Source, label
from stacklab.models.spec import ModelSpec

T = TypeVar("T")


@dataclass(frozen=True)
class Member:
    """A model's predictions, however they came about."""

    name: str
    layer: int
    source: Source
    key: str
    oof: Array  # over all rows; NaN where there is none
    test: Array | None
    seconds: float = 0.0
    nested: Array | None = None  # for each block of folds, the predictions made without it
    nested_key: str = ""
    optimistic: bool = False
    models: Sequence[Any] = ()  # those that predict new rows, if no store keeps them

    @property
    def label(self) -> str:
        return label(self.name, self.layer)


@dataclass(eq=False)
class ModelState:
    """A model of a layer, while its fits come in."""

    name: str
    layer: int
    spec: ModelSpec
    size: int  # how many fits it needs
    fingerprint: str
    allowance: float | None = None  # under a budget, seconds for each fit
    nested: range = range(0)  # the places of its nested fits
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

    def own_places(self) -> list[int]:
        """Those of the fits that make the member: its folds, and any refit."""
        return [index for index in range(self.size) if index not in self.nested]

    def spares_refit(self) -> bool:
        """If all that it lacks is the refit of `also_refit`, it goes without from now on."""
        if not self.spec.model.also_refit or set(self.fits) != set(range(self.size - 1)):
            return False
        model = self.spec.model.model_copy(update={"also_refit": False})
        self.spec, self.size = replace(self.spec, model=model), self.size - 1
        return True

    def assemble(self, layer_data: LayerData, refit: bool) -> None:
        """Make the member out of the finished fits, and let go of their arrays."""
        fits = [self.fits[index] for index in range(self.size)]
        shipped = shipped_fits(self.own_places(), self.spec, refit)
        tests = [test for index in shipped if (test := fits[index].test) is not None]
        validation = [fit.validation for fit in fits if fit.validation is not None]
        self.member = Member(
            self.name,
            self.layer,
            "trained",
            key=member_key([self.keys[index] for index in self.own_places()], self.spec, refit),
            oof=layer_data.out_of_fold(validation[: len(layer_data.splits)]),
            test=average(tests) if tests else None,
            seconds=self.seconds,
            nested=layer_data.by_block(validation),
            nested_key=digest(*(self.keys[index] for index in self.nested)),
            optimistic=layer_data.optimistic,
            models=[self.models[index] for index in shipped] if self.models else (),
        )
        self.fits = {
            index: replace(fit, validation=None, test=None) for index, fit in enumerate(fits)
        }


def fit_count(folds: int, spec: ModelSpec, refit: bool) -> int:
    return folds + (refit or spec.model.also_refit)


def shipped_fits(fits: Sequence[T], spec: ModelSpec, refit: bool) -> Sequence[T]:
    """Of a model's fits in order, those whose mean predicts new rows."""
    if spec.model.also_refit and not refit:
        return [*fits[:-1], *[fits[-1]] * (len(fits) - 1)]
    return fits[-1:] if refit else fits


def member_key(keys: Sequence[str], spec: ModelSpec, refit: bool) -> str:
    return digest(*keys, *shipped_fits(keys, spec, refit))
