import sys
import time
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest

from stacklab.errors import StacklabError
from stacklab.lab.runs import Lab
from stacklab.run.failures import recording_failure
from stacklab.run.runner import execute_run


@pytest.fixture
def train(stacklab, monkeypatch):
    """`stacklab.train`, with its run in this process. The notebook's tests start real ones."""
    from stacklab import train

    def in_this_process(recipe, environment):
        path = list(sys.path)
        with (
            Lab(recipe.lab).new_run(recipe) as (run, _),
            suppress(StacklabError),
            recording_failure(run),
        ):
            execute_run(run.recipe(), nullcontext(run), time.monotonic())
        sys.path[:] = path
        ended = dict.fromkeys(("wait", "terminate", "kill"), lambda *_: 0)
        return run, SimpleNamespace(returncode=0, **ended)

    monkeypatch.setattr("stacklab.api.training.start_process", in_this_process)
    return lambda *data, **options: train(*data, **{"folds": 2, "progress": False, **options})
