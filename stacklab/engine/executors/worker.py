"""What runs inside a worker process of the pool."""

import faulthandler
import fcntl
import mmap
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
from typing import TYPE_CHECKING, Any, BinaryIO

import cloudpickle

from stacklab.user_code.modules import source_fingerprint

if TYPE_CHECKING:
    from stacklab.engine.fit import LayerData, Outcome

SOCKETS = "STACKLAB_SOCKETS"  # in the fork server's environment: the temp folder of its socket
_ALIGNMENT = 64
_as_imported = cache(source_fingerprint)


def serve(pipe: "Connection[Any, Any]", log: Path) -> None:
    """For each job: say that it has arrived, report its progress, and send its outcome."""
    os.setsid()  # a group of its own, so that what a model starts is ended with it
    current_process().daemon = False  # or else a model could start no process
    _end_with_parent()
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    faulthandler.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            job, sizes = pipe.recv()
            if sizes:
                table = _mapped(reduction.recv_handle(pipe), sizes)
            pipe.send(None)
            pipe.send(_work(table, job, pipe))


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


def _work(layer_data: "LayerData", pickled: bytes, pipe: "Connection[Any, Any]") -> "Outcome":
    from stacklab.engine.fit import FitError, try_fit

    try:
        job = pickle.loads(pickled)
        edited = [name for name, then in job.spec.sources.items() if _as_imported(name) != then]
    except Exception as error:
        return FitError(f"A worker could not load it: {error}", traceback.format_exc())
    if edited:
        return FitError(f"The code of {edited[0]} changed during the run.")
    return try_fit(layer_data, job, pipe.send)


def dump(layer_data: "LayerData", file: BinaryIO) -> list[int]:
    """Write a table with its arrays laid out for mapping. Returns the sizes of the pieces."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(layer_data, protocol=5, buffer_callback=buffers.append)
    pieces = [memoryview(head), *(buffer.raw() for buffer in buffers)]
    with open(file.fileno(), "wb", closefd=False) as out:
        for piece in pieces:
            out.write(piece)
            out.write(bytes(-len(piece) % _ALIGNMENT))
    return [len(piece) for piece in pieces]


def _mapped(descriptor: int, sizes: list[int]) -> "LayerData":
    whole = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
    os.close(descriptor)
    pieces, start = [], 0
    for size in sizes:
        pieces.append(whole[start : start + size])
        start += size + -size % _ALIGNMENT
    table: LayerData = pickle.loads(pieces[0], buffers=pieces[1:])
    return table
