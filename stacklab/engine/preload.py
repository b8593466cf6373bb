"""Imported by the fork server, so that every worker starts with the libraries loaded."""

import atexit
import gc
import os
import shutil
from contextlib import suppress

from stacklab.engine import fit, worker  # noqa: F401
from stacklab.errors import RunError
from stacklab.models import boosters, network  # noqa: F401


def _remove(sockets: str, server: int) -> None:
    """A run that is killed cannot remove them."""
    if os.getpid() == server:
        shutil.rmtree(sockets, ignore_errors=True)


if _sockets := os.environ.pop(worker.SOCKETS, None):
    atexit.register(_remove, _sockets, os.getpid())
with suppress(RunError, ImportError):  # the models that need it will say so
    boosters.lightgbm()
gc.freeze()  # the collector would touch every page, and so copy it into each worker
