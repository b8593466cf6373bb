"""Worker processes on this machine. This module is light, so that they can start early.

Each worker has a pipe of its own, so a crash or a kill costs just one fit. `ProcessPoolExecutor`
would wait for ever for a worker that is killed while it sends its result.
Workers are forked from a server that has imported the libraries once and has never trained.
"""

import os
import shutil
import signal
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import forkserver, get_context, reduction, util
from multiprocessing.connection import wait
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, BinaryIO

import cloudpickle

from stacklab.engine.allocation import Machine
from stacklab.engine.executors import worker
from stacklab.errors import RunError
from stacklab.events import FitProgressed, FitStarted
from stacklab.files import output_to

if TYPE_CHECKING:
    from stacklab.engine.fit import FitJob, LayerData, Outcome

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_LONGEST_TEMP = 64  # bytes: macOS allows a socket 103, and multiprocessing adds up to 36
_SHORT_TEMPS = ("/tmp", "/var/tmp", "/dev/shm")


def one_thread_each() -> None:
    """No library starts threads by itself. That also fixes the order of its sums."""
    os.environ.update(dict.fromkeys(_THREADS, "1"))


def start_fork_server() -> None:
    """Start the fork server, which imports the libraries while the caller does other work."""
    forkserver.set_forkserver_preload(["stacklab.engine.executors.preload"])
    # Without a safe path, a user's own lightgbm.py in this folder would be imported.
    passed = {"PYTHONSAFEPATH": "1", worker.SOCKETS: _socket_folder()}
    added = {name: value for name, value in passed.items() if name not in os.environ}
    os.environ.update(added)
    try:
        with output_to(Path(os.devnull)):
            forkserver.ensure_running()
    finally:
        for name in added:
            del os.environ[name]


def _socket_folder() -> str:
    """multiprocessing keeps its first temp folder, and a socket's whole path has to be short."""
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > _LONGEST_TEMP:
        tempfile.tempdir = next((f for f in _SHORT_TEMPS if os.access(f, os.W_OK)), usual)
    try:
        return util.get_temp_dir()
    finally:
        tempfile.tempdir = usual


@dataclass(frozen=True)
class _SharedLayer:
    """A layer's data, in a nameless file that every worker maps and no kill can leave behind."""

    data: "LayerData"
    file: BinaryIO
    descriptors: list[int]
    folder: Path  # for the work that its fits share

    def close(self) -> None:
        self.file.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class _Worker:
    def __init__(self, log: Path) -> None:
        context = get_context("forkserver")
        self.pipe, child_end = context.Pipe()
        self.process = context.Process(target=worker.serve, args=(child_end, log), daemon=True)
        with child_end:
            self.process.start()
        self.layer: Path | None = None  # the folder of the layer whose data it holds
        self.future: Future[Outcome] | None = None

    def send(self, job: bytes, layer: _SharedLayer) -> bool:
        """False if it has died, which is then no fault of this job."""
        try:
            descriptors = [] if self.layer == layer.folder else layer.descriptors
            self.pipe.send((job, layer.folder, len(descriptors)))
            for descriptor in descriptors:
                reduction.send_handle(self.pipe, descriptor, self.process.pid)
            self.layer = layer.folder
            return self._receive() is None
        except (EOFError, OSError):
            return False

    def outcome(self, reports: "SimpleQueue[FitStarted | FitProgressed]") -> "Outcome":
        from stacklab.engine.fit import FitError

        try:
            while isinstance(message := self._receive(), FitStarted | FitProgressed):
                reports.put(message)
        except (EOFError, OSError):
            self.process.join(1)
            code = self.process.exitcode
            return FitError(_cause_of_death(code), lacks_memory=code == -signal.SIGKILL)
        assert message is not None
        return message

    def kill(self) -> None:
        assert self.process.pid
        with suppress(OSError):  # it is gone already
            os.killpg(self.process.pid, signal.SIGKILL)

    def _receive(self) -> "FitStarted | FitProgressed | Outcome | None":
        # A process that the model forked can hold the pipe open after the worker's death.
        if self.pipe not in wait([self.pipe, self.process.sentinel]):
            raise EOFError
        return self.pipe.recv()  # type: ignore[no-any-return]


def _cause_of_death(code: int | None) -> str:
    if code == -signal.SIGKILL:
        return "Its process was killed, perhaps for lack of memory."
    cause = signal.strsignal(-code) if code and code < 0 else f"exit status {code}"
    return f"Its process died ({cause})."


class WorkerPool:
    """No worker starts before the first fit is submitted."""

    def __init__(self, machine: Machine, scratch: Path, log: Path) -> None:
        self.machines, self.scratch, self.log = {"": machine}, scratch, log
        self.workers: list[_Worker] = []
        self.listeners = ThreadPoolExecutor(machine.cores)
        self.reports: SimpleQueue[FitStarted | FitProgressed] = SimpleQueue()
        self.shared: _SharedLayer | None = None

    def submit(
        self, layer_data: "LayerData", job: "FitJob", machine: str = ""
    ) -> "Future[Outcome]":
        message = cloudpickle.dumps(job), self._share(layer_data)
        while not (free := self._free_worker()).send(*message):
            if free.future is None:
                raise RunError(f"A worker process could not start. See {self.log}.")
            self.cancel(free.future)
        free.future = self.listeners.submit(free.outcome, self.reports)
        return free.future

    def set_threads(self, future: "Future[Outcome]", threads: int) -> None:
        for busy in [each for each in self.workers if each.future is future]:
            with suppress(OSError):  # its outcome will say that it died
                busy.pipe.send(threads)

    def cancel(self, future: "Future[Outcome]") -> None:
        for busy in [each for each in self.workers if each.future is future]:
            busy.kill()
            self.workers.remove(busy)

    def progress(self) -> list[FitStarted | FitProgressed]:
        return [self.reports.get() for _ in range(self.reports.qsize())]

    def close(self) -> None:
        while self.workers:
            self.workers.pop().kill()
        self.listeners.shutdown(wait=False)
        if self.shared:
            self.shared.close()

    def _free_worker(self) -> _Worker:
        for each in self.workers:
            if each.future and each.future.done():
                return each
        try:
            start_fork_server()
            self.workers.append(_Worker(self.log))
        except (EOFError, OSError) as error:
            raise RunError(f"A worker process could not start: {error}.") from error
        return self.workers[-1]

    def _share(self, layer_data: "LayerData") -> _SharedLayer:
        from stacklab.core import mapped

        if not self.shared or self.shared.data.handle != layer_data.handle:
            if self.shared:
                self.shared.close()
            try:
                file = tempfile.TemporaryFile(dir=self.scratch, buffering=0)  # noqa: SIM115
                with open(file.fileno(), "wb", closefd=False) as buffered:
                    descriptors = mapped.dump(layer_data, buffered, by_reference=True)
                folder = Path(tempfile.mkdtemp(dir=self.scratch))
            except OSError as error:
                raise RunError(f"Could not write in {self.scratch}: {error.strerror}.") from error
            self.shared = _SharedLayer(layer_data, file, descriptors, folder)
        return self.shared
