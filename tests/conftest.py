"""Small made-up competitions, and two ways to run stacklab on them."""

import gc
import json
import subprocess
import sys
from concurrent.futures import Future
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def _quick_process():
    """One thread, no waiting for the disk, and no search for garbage among the imports."""
    gc.freeze()
    gc.set_threshold(20_000)
    with threadpool_limits(1), patch("os.fsync", lambda _: None):
        yield


@pytest.fixture(autouse=True)
def _forget_users_modules(tmp_path_factory, monkeypatch):
    """Those that a test wrote, since the next one may use the same names."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    before, temp = set(sys.modules), str(tmp_path_factory.getbasetemp())
    yield
    for name in sys.modules.keys() - before:
        if str(vars(sys.modules[name]).get("__file__") or "").startswith(temp):
            del sys.modules[name]


@pytest.fixture
def make_folder(tmp_path):
    """Write train.csv and test.csv with the columns id, a, b, colour and, in train, y."""

    def make(task="binary", rows=120, name="data", **more_columns):
        random, count = np.random.default_rng(0), rows + 30
        a, b = random.normal(size=(2, count)).round(4)
        colour = random.choice(["red", "green", "blue"], count)
        signal = a - b / 2 + (colour == "red") + random.normal(size=count) * 0.7
        y = {
            "binary": (signal > 0.3).astype(int),
            "multiclass": np.digitize(signal, [-0.4, 0.9]),
            "regression": (10 + signal).round(3),
        }[task]
        frame = pd.DataFrame({"id": range(count), "a": a, "b": b, "colour": colour, "y": y})
        frame = frame.assign(**more_columns)
        (folder := tmp_path / name).mkdir(exist_ok=True)
        frame[:rows].to_csv(folder / "train.csv", index=False)
        frame[rows:].drop(columns="y").to_csv(folder / "test.csv", index=False)
        return folder

    return make


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


class Inline:
    """An executor that runs each fit at once, in this process."""

    def __init__(self, machine=None, scratch=None, log=None):
        from stacklab.engine.allocation import Machine

        self.machines = {"": Machine(1, gpus=machine.gpus if machine else 0)}
        self.scratch, self.reports = scratch, []

    def submit(self, table, job, machine):
        from stacklab.engine.fit import try_fit

        future = Future()
        future.set_result(try_fit(table, job, self.reports.append, self.scratch))
        return future

    def progress(self):
        reports, self.reports = self.reports, []
        return reports

    def cancel(self, future):
        pass

    def close(self):
        pass


@pytest.fixture
def stacklab(tmp_path, monkeypatch, capfd):
    """The command line in this process and in tmp_path, with fits run inline. It is quick."""
    from stacklab import cli

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stacklab.engine.executors.pool.start_fork_server", lambda: None)
    monkeypatch.setattr("stacklab.engine.executors.pool.WorkerPool", Inline)

    def run(*arguments):
        capfd.readouterr()
        status = cli.main([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def stacklab_process(tmp_path):
    """The command line as a process of its own, with real workers. It costs a few seconds."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "stacklab", *map(str, arguments)]
        options = {"cwd": tmp_path, "stdin": subprocess.DEVNULL, "timeout": 300} | options
        done = subprocess.run(command, capture_output=True, text=True, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run
