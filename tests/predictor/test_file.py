"""A predictor file predicts as its run does, and needs nothing else."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import stacklab as api
from stacklab.engine.ensemble.combiners import BUILT_IN
from stacklab.engine.ensemble.weights import WeightedAverage
from stacklab.errors import InputError
from stacklab.models.catalogue import CATALOGUE, PRESETS
from stacklab.recipe.names import COMBINERS
from tests.compat.keep_predictors import recipe, write_data

COMPAT = Path(__file__).parents[1] / "compat"
PICKLED = {"svm", "knn", "knn-focus", "tabicl", "adaboost", "bagging"}
PLAIN = sorted(
    {*CATALOGUE, *PRESETS} - PICKLED - {"xgboost", "catboost", "tabm", "tabm-focus", "lgbm-log"}
)
WIDE = ["text", "day"]  # each becomes many features
EXPORT = ["export", "--predictor", "model.stacklab"]


@pytest.fixture
def train(stacklab):
    def train(task, **keys):
        if not Path("data").exists():
            write_data(task, Path("data"))
        Path("recipe.toml").write_text(recipe(task, keys))
        result = stacklab("--batch", "--json", "--config", "recipe.toml").json
        assert {model["status"] for model in result["models"]} == {"done"}
        return result

    return train


@pytest.fixture
def check_export(stacklab, tmp_path, monkeypatch):
    """The last run's file holds no pickle and no path, and by itself writes the submission."""

    def check():
        exported = stacklab(*EXPORT)
        assert exported.status == 0 and "trust" not in exported.err, exported.err
        entries = entries_of("model.stacklab")
        assert {Path(name).suffix for name in entries} <= {".json", ".npy", ".txt"}
        assert_no_paths(entries, tmp_path)
        assert json.loads(entries["objects.json"])[-1][1]["check_predictions"]
        shutil.copy("data/test.csv", "new.csv")
        shutil.rmtree("data")
        shutil.rmtree(".stacklab")
        with monkeypatch.context() as patch:
            for name in ("load", "loads", "Unpickler"):
                patch.delattr(pickle, name)
            predicted = stacklab("predict", "model.stacklab", "new.csv")
        assert predicted.status == 0, predicted.err
        now, then = pd.read_csv("predictions.csv"), pd.read_csv("submission.csv")
        pd.testing.assert_frame_equal(now, then, rtol=1e-6)

    return check


def entries_of(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def assert_no_paths(entries, tmp_path):
    for path in (tmp_path.name, sys.prefix, Path(api.__file__).parent, "train.csv"):
        assert [name for name in entries if str(path).encode() in entries[name]] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "metric", "more"),
    [
        ("binary", "auc", ["filled"]),
        ("multiclass", "logloss", ["one-vs-all"]),
        ("regression", "rmse", ["lgbm-log", "tweedie"]),
    ],
)
def test_the_plain_models_need_no_pickle(train, check_export, task, metric, more):
    train(task, models=",".join([*PLAIN, "derived", *more]), metric=metric, combiner="mean")
    check_export()


def test_the_plain_models_need_no_pickle_on_numbers(train, check_export):
    models = ",".join(name for name in PLAIN if name in CATALOGUE)
    train("binary", models=models, combiner="mean", drop=[*WIDE, "town", "size"])
    check_export()


@pytest.mark.slow
@pytest.mark.parametrize("combiner", COMBINERS)
@pytest.mark.parametrize(
    ("task", "metric"), [("binary", "f1"), ("multiclass", "logloss"), ("regression", "mae")]
)
def test_the_combiners_need_no_pickle(train, check_export, task, metric, combiner):
    train(task, models="linear,tree", metric=metric, combiner=combiner, drop=WIDE)
    check_export()


def test_dates_text_and_categories_need_no_pickle(train, check_export):
    train("multiclass", models="filled,tree", metric="logloss")
    check_export()


def test_two_layers_with_refits_need_no_pickle(train, check_export):
    train(
        "regression",
        models="lgbm,linear",
        layer=[["gam", "tree"]],
        passthrough=True,
        refit=True,
        combiner="lgbm",
        drop=WIDE,
    )
    check_export()


def test_members_from_the_lab_keep_their_own_columns(train, check_export):
    train("binary", models="linear", metric="auc", drop=WIDE)
    for path in Path("data").iterdir():
        table = pd.read_csv(path)
        table.to_csv(path.name, index=False)
        table.drop(columns="town").to_csv(path, index=False)
    keys = {"metric": "auc", "combiner": "mean", "from-lab": True, "drop": WIDE}
    assert len(train("binary", models="tree", **keys)["models"]) == 2
    shutil.move("test.csv", "data/test.csv")
    check_export()


def test_a_member_of_weight_0_is_left_out_and_needs_no_trust(train, check_export, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "mean", lambda *_: WeightedAverage(np.array([1.0, 0.0])))
    train("regression", models="linear,knn", combiner="mean", drop=WIDE)
    check_export()


