"""A real Dask scheduler and real workers on 127.0.0.1, which cannot see the run's own modules."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
MODELS = """
import os, pathlib, time
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info

HOME = pathlib.Path({home!r})

class Gated(LogisticRegression):
    "It signs in with its process id, and waits for as long as there is a gate."
    def fit(self, X, y):
        from mine.settings import STRENGTH
        assert {{library["num_threads"] for library in threadpool_info()}} == {{1}}
        os.write(1, b"a word from the model")
        with (HOME / "starts").open("a") as starts:
            print(os.getpid(), file=starts)
        while (HOME / "gate").exists():
            time.sleep(0.02)
        self.class_weight = {{1: STRENGTH}}
        return super().fit(X, y)

class Deadly(LogisticRegression):
    def fit(self, X, y):
        os.kill(os.getpid(), 9)

def closeness(truth, probabilities):
    return 1 - abs(truth - probabilities).mean()
"""
RECIPE = """
data = "data"
folds = 3
model.gated.use = "mine.models:Gated"
model.deadly.use = "mine.models:Deadly"
model.tuned = { use = "tree", tune = 2 }
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(folder, *arguments):
    with (folder / "output").open("a") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = psutil.Popen([sys.executable, "-m", *arguments], cwd=folder, **streams)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def worker(folder, address, *options):
    options = ("--nthreads", "1", "--local-directory", str(folder), *LOOPBACK, *options)
    return started(folder, "dask", "worker", address, *options)


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    """One under a nanny, which starts it again if it dies, and one bare."""
    folder = tmp_path_factory.mktemp("elsewhere")
    contact = folder / "scheduler.json"
    with (
        started(folder, "dask", "scheduler", *LOOPBACK, "--port=0", f"--scheduler-file={contact}"),
        Client(scheduler_file=str(contact), timeout=120, set_as_default=False) as client,
        worker(folder, client.scheduler.address, "--name", "nursed"),
        worker(folder, client.scheduler.address, "--name", "bare", "--no-nanny"),
    ):
        yield client


@pytest.fixture
def dask(two_workers):
    two_workers.wait_for_workers(2, 120)
    return two_workers


@pytest.fixture
def no_workers():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet) as cluster:
        yield cluster


@pytest.fixture
def run(stacklab, make_folder, tmp_path):
    make_folder()
    (package := tmp_path / "mine").mkdir()
    (package / "__init__.py").write_text("")
    (package / "models.py").write_text(MODELS.format(home=str(tmp_path)))
    (package / "settings.py").write_text("STRENGTH = 1.0")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    (tmp_path / "starts").touch()

    def run(cluster, models, *flags):
        name = "there" if cluster else "here"
        flags += ("--cluster", cluster) if cluster else ()
        flags += ("--lab", name, "--out", f"{name}.csv", "--models", models)
        return stacklab("--config", "recipe.toml", "--batch", "--json", *flags)

    return run


def starts():
    return [int(pid) for pid in Path("starts").read_text().split()]


def recorded(name):
    return "".join(path.read_text() for path in Path("there/runs").glob(f"*/{name}"))


def processes(client):
    return client.run(lambda dask_worker: (dask_worker.name, psutil.Process().pid))


def test_a_cluster_writes_the_submission_of_a_local_run(dask, run):
    def fetched():
        logs = dask.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
        return sum(map(len, logs.values()))

    stack = ("gated,lgbm,tuned", "--layer", "linear,gated", "--metric", "mine.models:closeness")
    before, there = fetched(), run(dask.scheduler.address, *stack).json
    assert there["fits"] == {"trained": 24, "reused": 0, "failed": 0}
    # Each layer's table is uploaded to one worker, and fetched once by the other.
    assert fetched() - before == 2
    assert '"unit":"trial"' in recorded("events.jsonl")
    assert "a word from the model" in recorded("*log*")
    assert run(None, *stack).json["stack"] == there["stack"]
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()


