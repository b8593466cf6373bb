"""The user's features in whole runs: training, reuse, new rows, and the difference of two runs."""

import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stacklab as api
from stacklab.errors import InputError

MINE = """
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin

SCALE = 1

def sizes(frame):
    party = frame["id"] // 4
    return frame.assign(size=frame.groupby("shop")["a"].transform("size") * SCALE, party=party)

class Mean(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.size_ = X["size"].mean()
        return self

    def transform(self, X):
        return X.assign(relative=X["size"] / self.size_)

class ByColour(RegressorMixin, BaseEstimator):
    raw_frame = True

    def fit(self, X, y):
        assert X["colour"].dtype == "category" and X["day"].dtype.kind == "M"
        self.means_ = X.assign(y=y).groupby(X["colour"].astype(str))["y"].mean()
        return self

    def predict(self, X):
        return X["colour"].astype(str).map(self.means_).fillna(0)

def worst(truth, predicted):
    return abs(truth - predicted).max()
"""
SHOPS = np.random.default_rng(0).geometric(0.2, 150)


def write(source):
    Path("mine.py").write_text(source)
    sys.modules.pop("mine", None)
    shutil.rmtree("__pycache__", ignore_errors=True)
    importlib.invalidate_caches()


@pytest.fixture
def run(stacklab, make_folder):
    make_folder("regression", shop=SHOPS, day=pd.date_range("2024-01-01", periods=150)[SHOPS])
    write(MINE)
    return lambda flags: stacklab("data", *f"--batch --json --folds 2 {flags}".split()).json


def test_a_run_and_its_file_repeat_the_submission_and_count_known_rows(run, stacklab):
    run("--features mine:sizes,mine:Mean --models linear --group party")
    submission, test = pd.read_csv("submission.csv"), pd.read_csv("data/test.csv")
    assert stacklab("predict", "last", "data/test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()
    assert "lacks the groups" not in stacklab("evaluate", "last", "data/train.csv").err
    assert "size" in api.open_run().importance().index

    said = stacklab("export", "--predictor", "model.stacklab").err
    assert "the features function (sizes), linear (Mean)" in said and "holds every row" in said
    shutil.rmtree(".stacklab")
    write("")
    with pytest.raises(InputError, match="can run any code"):
        api.load("model.stacklab")
    model = api.load("model.stacklab", trust=True)
    assert list(model.feature_names_in_) == list(test)
    assert model.predict(test[::-1])[::-1] == pytest.approx(submission["y"], rel=1e-6)
    assert model.predict(test.iloc[3].to_dict()) == pytest.approx(submission["y"][3], rel=1e-6)


def test_an_edit_retrains_what_it_changes_and_the_difference_names_it(run, stacklab):
    Path("r.toml").write_text('model.narrow = { use = "linear", columns = ["a", "party"] }')
    flags = "--config r.toml --features mine:sizes --models narrow,linear --metric mine:worst"
    first = run(flags)["run"]
    write(MINE.replace("    party =", "    # by id\n    party =").replace(".max()", ".mean()"))
    assert run(flags)["fits"]["trained"] == 0
    assert "Code edited: mine:worst (the metric).\n" in stacklab("runs", first, "last").out
    assert stacklab("predict", first, "data/test.csv").status == 0

    write(MINE.replace("SCALE = 1", "SCALE = 2").replace("party=party", "party=party, new='u'"))
    fits = run(f"{flags} --drop b --kind shop=category")["fits"]
    assert (fits["trained"], fits["reused"]) == (2, 2)
    assert stacklab("runs", first, "last").out.split("\n\n")[1].splitlines() == [
        "Columns added: 'new' (category).",
        "Columns removed: 'b'.",
        "Columns of another kind: 'shop' (number to category).",
        "Columns with other values: 'size'.",
        "Code edited: mine:sizes (features).",
    ]
    assert "no longer gives the 'size'" in stacklab("predict", first, "data/test.csv").err

    run("--models tree --from-lab --combiner mean")
    assert "under other --features" in stacklab("predict", "last", "data/test.csv").err


def test_runs_share_the_kept_rows_and_clean_removes_them_with_the_last(run, stacklab):
    for model in ("linear", "tree"):
        run(f"--features mine:sizes --models {model}")
    stacklab("clean", "--keep", "1", "--yes")
    kept = list(Path(".stacklab/rows").iterdir())
    assert len(kept) == 3  # the function's rows, and the samples of training and test rows
    for file in kept:
        file.write_bytes(file.read_bytes()[:-40])
    assert "missing from the lab, or damaged" in stacklab("predict", "last", "data/test.csv").err
    run("--features mine:sizes --models tree")
    assert stacklab("predict", "last", "data/test.csv").status == 0
    stacklab("clean", "--keep", "0", "--yes")
    assert not any(file.exists() for file in kept)


@pytest.mark.filterwarnings("ignore:.*quite other values")
def test_a_run_without_a_test_file_predicts_new_rows_among_its_own(run, stacklab):
    Path("data/test.csv").rename("new.csv")
    run("--features mine:sizes --models linear --target y --time b --drop party")
    model, new = api.open_run(), pd.read_csv("new.csv")
    assert "they change 'size' in earlier ones" in " ".join(model.result["notes"])
    assert model.predict("new.csv") == pytest.approx(model.predict(new[::-1])[::-1])


def test_a_model_that_asks_for_the_raw_frame_gets_it(run, stacklab):
    run("--models mine:ByColour --refit")
    train, test = pd.read_csv("data/train.csv"), pd.read_csv("data/test.csv")
    expected = test["colour"].map(train.groupby("colour")["y"].mean())
    assert pd.read_csv("submission.csv")["y"].to_numpy() == pytest.approx(expected, rel=1e-6)
    assert stacklab("export", "--predictor", "model.stacklab").status == 0
    assert api.load("model.stacklab", trust=True).predict(test) == pytest.approx(expected)
    Path("r.toml").write_text('model.own = { use = "mine:ByColour", auto-features = "counts" }')
    assert "raw frame" in stacklab("data", "--batch", "--config", "r.toml").err


def test_a_stored_model_does_not_predict_from_another_side_table(stacklab, make_folder):
    make_folder("regression")
    flags = ("data/train.csv", "--batch", "--folds", 2, "--join", "side.csv", "--models")
    Path("side.csv").write_text("colour,v\nred,1\ngreen,0\nblue,0\n")
    assert stacklab(*flags, "linear").status == 0
    assert stacklab(*flags, "none", "--from-lab").status == 0
    assert stacklab("predict", "last", "data/test.csv").status == 0

    Path("side.csv").write_text("colour,v\nred,0\ngreen,5\nblue,9\n")
    assert "trained on other values of 'v'" in stacklab(*flags, "none", "--from-lab").err
    assert "under other --features or --join" in stacklab("predict", "last", "data/test.csv").err
