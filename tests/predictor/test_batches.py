"""A row gets the same prediction alone, among a few, and among so many that threads share them."""

import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stacklab import open_run

RECIPE = """
folds = 2
combiner = "mean"
models = ["lgbm-gam", "kernel", "mine"]

[model.mine]
use = "linear"
features = "watched:features"
"""
FEATURES = """
import threading

THREADS = set()

def features(frame):
    THREADS.add(threading.get_ident())
    return frame
"""


@pytest.mark.filterwarnings("ignore:rows has new categories")
def test_the_size_of_a_batch_changes_nothing_and_a_users_code_stays_in_its_thread(
    stacklab, make_folder, monkeypatch
):
    days = pd.date_range("2024-01-01", periods=150).astype(str)
    make_folder(day=days, shop=np.resize(["north", "south", None], 150))
    Path("watched.py").write_text(FEATURES)
    Path("recipe.toml").write_text(RECIPE)
    assert stacklab("data", "--batch", "--config", "recipe.toml").status == 0
    run, rows = open_run("last"), pd.read_csv("data/test.csv")
    rows.loc[0, "shop"] = "west"
    together = run.predict_proba(rows)

    alone = [run.predict_proba(rows[index : index + 1])[0] for index in range(4)]
    np.testing.assert_allclose(alone, together[:4], rtol=1e-12)
    monkeypatch.setattr("stacklab.predictor.parallel._CHUNK_ROWS", 8)
    np.testing.assert_allclose(run.predict_proba(rows), together, rtol=1e-12)
    assert {threading.get_ident()} == sys.modules["watched"].THREADS
