import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from stacklab.engine.executors.pool import WorkerPool, start_fork_server


@pytest.fixture
def unruly(tmp_path):
    """Write a recipe for the folder `data`, in which each keyword names a class of unruly.py."""
    shutil.copy(Path(__file__).with_name("unruly.py"), tmp_path)

    def write(*catalogue, **own):
        head = f'data = "data"\nfolds = 2\nmodels = {[*catalogue, *own]}\n'
        models = "".join(f'[model.{name}]\nuse = "unruly:{kind}"\n' for name, kind in own.items())
        (tmp_path / "recipe.toml").write_text(head + models)
        return ["--batch", "--config", "recipe.toml"]

    return write


@pytest.fixture
def with_workers(stacklab, monkeypatch):
    """The command line in this process, with real workers. Their fork server starts only once."""
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("/")
        start_fork_server()
    monkeypatch.setattr("stacklab.engine.executors.pool.start_fork_server", start_fork_server)
    monkeypatch.setattr("stacklab.engine.executors.pool.WorkerPool", WorkerPool)
    return stacklab


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait


@pytest.fixture
def leftovers(tmp_path):
    """The other processes that work in this test's folder."""

    def find():
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process != psutil.Process() and process.cwd() == str(tmp_path):
                    found.append(process)
        return found

    return find
