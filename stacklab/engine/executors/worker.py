"""What runs inside a worker process of the pool."""

import faulthandler
import fcntl
import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from functools import cache
from multiprocessing import current_process, parent_process, reduction
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from stacklab.user_code.modules import source_fingerprint

if TYPE_CHECKING:
    from stacklab.engine.fit import LayerData, Outcome

SOCKETS = "STACKLAB_SOCKETS"  # in the fork server's environment: the temp folder of its socket
_as_imported = cache(source_fingerprint)


def serve(pipe: "Connection[Any, Any]", log: Path) -> None:
    """For each job: say that it has arrived, report its progress, and send its outcome.

    A bare number in the pipe is how many threads the running fit may now use.
    """
    import pyarrow as pa

    from stacklab.core import mapped

    os.setsid()  # a group of its own, so that what a model starts is ended with it
    current_process().daemon = False  # or else a model could start no process
    _end_with_parent()
    with suppress(OSError):  # short of memory, Linux should end a fit and not the run
        Path("/proc/self/oom_score_adj").write_text("500")
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    faulthandler.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            if isinstance(message := pipe.recv(), int):  # its fit had just ended
                continue
            job, folder, files = message
            if files:
                table = mapped.load(handles := [reduction.recv_handle(pipe) for _ in range(files)])
                for handle in handles:
                    os.close(handle)
            pipe.send(None)
            outcome, has_used_gpu = _work(table, job, folder, pipe)
            pipe.send(outcome)
            del outcome
            pa.system_memory_pool().release_unused()  # all that the fit has freed
            if has_used_gpu:  # libraries hold on to a device's memory until their process ends
                return


def _end_with_parent() -> None:
    parent = parent_process()
    assert parent
    if sys.platform == "linux":  # the kernel can do it even while a model holds the GIL
        with suppress(OSError):
            fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        parent.join()
        os.killpg(0, signal.SIGKILL)

    Thread(target=watch, daemon=True).start()


def _work(
    layer_data: "LayerData", pickled: bytes, folder: Path, pipe: "Connection[Any, Any]"
) -> tuple["Outcome", bool]:
    from stacklab.engine.fit import FitError, try_fit

    try:
        job = pickle.loads(pickled)
        edited = [name for name, then in job.spec.sources.items() if _as_imported(name) != then]
    except Exception as error:
        return FitError(f"A worker could not load it: {error}", traceback.format_exc()), False
    if edited:
        return FitError(f"The code of {edited[0]} changed during the run."), False
    threads: int = job.threads

    def threads_now() -> int:
        nonlocal threads
        while pipe.poll():
            threads = pipe.recv()
        return threads

    return try_fit(layer_data, job, pipe.send, folder, threads_now), job.gpu is not None
