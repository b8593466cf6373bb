"""File locks, which tell that a run is going and end with its process, however that ends."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from stacklab.errors import RunError
from stacklab.files import write_errors


def locked(path: Path, how: int) -> BinaryIO:
    """The open file, which holds the lock until it is closed. Raises BlockingIOError if taken."""
    with write_errors(path):
        file = path.open("a+b")
    try:
        fcntl.flock(file, how)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            raise
        raise RunError(
            f"The file system of {path.parent} cannot lock files (flock: {error.strerror}). "
            "Pass --lab with a folder on a local disk."
        ) from None
    return file


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:  # where nothing can be locked, no run can have started
        return isinstance(error, BlockingIOError)
    return False
