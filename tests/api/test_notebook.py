"""The example notebook in a real kernel, with cells around it that watch the process."""

import os
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from stacklab.events import FitEnded
from stacklab.lab.runs import Lab

ROOT = Path(__file__).parents[2]

BEFORE = """
import os, signal, sys, warnings
import lightgbm, pandas, sklearn.ensemble

def process_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    descriptors = [os.fstat(number)[:3] for number in (0, 1, 2)]
    return handlers, dict(os.environ), descriptors, list(sys.path), os.getcwd()

before = process_state()
"""

# The second model interrupts the kernel, as Jupyter's stop button does, and then waits.
INTERRUPTED = """
import time

kernel = os.getpid()

class Endless(GaussianNB):
    def fit(self, X, y):
        os.kill(kernel, signal.SIGINT)
        time.sleep(600)

stacklab.train(data, test, models=["knn", Endless()], folds=2, jobs=1)
"""

AFTER = """
import psutil

assert process_state() == before
assert psutil.Process().children(recursive=True) == []
assert second.result["fits"] == {"trained": 5, "reused": 10, "failed": 0}
"""


@pytest.mark.slow
def test_the_example_runs_and_an_interrupt_keeps_the_fits(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    (folder := tmp_path / "examples").mkdir()
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    notebook = nbformat.read(ROOT / "examples" / "titanic.ipynb", as_version=4)
    before, interrupted, after = map(nbformat.v4.new_code_cell, (BEFORE, INTERRUPTED, AFTER))
    interrupted.metadata["tags"] = ["raises-exception"]
    notebook.cells = [before, *notebook.cells, interrupted, after]
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()

    first_run = next(cell for cell in notebook.cells if "stacklab.train" in cell.source)
    progress, table = (output.data["text/html"] for output in first_run.outputs)
    assert "10 of 10 fits" in progress and "<progress" in progress
    assert "<td>stack</td>" in table
    assert list(pd.read_csv(folder / "submission.csv")) == ["id", "survived"]

    assert interrupted.outputs[-1].ename == "KeyboardInterrupt"
    *_, stopped = Lab(folder / ".stacklab").runs()
    ended = [event for event in stopped.events()[0] if isinstance(event, FitEnded)]
    assert [event.status for event in ended if event.model == "knn"] == ["done", "done"]
    assert stopped.state() == "failed"
