"""Fits on the workers of a Dask scheduler.

Each fit is pinned to the worker that stacklab's scheduler chose. Left to itself, Dask would queue
fits behind the one worker that has the table, and would drop the other copies between two fits.
"""

import pickle
import uuid
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from stacklab.engine.allocation import Machine
from stacklab.engine.executors.dask_registry import WorkerRegistry, connect
from stacklab.engine.executors.dask_worker import DaskWorkerPool, set_threads
from stacklab.engine.executors.payload import Payload, sources_behind
from stacklab.engine.fit import FitError, FitJob, LayerData, Outcome
from stacklab.events import FitProgressed, FitStarted


@dataclass
class _RemoteFit:
    job: FitJob
    worker: str
    task: Any = None


class DaskExecutor:
    """`cores` is the size of the cluster that the address "local" starts."""

    def __init__(self, address: str, cores: int, log: Path) -> None:
        self.log, self.topic = log, f"stacklab-{uuid.uuid4().hex}"
        self.remote_fits: dict[Future[Outcome], _RemoteFit] = {}
        self.reports: deque[FitStarted | FitProgressed] = deque()
        self.failures: deque[tuple[Future[Outcome], BaseException]] = deque()
        self.shared: tuple[str, Any] | None = None  # a table's handle, and Dask's future of it
        self.pools: dict[str, Any] = {}
        self.sources = cache(sources_behind)
        with ExitStack() as cleanup:
            self.client = connect(address, cores, cleanup)
            self.registry = WorkerRegistry(
                self.client, lambda text: self._log(f"{text}\n".encode())
            )
            self.client.subscribe_topic(self.topic, self._on_progress)
            self.cleanup = cleanup.pop_all()

    @property
    def machines(self) -> Mapping[str, Machine]:
        return self.registry.machines

    def submit(self, layer_data: LayerData, job: FitJob, machine: str) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        remote = self.remote_fits[outcome] = _RemoteFit(job, machine)
        try:
            pool = self._pool_on(layer_data, machine)
            sent = pickle.dumps(Payload.of(job, self.sources(tuple(job.spec.code))))
            remote.task = self._submit_to(machine, DaskWorkerPool.fit, pool, sent, self.topic)
            remote.task.add_done_callback(partial(self._collect, outcome))
        except OSError as error:  # the worker has just left
            self.failures.append((outcome, error))
        return outcome

    def set_threads(self, future: Future[Outcome], threads: int) -> None:
        if (remote := self.remote_fits.get(future)) and remote.task:
            with suppress(OSError):  # the worker has just left, as the registry will soon show
                self.client.run(set_threads, remote.task.key, threads, workers=[remote.worker])

    def cancel(self, future: Future[Outcome]) -> None:
        if (remote := self.remote_fits.pop(future, None)) and remote.task:
            remote.task.release()

    def progress(self) -> list[FitStarted | FitProgressed]:
        """This is also when the fits of a lost worker are given up."""
        self.remote_fits = {f: fit for f, fit in self.remote_fits.items() if not f.done()}
        while self.failures:
            outcome, error = self.failures.popleft()
            if outcome in self.remote_fits:
                self._give_up(outcome, f"{type(error).__name__}: {error}")
        if self.registry.refresh():
            for outcome, remote in list(self.remote_fits.items()):
                if remote.worker not in self.machines:
                    self._give_up(outcome, f"the worker at {remote.worker} was lost")
            self.pools = {w: pool for w, pool in self.pools.items() if w in self.machines}
        return [self.reports.popleft() for _ in range(len(self.reports))]

    def close(self) -> None:
        self.cleanup.close()

    def _pool_on(self, layer_data: LayerData, worker: str) -> Any:
        """The table is uploaded to one worker, and the others fetch it from those that have it."""
        if self.shared and self.shared[0] != layer_data.handle:
            self.shared, self.pools = None, {}
        if worker not in self.pools:
            if not self.shared or self.shared[1].status != "finished":
                payload = Payload.of(layer_data, self.sources((layer_data.objective.metric.name,)))
                handle = self.client.scatter(payload, workers=[worker], hash=False, timeout=1)
                self.shared = layer_data.handle, handle
            self.pools[worker] = self._submit_to(worker, DaskWorkerPool, self.shared[1])
        return self.pools[worker]

    def _submit_to(self, worker: str, *call: Any) -> Any:
        return self.client.submit(*call, workers=[worker], pure=False)

    def _give_up(self, outcome: Future[Outcome], cause: str) -> None:
        remote = self.remote_fits[outcome]
        self._log(f"{remote.job.label}, fit {remote.job.number + 1}: {cause}\n".encode())
        if (pool := self.pools.get(remote.worker)) and pool.status != "finished":
            del self.pools[remote.worker]
        self.registry.suspend(remote.worker)
        self.cancel(outcome)
        _set_outcome(outcome, FitError(cause, is_lost=True))

    def _collect(self, outcome: Future[Outcome], task: Any) -> None:
        """Dask calls this, as it does `_on_progress`, in a thread of its own."""
        try:
            result, printed = task.result()
        except BaseException as error:  # a cancelled task raises no Exception
            self.failures.append((outcome, error))
        else:
            self._log(printed)
            _set_outcome(outcome, pickle.loads(result))

    def _on_progress(self, event: tuple[float, bytes]) -> None:
        self.reports.extend(pickle.loads(event[1]))

    def _log(self, text: bytes) -> None:
        if text:
            with suppress(OSError), self.log.open("ab") as log:
                log.write(text)


def _set_outcome(outcome: Future[Outcome], result: Outcome) -> None:
    with suppress(InvalidStateError):  # a fit that was given up for lost came back after all
        outcome.set_result(result)
