"""Imported by the fork server, so that every worker starts with the libraries loaded."""

import atexit
import gc
import os
import shutil
from contextlib import suppress
from importlib import import_module

from stacklab.engine.executors import worker
from stacklab.models.catalogue import CATALOGUE


def _remove(sockets: str, server: int) -> None:
    """A run that is killed cannot remove them."""
    if os.getpid() == server:
        shutil.rmtree(sockets, ignore_errors=True)


if _sockets := os.environ.pop(worker.SOCKETS, None):
    atexit.register(_remove, _sockets, os.getpid())
gc.disable()  # imports leave little garbage, and looking for it takes a tenth of their time
import_module("stacklab.engine.fit")
for _entry in CATALOGUE.values():
    if _entry.preload:
        with suppress(OSError, ImportError):  # the models that need it will say so
            _entry.learner()
            if _entry.libraries:
                import_module(_entry.libraries[0])
gc.freeze()  # the collector would touch every page, and so copy it into each worker
gc.enable()
