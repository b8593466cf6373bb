"""What runs inside a worker process of the pool."""

import mmap
import os
import pickle
import signal
import sys
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, BinaryIO

import cloudpickle

if TYPE_CHECKING:
    from stacklab.engine.fit import Outcome, Table

_ALIGNMENT = 64
_reports: "Connection[Any, Any]"
_table: "Table"


def settle(reports: "Connection[Any, Any]", log: Path, path: list[str]) -> None:
    global _reports
    import faulthandler

    _reports, sys.path[:] = reports, path
    os.setsid()  # a group of its own, so that what a model starts is ended with it
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    faulthandler.enable()
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)


def work(handle: tuple[Any, list[int]] | None, job: bytes) -> "Outcome":
    global _table
    from stacklab.engine.fit import attempt

    if handle:
        _table = _mapped(handle[0].detach(), handle[1])
    try:
        return attempt(_table, pickle.loads(job), _reports.send)
    finally:
        sys.stdout.flush()


def dump(table: "Table", file: BinaryIO) -> list[int]:
    """Write a table with its arrays laid out for mapping. Returns the sizes of the pieces."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(table, protocol=5, buffer_callback=buffers.append)
    pieces = [memoryview(head), *(buffer.raw() for buffer in buffers)]
    with open(file.fileno(), "wb", closefd=False) as out:
        for piece in pieces:
            out.write(piece)
            out.write(bytes(-len(piece) % _ALIGNMENT))
    return [len(piece) for piece in pieces]


def _mapped(descriptor: int, sizes: list[int]) -> "Table":
    whole = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
    os.close(descriptor)
    pieces, start = [], 0
    for size in sizes:
        pieces.append(whole[start : start + size])
        start += size + -size % _ALIGNMENT
    table: Table = pickle.loads(pieces[0], buffers=pieces[1:])
    return table
