"""Imported by the fork server, so that every worker starts with the libraries loaded."""

import gc
from contextlib import suppress

from stacklab.engine import fit, worker  # noqa: F401
from stacklab.errors import RunError
from stacklab.models import boosters, network  # noqa: F401

with suppress(RunError, ImportError):  # the models that need it will say so
    boosters.lightgbm()
gc.freeze()  # the collector would touch every page, and so copy it into each worker
