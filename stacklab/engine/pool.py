"""Worker processes on this machine. This module is light, so that they can start early.

Each slot has an executor of its own with one worker, so a crash or a kill costs just one fit.
Workers are forked from a server that has imported the libraries once and has never trained.
"""

import os
import signal
import sys
import tempfile
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import forkserver, get_context, reduction
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import cloudpickle

from stacklab.engine import worker
from stacklab.errors import RunError
from stacklab.events import FitProgressed, FitStarted
from stacklab.files import output_to

if TYPE_CHECKING:
    from stacklab.engine.fit import Job, Outcome, Table


def warm_up() -> None:
    """Start the fork server, which imports the libraries while the caller does other work."""
    forkserver.set_forkserver_preload(["stacklab.engine.preload"])
    # It inherits a closed mouth and deaf ears: Ctrl-C is for the run, which ends its workers.
    deaf = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with output_to(Path(os.devnull)):
            forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, deaf)


class _Slot:
    def __init__(self, log: Path) -> None:
        context = get_context("forkserver")
        self.reports, sender = context.Pipe(duplex=False)
        self.executor = ProcessPoolExecutor(1, context, worker.settle, (sender, log, sys.path))
        self.pid = self.executor.submit(os.getpid)
        self.table = ""  # the key of the table that the worker holds
        self.future: Future[Outcome] | None = None
        self.broken = False

    @property
    def free(self) -> bool:
        return self.future is None or self.future.done()

    def end(self) -> None:
        def kill(pid: "Future[int]") -> None:
            with suppress(Exception):  # it is gone already
                os.killpg(pid.result(), signal.SIGKILL)

        self.pid.add_done_callback(kill)
        self.executor.shutdown(wait=False, cancel_futures=True)


class Pool:
    """No worker starts before the first fit is submitted."""

    def __init__(self, slots: int, scratch: Path, log: Path) -> None:
        self.slots, self.scratch, self.log = slots, scratch, log
        self.workers: list[_Slot] = []
        self.shared: tuple[str, BinaryIO, list[int]] | None = None

    def submit(self, table: "Table", job: "Job") -> "Future[Outcome]":
        from stacklab.engine.fit import Fault

        slot = self._free_slot()
        handle = None if slot.table == table.key else self._share(table)
        outcome: Future[Outcome] = Future()

        def settle(done: "Future[Outcome]") -> None:
            if done.cancelled() or done.exception():
                slot.broken = True
                outcome.set_result(Fault("Its process died: it crashed or ran out of memory."))
            else:
                outcome.set_result(done.result())

        try:
            running = slot.executor.submit(worker.work, handle, cloudpickle.dumps(job))
        except RuntimeError:  # the worker died while it was idle
            if slot.future is None:
                raise RunError(f"A worker process could not start. See {self.log}.") from None
            slot.broken = True
            return self.submit(table, job)
        slot.table, slot.future = table.key, outcome
        running.add_done_callback(settle)
        return outcome

    def cancel(self, future: "Future[Outcome]") -> None:
        for slot in [slot for slot in self.workers if slot.future is future]:
            self.workers.remove(slot)
            slot.end()

    def progress(self) -> list[FitStarted | FitProgressed]:
        reports = []
        for slot in self.workers:
            with suppress(EOFError, OSError):
                while slot.reports.poll():
                    reports.append(slot.reports.recv())
        return reports

    def close(self) -> None:
        while self.workers:
            self.workers.pop().end()
        if self.shared:
            self.shared[1].close()

    def _free_slot(self) -> _Slot:
        for slot in [slot for slot in self.workers if slot.broken]:
            self.workers.remove(slot)
            slot.end()
        if idle := [slot for slot in self.workers if slot.free]:
            return idle[0]
        warm_up()
        self.workers.append(_Slot(self.log))
        return self.workers[-1]

    def _share(self, table: "Table") -> tuple[Any, list[int]]:
        """One nameless file that every worker maps, and that no kill can leave behind."""
        if not self.shared or self.shared[0] != table.key:
            if self.shared:
                self.shared[1].close()
            try:
                file = tempfile.TemporaryFile(dir=self.scratch, buffering=0)  # noqa: SIM115
                self.shared = table.key, file, worker.dump(table, file)
            except OSError as error:
                raise RunError(f"Could not write in {self.scratch}: {error.strerror}.") from error
        return reduction.DupFd(self.shared[1].fileno()), self.shared[2]
