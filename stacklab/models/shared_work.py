"""Work that several fits need: the first does it, and leaves it in a file for the others.

A key holds all that the work reads, so sharing never changes a result. Where the disk is short
of room, each fit does the work itself.
"""

import fcntl
import pickle
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import joblib

from stacklab.core import fit_resources, mapped

T = TypeVar("T")
_MOST_BYTES = 8e9


def _dump(value: object, path: Path) -> None:
    # A user's transformer that cannot be pickled is refused later, with an explanation.
    with path.open("wb") as file:
        try:
            mapped.dump(value, file)
        except (TypeError, pickle.PickleError) as error:
            raise OSError from error


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return mapped.load([file.fileno()], writable=True)


def shared(
    key: object,
    compute: Callable[[], T],
    dump: Callable[[T, Path], None] = _dump,
    load: Callable[[Path], T] = _load,
) -> T:
    """`dump` raises an OSError if the value cannot be kept."""
    if not (folder := fit_resources.current().shared_folder):
        return compute()
    path = folder / joblib.hash(key, "sha1")
    with ExitStack() as stack:
        with suppress(OSError):  # a fit that comes second waits here
            fcntl.flock(stack.enter_context(path.with_suffix(".lock").open("wb")), fcntl.LOCK_EX)
        if path.exists():
            return load(path)
        value, partial = compute(), path.with_suffix(".partial")
        with suppress(OSError):
            stack.callback(partial.unlink, missing_ok=True)
            partial.unlink(missing_ok=True)  # of a fit that was killed
            if _has_room(folder):
                dump(value, partial)
                partial.rename(path)
        return value


def _has_room(folder: Path) -> bool:
    """The lab's own files need the disk more."""
    used = sum(path.stat().st_size for path in folder.iterdir() if not path.suffix)
    return used < min(_MOST_BYTES, (shutil.disk_usage(folder).free - _MOST_BYTES / 2) / 2)
