"""What the scheduler needs of a place where fits run."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol

from stacklab.engine.allocation import Machine
from stacklab.events import FitProgressed, FitStarted

if TYPE_CHECKING:
    from stacklab.engine.fit import FitJob, LayerData, Outcome


class Executor(Protocol):
    @property
    def machines(self) -> Mapping[str, Machine]:
        """Those that take fits now, by their names."""

    def submit(self, layer_data: "LayerData", job: "FitJob", machine: str) -> "Future[Outcome]":
        """Start a fit. If its worker is lost, the outcome is a FitError."""

    def set_threads(self, future: "Future[Outcome]", threads: int) -> None:
        """Let a running fit use more threads."""

    def cancel(self, future: "Future[Outcome]") -> None:
        """End a running fit."""

    def progress(self) -> list[FitStarted | FitProgressed]:
        """What the running fits have reported since the last call."""

    def close(self) -> None: ...
