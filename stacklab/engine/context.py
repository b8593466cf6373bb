"""Where a run's fits are trained and stored, and who hears of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from stacklab.engine.budget import TimeBudget
from stacklab.engine.executors.base import Executor
from stacklab.engine.fit import FitResult
from stacklab.engine.members import ModelState, count_fits
from stacklab.events import Emit, ModelPlanned, label
from stacklab.models.spec import ModelSpec


class FitStore(Protocol):
    def load(self, key: str) -> FitResult | None: ...

    def save(self, key: str, fit: FitResult, model: bytes) -> None: ...


@dataclass
class TrainingContext:
    """What all the layers of a run share."""

    executor: Executor
    store: FitStore | None = None
    emit: Emit = lambda _: None
    on_model_end: Callable[[ModelState], None] = lambda _: None
    stop_requests: Callable[[], set[str]] = set  # labels, or ALL_MODELS
    timeout: float | None = None  # for one fit
    budget: TimeBudget | None = None
    note: Callable[[str], None] = lambda _: None
    announced: set[str] = field(default_factory=set)

    def announce(
        self,
        name: str,
        layer: int,
        spec: ModelSpec,
        nested: range,
        refit: bool,
        probe: bool = False,
    ) -> None:
        """Say once that a model will be trained. `nested` has the indexes within each seed."""
        if label(name, layer) not in self.announced:
            self.announced.add(label(name, layer))
            size = count_fits(nested.stop, spec, refit)
            fits = size * spec.seeds
            planned = ModelPlanned(
                name=name,
                layer=layer,
                fits=fits,
                nested=tuple(number for number in range(fits) if number % size in nested),
                params=spec.model.params,
                seeds=spec.seeds,
                probe=probe,
            )
            self.emit(planned)
