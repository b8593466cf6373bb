"""A small competition, a lab with real runs in it, and a way to drive the app."""

import csv
import pickle
import random
import shutil
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import pytest

from stacklab.errors import StacklabError
from stacklab.lab.runs import Lab
from stacklab.run.launch import launch
from stacklab.tui.state import backend
from tests.conftest import Inline
from tests.tui.driving import QUICK, ended

GATED = '''
import time
from pathlib import Path

from sklearn.naive_bayes import GaussianNB


class Gated(GaussianNB):
    """Its fits last until the test opens the gate."""

    def fit(self, X, y):
        while not Path(__file__).with_name("gate").exists():
            time.sleep(0.02)
        return super().fit(X, y)


class Broken(GaussianNB):
    def fit(self, X, y):
        print("a word from the model")
        raise ZeroDivisionError("[/x] went wrong")
'''


def write_competition(folder: Path) -> None:
    draw = random.Random(0)
    rows = [["id", "size", "年齢", "[/x]", "red\x1b[31m", "bought"]]
    for number in range(120):
        size, age = draw.gauss(0, 1), draw.randint(18, 80)
        bought = "yes" if size + draw.gauss(0, 0.7) > 0 else "no"
        rows.append([f"{number:03}", f"{size:.3f}", age, draw.choice("ab"), draw.random(), bought])
    tables = {
        "train": rows[:91],
        "test": [row[:-1] for row in rows[:1] + rows[91:]],
        "sample_submission": [["id", "bought"], *([row[0], "no"] for row in rows[91:])],
    }
    (folder / "shop").mkdir()
    for name, table in tables.items():
        with (folder / "shop" / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(table)
    (folder / "mine.py").write_text(GATED)


class ThreadBackend(backend.Backend):
    """It saves a process's imports. test_state.py and test_terminal.py use the real one."""

    def _exchange(self, request, loop):
        try:
            return pickle.loads(pickle.dumps(pickle.loads(request)()))
        except Exception as error:
            raise StacklabError(str(error)) from error


@pytest.fixture(autouse=True)
def _jobs_in_a_thread(monkeypatch):
    for module in ("state.session", "screens.plots.screen", "dialogs.output"):
        monkeypatch.setattr(f"stacklab.tui.{module}.Backend", ThreadBackend)
    monkeypatch.setattr(backend, "_send", lambda *_: None)
    monkeypatch.setattr("stacklab.engine.executors.pool.start_fork_server", lambda: None)
    monkeypatch.setattr("stacklab.engine.executors.pool.WorkerPool", Inline)


@pytest.fixture
def home(tmp_path: Path) -> Iterator[Path]:
    """The working folder, with the competition "shop" and an empty lab."""
    write_competition(tmp_path)
    with chdir(tmp_path):
        yield tmp_path
        (tmp_path / "gate").touch()
        for run in Lab(tmp_path / ".stacklab").runs():
            run.request_stop()


@pytest.fixture(scope="session")
def _two_runs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("runs")
    write_competition(folder)
    with chdir(folder):
        ended(launch(QUICK.replace(models="tree")))
        ended(launch(QUICK.replace(models="linear,tree,knn")))
    return folder


@pytest.fixture
def used_home(_two_runs: Path) -> Iterator[Path]:
    """The working folder after two runs: one of a tree, and then one of three models."""
    with chdir(_two_runs):
        yield _two_runs
    shutil.rmtree(_two_runs / ".stacklab" / "app", ignore_errors=True)