@pytest.mark.parametrize(
    "run",
    [
        "binary/layers",
        "multiclass/qwk",
        pytest.param("regression/weighted", marks=pytest.mark.slow),
    ],
)
def test_a_run_of_0_1_is_exported(stacklab, tmp_path, run):
    shutil.copytree((COMPAT / "0.1-models" / run).parent, tmp_path, dirs_exist_ok=True)
    stored = Path(Path(run).name)
    run_id = json.loads((stored / "result.json").read_text())["run"]
    exported = stacklab(*EXPORT, run_id, "--lab", "lab")
    if "scikit-learn 1.9.1 (now" in exported.err and "train afresh" in exported.err:
        pytest.skip("This scikit-learn cannot read the lab's pickles.")
    assert exported.status == 0, exported.err
    shutil.rmtree("lab")
    trust = ["--trust"] if "svm (" in exported.err else []
    assert stacklab("predict", "model.stacklab", "data/test.csv", *trust).status == 0
    now, then = pd.read_csv("predictions.csv"), pd.read_csv(stored / "submission.csv")
    pd.testing.assert_frame_equal(now[:12], then[:12], rtol=1e-6)  # the rest hold new values


def test_export_replaces_only_a_predictor_file(train, stacklab):
    train("binary", models="tree", drop=WIDE)
    shutil.copy(COMPAT / "predictor-files/1/rare-class.stacklab", "model.stacklab")
    assert stacklab(*EXPORT).status == 0
    Path("model.stacklab").write_text("mine")
    assert "is not a predictor file" in stacklab(*EXPORT).err
    assert Path("model.stacklab").read_text() == "mine"


MINE = """
import numpy as np
from sklearn.linear_model import Ridge

class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + 1

def with_ratio(frame):
    import helpers
    return frame.assign(ratio=helpers.ratio(frame))

def worst(truth, predicted):
    return np.abs(truth - predicted).max()
"""
NOTEBOOK = f"""{MINE}
import stacklab
models = [("mine", Shifted()), "knn"]
options = dict(target="y", folds=2, jobs=1, combiner="mean", progress=False, out="submission.csv")
code = dict(models=models, metric=worst, features=with_ratio)
run = stacklab.train("data", drop={WIDE}, **code, **options)
run.save("notebook.stacklab")
"""
COLLEAGUE = """
import json, sys, stacklab
models = [stacklab.load(name, trust=True) for name in sys.argv[1:]]
print(json.dumps([[m.predict("new.csv").tolist(), m.evaluate("new.csv")["score"]] for m in models]))
"""


def python(*arguments):
    paths = {"PYTHONPATH": str(Path(api.__file__).parents[1])}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | paths)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_the_users_code_is_named_and_travels_with_the_file(train, stacklab, tmp_path):
    Path("mine.py").write_text(MINE)
    Path("helpers.py").write_text("def ratio(frame):\n    return frame.b / frame.a\n")
    code = {"metric": "mine:worst", "features": "mine:with_ratio"}
    train("regression", models="mine:Shifted,linear", combiner="mean", drop=WIDE, **code)
    expected = [pd.read_csv("submission.csv").y]
    messages = {"model.stacklab": stacklab(*EXPORT).err}
    messages["notebook.stacklab"] = python("-c", NOTEBOOK).stderr
    expected.append(pd.read_csv("submission.csv").y)
    assert "knn (" in messages["notebook.stacklab"]
    for file, message in messages.items():
        assert all(word in message for word in ("Shifted", "with_ratio", "metric worst", "trust"))
        assert_no_paths(entries_of(file), tmp_path)
        with pytest.raises(InputError, match=r"can run any code: .*Shifted.*trust=True"):
            api.load(file)

    Path("elsewhere").mkdir()
    shutil.copy("data/test.csv", "elsewhere/new.csv")
    for file in messages:
        shutil.copy(file, "elsewhere")
    shutil.rmtree(".stacklab")
    os.chdir("elsewhere")
    truth = pd.read_csv("new.csv").y
    outputs = json.loads(python("-c", COLLEAGUE, *messages).stdout)
    for (predicted, score), then in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(predicted, then, rtol=1e-6)
        assert score == pytest.approx((truth - then).abs().max(), rel=1e-6)


def test_a_users_model_loads_only_with_trust_and_without_its_module(train, stacklab, tmp_path):
    Path("mine.py").write_text(MINE)
    train("regression", models="mine:Shifted", drop=WIDE)
    assert "(Shifted)" in stacklab(*EXPORT).err
    assert_no_paths(entries_of("model.stacklab"), tmp_path)
    del sys.modules["mine"]
    Path("mine.py").unlink()
    predict = ["predict", "model.stacklab", "data/test.csv"]
    assert "can run any code" in stacklab(*predict).err
    assert stacklab(*predict, "--trust").status == 0
    assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_a_users_metric_needs_trust_only_to_score(train, stacklab):
    Path("mine.py").write_text(f"{MINE}\nopen('imported', 'w').close()")
    train("regression", models="linear", metric="mine:worst", drop=WIDE)
    assert "the metric worst (only to score)" in stacklab(*EXPORT).err
    del sys.modules["mine"]
    Path("imported").unlink()
    assert stacklab("predict", "model.stacklab", "data/test.csv").status == 0
    refused = stacklab("evaluate", "model.stacklab", "data/test.csv")
    assert refused.status == 2 and "--trust" in refused.err
    assert stacklab("evaluate", "model.stacklab", "data/test.csv", "--trust").status == 0
    assert not Path("imported").exists()
