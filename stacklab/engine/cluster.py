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

from stacklab.engine.fit import Fault, Job, Outcome, Table
from stacklab.engine.outpost import Outpost
from stacklab.engine.parcel import Parcel, sources_behind
from stacklab.engine.roster import Roster, connect
from stacklab.events import FitProgressed, FitStarted

_TRIES = 3


@dataclass
class _Errand:
    table: Table
    job: Job
    worker: str | None = None  # None while it waits for one
    task: Any = None
    tries: int = 0


class Cluster:
    """`slots` is the size of the cluster that the address "local" starts."""

    def __init__(self, address: str, slots: int, log: Path) -> None:
        self.log, self.topic = log, f"stacklab-{uuid.uuid4().hex}"
        self.errands: dict[Future[Outcome], _Errand] = {}
        self.reports: deque[FitStarted | FitProgressed] = deque()
        self.mishaps: deque[tuple[Future[Outcome], Any, BaseException]] = deque()
        self.shared: tuple[str, Any] | None = None  # a table's handle, and Dask's future of it
        self.outposts: dict[str, Any] = {}
        self.sources = cache(sources_behind)
        with ExitStack() as cleanup:
            self.client = connect(address, slots, cleanup)
            self.roster = Roster(self.client, lambda text: self._log(f"{text}\n".encode()))
            self.client.subscribe_topic(self.topic, self._hear)
            self.cleanup = cleanup.pop_all()

    @property
    def slots(self) -> int:
        return max(sum(self.roster.slots.values()), 1)

    def submit(self, table: Table, job: Job) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        self.errands[outcome] = _Errand(table, job)
        self._send_waiting()
        return outcome

    def cancel(self, future: Future[Outcome]) -> None:
        if (errand := self.errands.pop(future, None)) and errand.task:
            errand.task.release()

    def progress(self) -> list[FitStarted | FitProgressed]:
        """This is also when the fits of a lost worker are sent again."""
        while self.mishaps:
            outcome, task, error = self.mishaps.popleft()
            if outcome in self.errands and self.errands[outcome].task is task:
                self._take_back(outcome, f"{type(error).__name__}: {error}")
        if self.roster.refresh():
            for outcome, errand in list(self.errands.items()):
                if errand.worker and errand.worker not in self.roster.slots:
                    self._take_back(outcome, f"the worker at {errand.worker} was lost")
            self.outposts = {w: o for w, o in self.outposts.items() if w in self.roster.slots}
        self._send_waiting()
        return [self.reports.popleft() for _ in range(len(self.reports))]

    def close(self) -> None:
        self.cleanup.close()

    def _send_waiting(self) -> None:
        self.errands = {outcome: e for outcome, e in self.errands.items() if not outcome.done()}
        free = Counter(self.roster.slots)
        free.subtract(errand.worker for errand in self.errands.values() if errand.worker)
        for outcome, errand in self.errands.items():
            if errand.worker is None and free and free[worker := max(free, key=free.__getitem__)]:
                free[worker] -= 1
                with suppress(OSError):  # the worker has just left, as the roster will soon show
                    self._send(outcome, errand, worker)

    def _send(self, outcome: Future[Outcome], errand: _Errand, worker: str) -> None:
        outpost = self._outpost(errand.table, worker)
        job = pickle.dumps(Parcel.of(errand.job, self.sources(tuple(errand.job.spec.code))))
        errand.task = self._pinned(worker, Outpost.fit, outpost, job, self.topic)
        errand.worker = worker
        errand.task.add_done_callback(partial(self._collect, outcome))

    def _outpost(self, table: Table, worker: str) -> Any:
        """The table is uploaded to one worker, and the others fetch it from those that have it."""
        if self.shared and self.shared[0] != table.handle:
            self.shared, self.outposts = None, {}
        if worker not in self.outposts:
            if not self.shared or self.shared[1].status != "finished":
                parcel = Parcel.of(table, self.sources((table.goal.metric.name,)))
                handle = self.client.scatter(parcel, workers=[worker], hash=False, timeout=1)
                self.shared = table.handle, handle
            self.outposts[worker] = self._pinned(worker, Outpost, self.shared[1])
        return self.outposts[worker]

    def _pinned(self, worker: str, *call: Any) -> Any:
        return self.client.submit(*call, workers=[worker], pure=False)

    def _take_back(self, outcome: Future[Outcome], cause: str) -> None:
        errand = self.errands[outcome]
        self._log(f"{errand.job.label}, fit {errand.job.place + 1}: {cause}\n".encode())
        if (outpost := self.outposts.get(errand.worker or "")) and outpost.status != "finished":
            del self.outposts[errand.worker or ""]
        errand.task.release()
        errand.worker, errand.task, errand.tries = None, None, errand.tries + 1
        if errand.tries == _TRIES:
            _settle(outcome, Fault(f"The cluster lost it {_TRIES} times: {cause}"))

    def _collect(self, outcome: Future[Outcome], task: Any) -> None:
        """Dask calls this, as it does `_hear`, in a thread of its own."""
        try:
            result, printed = task.result()
        except BaseException as error:  # a cancelled task raises no Exception
            self.mishaps.append((outcome, task, error))
        else:
            self._log(printed)
            _settle(outcome, pickle.loads(result))

    def _hear(self, event: tuple[float, bytes]) -> None:
        self.reports.extend(pickle.loads(event[1]))

    def _log(self, text: bytes) -> None:
        if text:
            with suppress(OSError), self.log.open("ab") as log:
                log.write(text)


def _settle(outcome: Future[Outcome], result: Outcome) -> None:
    with suppress(InvalidStateError):  # a fit that was given up for lost came back after all
        outcome.set_result(result)
