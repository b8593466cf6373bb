"""Folders for what fits share while they train. The next run removes one that a kill left."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stacklab.files import write_errors
from stacklab.lab.locks import is_held, locked
from stacklab.lab.runs import Lab

_PREFIX = ".scratch-"


@contextmanager
def scratch_folder(lab: Lab) -> Iterator[Path]:
    remove_abandoned(lab)
    with write_errors(lab.folder):
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=lab.folder.absolute()))
    try:
        with locked(folder / "new", fcntl.LOCK_EX):
            (folder / "new").rename(folder / "lock")  # so that none is ever found unlocked
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(lab: Lab) -> None:
    for lock in list(lab.folder.glob(f"{_PREFIX}*/lock")):
        if not is_held(lock):
            shutil.rmtree(lock.parent, ignore_errors=True)
