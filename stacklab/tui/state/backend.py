"""A process that does the app's heavy work, so that keys never wait for pandas or scikit-learn."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, BinaryIO, ParamSpec, TypeVar, cast

from stacklab.errors import RunError, StacklabError

P = ParamSpec("P")
T = TypeVar("T")


class Backend:
    """A child process. It starts at the first call, runs one job at a time, and restarts."""

    def __init__(self, on_progress: Callable[[str], None] = lambda text: None) -> None:
        self.on_progress = on_progress
        self._executor = ThreadPoolExecutor(1)
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = Lock()
        self._closed = False

    async def call(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a module-level function. Whatever goes wrong arrives as a `StacklabError`."""
        loop = asyncio.get_running_loop()
        request = pickle.dumps(partial(job, *args, **kwargs))
        return cast(T, await loop.run_in_executor(self._executor, self._exchange, request, loop))

    def restart(self) -> None:
        """The jobs after those that wait get a new process, which imports modules anew."""
        self._executor.submit(self._kill)

    def close(self) -> None:
        """End the process in mid-call, with any workers that it has started."""
        with self._lock:
            self._closed = True
        self._executor.shutdown(wait=False, cancel_futures=True)
        self._kill()

    def _exchange(self, request: bytes, loop: asyncio.AbstractEventLoop) -> object:
        try:
            process = self._ensure_started()
            assert process.stdin and process.stdout
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            while (reply := pickle.load(process.stdout))[0] == "progress":
                loop.call_soon_threadsafe(self.on_progress, reply[1])
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self._kill()
            raise RunError("The process that did this work died, perhaps out of memory.") from None
        kind, value = reply
        if kind == "error":
            raise StacklabError(value)
        return value

    def _ensure_started(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise EOFError
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            return self._process

    def _kill(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                os.killpg(process.pid, signal.SIGKILL)


def report(text: str) -> None:
    """Send a job's progress to the app."""
    _send("progress", text)


def serve() -> None:
    from stacklab.engine.executors.pool import one_thread_each

    one_thread_each()
    os.nice(10)  # keys come first
    # The pipes move to other descriptors, out of reach of code that prints or reads.
    requests = os.fdopen(os.dup(0), "rb")
    _replies()
    devnull = os.open(os.devnull, os.O_RDWR)
    os.dup2(devnull, 0)
    os.dup2(devnull, 1)
    queue: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_read_requests, args=(requests, queue), daemon=True).start()
    while True:
        try:
            _send("value", pickle.loads(queue.get())())
        except StacklabError as error:
            _send("error", str(error))
        except Exception as error:
            _send("error", f"{type(error).__name__}: {error}")


def _read_requests(requests: BinaryIO, queue: SimpleQueue[bytes]) -> None:
    """Keep reading while a job runs: a closed pipe means that the app has died."""
    try:
        while True:
            queue.put(pickle.load(requests))
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


@cache
def _replies() -> BinaryIO:
    return os.fdopen(os.dup(1), "wb")


def _send(kind: str, value: Any) -> None:
    _replies().write(pickle.dumps((kind, value)))
    _replies().flush()
