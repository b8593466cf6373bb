"""A table or a job on its way to another machine, with the user's modules that it needs.

A payload stays pickled until it reaches the process that trains. So a long-lived Dask worker never
imports the user's code, and cannot serve a later run with a stale copy of it.
"""

import importlib
import pickle
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from stacklab.user_code.modules import own_modules


@dataclass(frozen=True)
class Payload:
    head: bytes
    buffers: list[Any]  # the arrays, kept apart so that they are mapped and not copied
    sources: dict[str, bytes]  # by their paths in a folder on sys.path

    @classmethod
    def of(cls, content: object, sources: dict[str, bytes]) -> "Payload":
        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(content, protocol=5, buffer_callback=buffers.append)
        return cls(head, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers], sources)

    def unpack_in(self, folder: Path) -> Any:
        """Lay the modules out in `folder`. What is returned unpickles as the payload's content."""
        for name, source in self.sources.items():
            if not (path := folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(source)
        return _PickledContent(self, folder)


@dataclass(frozen=True)
class _PickledContent:
    payload: Payload
    folder: Path
    handle = "table"  # a pool asks which table it is given, and here it only ever gets one

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.payload.head, self.payload.buffers, str(self.folder))


def _unpickle(head: bytes, buffers: list[Any], folder: str) -> Any:
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    return pickle.loads(head, buffers=buffers)


def sources_behind(references: Iterable[str]) -> dict[str, bytes]:
    """The user's files that some "module:name" references need, their packages' included."""
    waiting = [reference.partition(":")[0] for reference in references if ":" in reference]
    modules: dict[str, Path] = {}
    while waiting:
        found = {n: path for n, path in own_modules(waiting.pop()).items() if n not in modules}
        modules |= found
        waiting += {package for name in found for package in _packages_above(name)}
    return {_relative_path(name, path): path.read_bytes() for name, path in modules.items()}


def _packages_above(name: str) -> Iterable[str]:
    return accumulate(name.split(".")[:-1], "{}.{}".format)


def _relative_path(name: str, path: Path) -> str:
    parts = name.split(".")
    return "/".join([*(parts if path.stem == "__init__" else parts[:-1]), path.name])
