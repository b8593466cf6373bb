"""What the scheduler needs of a place where fits run."""

from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol

from stacklab.events import FitProgressed, FitStarted

if TYPE_CHECKING:
    from stacklab.engine.fit import FitJob, LayerData, Outcome


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many fits it takes at once."""

    def submit(self, layer_data: "LayerData", job: "FitJob") -> "Future[Outcome]":
        """Start a fit in a free slot. If its worker is lost, the outcome is a FitError."""

    def cancel(self, future: "Future[Outcome]") -> None:
        """End a running fit, and free its slot."""

    def progress(self) -> list[FitStarted | FitProgressed]:
        """What the running fits have reported since the last call."""

    def close(self) -> None: ...
