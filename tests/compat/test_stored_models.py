"""Every kind of model and combiner that 0.1 stored still loads, and predicts as it did."""

import json
import pickle
import runpy
import shutil
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

STORED = Path(__file__).parent / "0.1-models"
WRITER = runpy.run_path(str(STORED / "write.py"))
KNOWN = WRITER["KNOWN"]  # the later test rows hold new values, which 0.1 took for missing ones
RUNS = [f"{task}/{name}" for task, runs in WRITER["RUNS"].items() for name in runs]


@pytest.fixture(params=RUNS)
def run(request, tmp_path, stacklab):
    """The folder of a run's stored outputs. A copy of its task's folder is the working folder."""
    folder = STORED / request.param
    shutil.copytree(folder.parent, tmp_path, dirs_exist_ok=True)
    return folder


def result_of(run):
    return json.loads((run / "result.json").read_text())


def test_a_stored_run_predicts_as_it_did(run, predicts):
    if run.name == "optional":
        pytest.importorskip("xgboost")
        pytest.importorskip("catboost")
    if predicts(result_of(run)["run"]):
        now, then = pd.read_csv("predictions.csv"), pd.read_csv(run / "submission.csv")
        pd.testing.assert_frame_equal(now[:KNOWN], then[:KNOWN], rtol=1e-6)
        assert now.id.equals(then.id) and now.notna().all(axis=None)


def test_a_stored_run_exports_the_same_bytes(run, stacklab):
    export = ["export", result_of(run)["run"], "--lab", "lab"]
    assert stacklab(*export, "--out", "now.csv").status == 0
    assert stacklab(*export, "--layer", 1, "--oof", "now").status == 0
    now = [Path("now.csv"), *sorted(Path("now").iterdir())]
    then = [run / "submission.csv", *sorted((run / "exported").iterdir())]
    assert [file.name for file in now[1:]] == [file.name for file in then[1:]]
    for new, old in zip(now, then, strict=True):
        if result_of(run)["metric"] == "rmsle":  # expm1's last digit depends on NumPy's release
            pd.testing.assert_frame_equal(pd.read_csv(new), pd.read_csv(old), rtol=1e-13, atol=0)
        else:
            assert new.read_bytes() == old.read_bytes()


@pytest.mark.parametrize("task", WRITER["RUNS"])
def test_stored_members_join_a_new_stack_with_their_scores(task, tmp_path, stacklab):
    shutil.copytree(STORED / task, tmp_path, dirs_exist_ok=True)
    name = next(iter(WRITER["RUNS"][task]))
    flags = ["--models", "none", "--from-lab", "--lab", "lab"]
    new = stacklab("--config", f"{name}.toml", "--batch", "--json", *flags).json
    assert new["fits"]["trained"] == 0
    scores = [model["score"] for model in new["models"]]
    for model in result_of(STORED / task / name)["models"]:
        assert pytest.approx(model["score"]) in scores, model["name"]


@pytest.mark.parametrize(
    "file", sorted((STORED / "estimators").glob("*.pkl")), ids=lambda file: file.stem
)
def test_a_pickled_estimator_predicts_as_it_did(file, same_sklearn):
    task, form, _ = file.stem.split("-")
    rows = WRITER["features"](WRITER["table"](task)[1], form)
    try:
        stack = pickle.loads(file.read_bytes())
    except (AttributeError, TypeError, ValueError) as error:
        # scikit-learn refuses its own objects, such as trees, before any code of ours has a say.
        assert not same_sklearn
        assert "sklearn/" in traceback.format_tb(error.__traceback__)[-1]
        return
    for method, then in json.loads(file.with_suffix(".json").read_text()).items():
        now, then = np.asarray(getattr(stack, method)(rows)), np.array(then)
        assert now.shape == then.shape
        assert now[:KNOWN].ravel().tolist() == pytest.approx(then[:KNOWN].ravel().tolist())
