"""Objects whose arrays several processes read without each having a copy."""

import mmap
import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary, finalize

import cloudpickle
import numpy as np

from stacklab.core import Array

_ALIGNMENT = 64
_FEWEST_CELLS = 1_000_000  # a copy of fewer costs little
_descriptors: WeakKeyDictionary[mmap.mmap, int] = WeakKeyDictionary()


def empty(rows: int, columns: int) -> Array:
    """An array of floats. On Linux, `dump` can refer to a large one instead of copying it."""
    if rows * columns >= _FEWEST_CELLS and hasattr(os, "memfd_create"):
        with suppress(OSError), os.fdopen(os.memfd_create("table"), "r+b") as file:
            file.truncate(8 * rows * columns)
            memory = mmap.mmap(file.fileno(), 0)
            _descriptors[memory] = os.dup(file.fileno())
            finalize(memory, os.close, _descriptors[memory])
            return np.frombuffer(memory, float).reshape(rows, columns)
    return np.empty((rows, columns))


def dump(value: object, file: BinaryIO, *, by_reference: bool = False) -> list[int]:
    """Returns the descriptors that `load` needs. They stay open for as long as `value` lives."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    descriptors, pieces = [file.fileno()], []
    for piece in (memoryview(head), *(buffer.raw() for buffer in buffers)):
        if not (place := by_reference and _shared_place(piece)):
            place = file.fileno(), file.tell()
            file.write(piece)
            file.write(bytes(-len(piece) % _ALIGNMENT))
        if place[0] not in descriptors:
            descriptors.append(place[0])
        pieces.append((descriptors.index(place[0]), place[1], len(piece)))
    index = pickle.dumps(pieces)
    file.write(index + len(index).to_bytes(8))
    file.flush()
    return descriptors


def load(descriptors: Sequence[int], *, writable: bool = False) -> Any:
    """If its arrays are `writable`, a change stays in this process."""
    access = mmap.ACCESS_COPY if writable else mmap.ACCESS_READ
    files = [memoryview(mmap.mmap(descriptor, 0, access=access)) for descriptor in descriptors]
    index = pickle.loads(files[0][-8 - int.from_bytes(files[0][-8:]) : -8])
    head, *buffers = (files[number][start : start + size] for number, start, size in index)
    return pickle.loads(head, buffers=buffers)


def _shared_place(piece: memoryview) -> tuple[int, int] | None:
    """The descriptor and the offset of a piece that lies in an array from `empty`."""
    for memory, descriptor in _descriptors.items():
        if 0 <= (offset := _address(piece) - _address(memory)) < len(memory):
            return descriptor, offset
    return None


def _address(buffer: memoryview | mmap.mmap) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)