def test_a_budget_chooses_its_models_on_a_cluster_too(dask, run, stacklab, monkeypatch):
    monkeypatch.setattr("stacklab.cli.commands.BEGAN", time.monotonic())
    monkeypatch.setattr("stacklab.engine.model_search._MEMBERS", (2, 2))
    flags = ["--batch", "--json", "--budget", 600, "--cluster", dask.scheduler.address]
    result = stacklab("data", *flags).json
    assert [model["status"] for model in result["models"]] == ["done", "done"]


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_running_fit(dask, run):
    def kill_one():
        try:
            until(lambda: len(starts()) == 2)
            victim = psutil.Process(dict(processes(dask).values())["nursed"])
            [fit] = {child.pid for child in victim.children(recursive=True)} & {*starts()}
            victim.kill()
            until(lambda: is_gone(fit))
            until(lambda: len(starts()) == 3)  # the other is still held, so this one is new
        finally:
            Path("gate").unlink()

    Path("gate").touch()
    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_one)
        there = run(dask.scheduler.address, "gated,linear").json
        killing.result()
    assert there["fits"] == {"trained": 6, "reused": 0, "failed": 0}
    assert len(starts()) == 3 + 1
    assert run(None, "gated,linear").status == 0
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()


def test_a_fit_that_crashes_or_overruns_ends_alone(dask, run):
    before = processes(dask)
    Path("gate").touch()
    assert run(dask.scheduler.address, "gated", "--fit-timeout", 0.5).status == 1
    assert "--fit-timeout" in recorded("events.jsonl")
    until(lambda: all(map(is_gone, starts())))
    deadly, linear = run(dask.scheduler.address, "deadly,linear").json["models"]
    assert (deadly["status"], linear["status"]) == ("failed", "done")
    assert "killed" in deadly["reason"]
    assert processes(dask) == before


def test_workers_keep_nothing_of_a_finished_run(dask, run):
    assert run(dask.scheduler.address, "gated").status == 0
    until(lambda: all(map(is_gone, starts())))
    until(lambda: not any(dask.run(lambda dask_worker: len(dask_worker.data)).values()))
    Path("mine/settings.py").write_text("raise ValueError('the new code ran')")
    assert "the new code ran" in run(dask.scheduler.address, "gated").err


@pytest.mark.slow
def test_a_local_cluster_listens_on_loopback_and_dies_with_the_run(run, tmp_path):
    Path("gate").touch()
    flags = ("--config", "recipe.toml", "--models", "gated", "--batch", "--cluster", "local")
    with started(tmp_path, "stacklab", *flags) as process:
        until(starts)
        sockets = getattr(process, "net_connections", None) or process.connections  # psutil 5
        listening = [c.laddr.ip for c in sockets() if c.status == "LISTEN"]
        family = process.children(recursive=True)
    assert set(listening) == {"127.0.0.1"}
    assert starts()[0] in [child.pid for child in family]
    until(lambda: all(is_gone(child.pid) for child in family))


@pytest.mark.parametrize(
    ("name", "ours", "told"),
    [
        ("TRAINING_VERSION", 0, "training code"),
        ("versions", lambda *_: {"numpy": "0.1"}, "numpy 2"),
    ],
)
def test_a_worker_with_other_versions_is_refused(dask, run, monkeypatch, name, ours, told):
    import stacklab.run.runner  # noqa: F401  (so that only the comparison sees the patch)

    monkeypatch.setattr(f"stacklab.engine.cache_keys.{name}", ours)
    outcome = run(dask.scheduler.address, "linear")
    assert outcome.status == 1
    assert f"has {told}" in outcome.err


def test_a_worker_without_stacklab_is_refused(no_workers, run, tmp_path):
    hide = "import sys; sys.modules['stacklab'] = None"
    with worker(tmp_path, no_workers.scheduler_address, "--no-nanny", "--preload", hide):
        until(lambda: no_workers.scheduler.workers)
        outcome = run(no_workers.scheduler_address, "linear")
    assert outcome.status == 1
    assert "cannot load stacklab" in outcome.err


def test_a_scheduler_without_workers_says_how_to_start_one(no_workers, run, monkeypatch):
    monkeypatch.setattr("stacklab.engine.executors.dask_registry._FIRST_WORKER_SECONDS", 0.1)
    outcome = run(no_workers.scheduler_address, "linear")
    assert outcome.status == 1
    assert f"dask worker {no_workers.scheduler_address}" in outcome.err


def test_an_unreachable_scheduler_is_named(run, monkeypatch):
    monkeypatch.setattr("stacklab.engine.executors.dask_registry._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = run(address := f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "linear")
    assert outcome.status == 1
    assert f"No Dask scheduler answers at {address}" in outcome.err


@pytest.mark.parametrize("address", ["lcoal", "http://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_bad_usage(run, address):
    outcome = run(address, "linear")
    assert outcome.status == 2
    assert "tcp://HOST:PORT" in outcome.err


def test_a_missing_extra_says_what_to_install(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "distributed", None)
        outcome = run("local", "linear")
    assert outcome.status == 2
    assert "stacklab[cluster]" in outcome.err
