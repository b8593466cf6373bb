"""Fits on the workers of a Dask scheduler.

Each fit is pinned to a worker with a free slot. Left to itself, Dask would queue fits behind the
one worker that has the table, and would drop the other workers' copies between two fits.
"""

import pickle
import uuid
from collections import Counter, deque
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from stacklab.engine.executors.dask_registry import WorkerRegistry, connect
from stacklab.engine.executors.dask_worker import DaskWorkerPool
from stacklab.engine.executors.payload import Payload, sources_behind
from stacklab.engine.fit import FitError, FitJob, LayerData, Outcome
from stacklab.events import FitProgressed, FitStarted

_TRIES = 3


@dataclass
class _RemoteFit:
    layer_data: LayerData
    job: FitJob
    worker: str | None = None  # None while it waits for one
    task: Any = None
    tries: int = 0


class DaskExecutor:
    """`slots` is the size of the cluster that the address "local" starts."""

    def __init__(self, address: str, slots: int, log: Path) -> None:
        self.log, self.topic = log, f"stacklab-{uuid.uuid4().hex}"
        self.remote_fits: dict[Future[Outcome], _RemoteFit] = {}
        self.reports: deque[FitStarted | FitProgressed] = deque()
        self.failures: deque[tuple[Future[Outcome], Any, BaseException]] = deque()
        self.shared: tuple[str, Any] | None = None  # a table's handle, and Dask's future of it
        self.pools: dict[str, Any] = {}
        self.sources = cache(sources_behind)
        with ExitStack() as cleanup:
            self.client = connect(address, slots, cleanup)
            self.registry = WorkerRegistry(
                self.client, lambda text: self._log(f"{text}\n".encode())
            )
            self.client.subscribe_topic(self.topic, self._on_progress)
            self.cleanup = cleanup.pop_all()

    @property
    def slots(self) -> int:
        return max(sum(self.registry.slots.values()), 1)

    def submit(self, layer_data: LayerData, job: FitJob) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        self.remote_fits[outcome] = _RemoteFit(layer_data, job)
        self._send_waiting()
        return outcome

    def cancel(self, future: Future[Outcome]) -> None:
        if (remote := self.remote_fits.pop(future, None)) and remote.task:
            remote.task.release()

    def progress(self) -> list[FitStarted | FitProgressed]:
        """This is also when the fits of a lost worker are sent again."""
        while self.failures:
            outcome, task, error = self.failures.popleft()
            if outcome in self.remote_fits and self.remote_fits[outcome].task is task:
                self._retry(outcome, f"{type(error).__name__}: {error}")
        if self.registry.refresh():
            for outcome, remote in list(self.remote_fits.items()):
                if remote.worker and remote.worker not in self.registry.slots:
                    self._retry(outcome, f"the worker at {remote.worker} was lost")
            self.pools = {w: o for w, o in self.pools.items() if w in self.registry.slots}
        self._send_waiting()
        return [self.reports.popleft() for _ in range(len(self.reports))]

    def close(self) -> None:
        self.cleanup.close()

    def _send_waiting(self) -> None:
        self.remote_fits = {
            future: fit for future, fit in self.remote_fits.items() if not future.done()
        }
        free = Counter(self.registry.slots)
        free.subtract(remote.worker for remote in self.remote_fits.values() if remote.worker)
        for outcome, remote in self.remote_fits.items():
            if remote.worker is None and free and free[worker := max(free, key=free.__getitem__)]:
                free[worker] -= 1
                with suppress(OSError):  # the worker has just left, as the registry will soon show
                    self._send(outcome, remote, worker)

    def _send(self, outcome: Future[Outcome], remote: _RemoteFit, worker: str) -> None:
        pool = self._pool_on(remote.layer_data, worker)
        job = pickle.dumps(Payload.of(remote.job, self.sources(tuple(remote.job.spec.code))))
        remote.task = self._submit_to(worker, DaskWorkerPool.fit, pool, job, self.topic)
        remote.worker = worker
        remote.task.add_done_callback(partial(self._collect, outcome))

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

    def _retry(self, outcome: Future[Outcome], cause: str) -> None:
        remote = self.remote_fits[outcome]
        self._log(f"{remote.job.label}, fit {remote.job.number + 1}: {cause}\n".encode())
        if (pool := self.pools.get(remote.worker or "")) and pool.status != "finished":
            del self.pools[remote.worker or ""]
        remote.task.release()
        remote.worker, remote.task, remote.tries = None, None, remote.tries + 1
        if remote.tries == _TRIES:
            _set_outcome(outcome, FitError(f"The cluster lost it {_TRIES} times: {cause}"))

    def _collect(self, outcome: Future[Outcome], task: Any) -> None:
        """Dask calls this, as it does `_on_progress`, in a thread of its own."""
        try:
            result, printed = task.result()
        except BaseException as error:  # a cancelled task raises no Exception
            self.failures.append((outcome, task, error))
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
