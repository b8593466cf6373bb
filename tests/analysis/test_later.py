"""A finished run, after its code, its libraries, its files or its folder have changed."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stacklab.analysis import plots
from stacklab.analysis.restack import restack
from stacklab.engine import cache_keys
from stacklab.errors import InputError
from stacklab.lab import npz
from stacklab.lab.artifacts import Manifest
from stacklab.lab.runs import Lab
from tests.analysis.test_predict import PREDICT, equals_the_submission, refusal

BRIER = "def score(truth, answer):\n    return ((truth - answer) ** 2).mean()\n"
HITS = BRIER + "score.needs = 'labels'\n"
FEATURES = """
from sklearn.preprocessing import FunctionTransformer

def added(frame):
    return frame.assign(c=frame.a * frame.b)

def make():
    return FunctionTransformer(added)
"""
RECIPE = '[model.mine]\nuse = "linear"\nfeatures = "mine:make"\n'
OLD = Path(__file__).parents[1] / "compat" / "0.1-models" / "binary"


def write(module, source):
    """Python would keep the old bytecode after an edit of the same size in the same second."""
    Path(f"{module}.py").write_text(source)
    shutil.rmtree("__pycache__", ignore_errors=True)
    sys.modules.pop(module, None)


def last():
    return Lab(Path(".stacklab").absolute()).find("last")


@pytest.fixture
def with_features(batch):
    def run(source=FEATURES, flags=""):
        write("mine", source)
        Path("recipe.toml").write_text(RECIPE)
        return batch(f"--config recipe.toml --metric auc {flags}", "mine")

    return run


@pytest.fixture
def old_run(stacklab):
    """The id of a run of 0.1 whose models load under the oldest and the newest scikit-learn."""
    shutil.copytree(OLD, ".", dirs_exist_ok=True)
    return json.loads(Path("threshold/result.json").read_text())["run"]


@pytest.fixture
def predict_old(old_run):
    return ("predict", old_run, "data/test.csv", "--lab", "lab")


@pytest.fixture
def upgrade(monkeypatch):
    def to_99(*libraries):
        monkeypatch.setattr(
            "stacklab.lab.model_check.installed",
            lambda n: "99" if n in libraries else cache_keys.installed(n),
        )

    return to_99


@pytest.mark.parametrize("then", [BRIER, HITS], ids=["probabilities", "labels"])
@pytest.mark.parametrize("change", ["swap", "break", "delete"])
def test_a_runs_output_does_not_depend_on_its_metrics_module(batch, stacklab, then, change):
    write("mine", then)
    batch("--metric mine:score")
    confusion = plots.confusion(last())
    write("mine", {BRIER: HITS, HITS: BRIER}[then] if change == "swap" else "1 / 0")
    if change == "delete":
        Path("mine.py").unlink()
    for command in (PREDICT, ("export", "--out", "predictions.csv")):
        assert stacklab(*command).status == 0
        assert equals_the_submission()
    assert plots.confusion(last()) == confusion
    assert "mine" not in sys.modules
    with pytest.raises(InputError, match=r"mine:score.*Restore it"):
        restack(last(), combiner="mean")


@pytest.mark.parametrize("source", [BRIER, HITS], ids=["probabilities", "labels"])
def test_what_a_metric_took_is_derived_where_the_run_did_not_keep_it(batch, stacklab, source):
    write("mine", source)
    score = batch("--metric mine:score")["stack"]["score"]
    manifest, arrays = npz.load(archive := last().folder / "archive.npz", Manifest)
    del arrays["record"]
    npz.save(archive, manifest.model_copy(update={"own_metric": None}), **arrays)
    assert restack(last()).stack.score == pytest.approx(score)
    write("mine", source.replace("mean()", "sum()"))
    stacklab("export", "--out", "predictions.csv")
    assert equals_the_submission()
    with pytest.raises(InputError, match="mine:score has changed"):
        restack(last())


def test_libraries_that_no_model_predicts_with_do_not_matter(batch, stacklab, upgrade):
    batch("--tune 2")
    upgrade("optuna", "lightgbm")
    assert (stacklab(*PREDICT).err, equals_the_submission()) == ("", True)


@pytest.mark.parametrize("has_test", [True, False])
def test_under_another_library_it_goes_on_only_if_the_predictions_agree(
    batch, stacklab, upgrade, monkeypatch, has_test
):
    new = Path("data/test.csv").rename("new.csv") if not has_test else "data/test.csv"
    batch("--metric auc --layer tree --passthrough", "lgbm,linear")
    upgrade("lightgbm")
    agreed = stacklab("predict", "last", new, "--out", "agreed.csv")
    assert agreed.status == 0
    assert "(now 99). The models still predict" in agreed.err
    monkeypatch.setattr("lightgbm.Booster.predict", lambda _, rows, **__: np.full(len(rows), 0.5))
    said = refusal(stacklab, "predict", "last", new)
    assert f"lightgbm {cache_keys.installed('lightgbm')} (now 99). Now lgbm predicts" in said


def test_a_model_that_no_longer_loads_names_what_changed(batch, stacklab, upgrade, monkeypatch):
    batch(models="tree")
    upgrade("scikit-learn")
    monkeypatch.delattr("sklearn.tree._tree.Tree")
    assert "(now 99). Its models cannot predict" in refusal(stacklab, *PREDICT)


def test_edited_code_predicts_only_if_it_does_as_it_did(with_features, stacklab):
    with_features()
    write("mine", FEATURES.replace("frame.a * frame.b", "frame.a + frame.b"))
    assert "the code of mine:make. Now mine predicts" in refusal(stacklab, *PREDICT)
    Path("mine.py").unlink()
    del sys.modules["mine"]
    assert "No module named 'mine'" in refusal(stacklab, *PREDICT)
    write("mine", FEATURES + "# A remark.\n")
    assert "the code of mine:make. The models still predict 30 rows" in stacklab(*PREDICT).err
    assert equals_the_submission()


def test_a_changed_file_that_the_code_reads_is_noticed(with_features, stacklab):
    Path("factor").write_text("1")
    with_features(FEATURES.replace("frame.b", "frame.b * int(open('factor').read())"))
    Path("factor").write_text("9")
    assert "mine predicts the stored rows differently" in refusal(stacklab, *PREDICT)


def test_code_that_sets_rows_against_each_other_predicts_with_a_note(
    with_features, stacklab, monkeypatch
):
    monkeypatch.setattr("stacklab.models.training._verify", lambda *_: None)  # as in release 0.1
    test = pd.read_csv("data/test.csv")
    pd.concat([test] * 4).assign(id=range(200, 320)).to_csv("data/test.csv", index=False)
    with_features(FEATURES.replace("frame.a * frame.b", "frame.a.rank()"))
    assert "depends on chance or on other rows" in stacklab(*PREDICT).err
    assert equals_the_submission()


def test_a_run_of_0_1_is_checked_on_its_test_file_while_that_is_unchanged(
    stacklab, upgrade, predict_old
):
    upgrade("numpy")
    assert "still predict 16 rows" in stacklab(*predict_old).err
    pd.read_csv("data/test.csv")[:5].to_csv("data/test.csv", index=False)
    unchecked = stacklab(*predict_old)
    assert unchecked.status == 0
    assert "(now 99)" in unchecked.err and "keeps no rows" in unchecked.err


@pytest.mark.parametrize(
    "pattern", ["runs/*/combiner.pkl", "runs/*/recipe.toml", "runs/*/*.npz", "members/*"]
)
def test_a_flipped_bit_is_noticed_or_harmless(batch, stacklab, pattern):
    batch("--metric f1")
    refused = 0
    for path in Path(".stacklab").glob(pattern):
        whole = path.read_bytes()
        for place in np.linspace(0, len(whole) - 1, 8).astype(int):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
            outcome = stacklab(*PREDICT)
            refused += outcome.status == 2 and f"{path.name} is missing" in outcome.err
            assert outcome.status == 2 or equals_the_submission()
        path.write_bytes(whole)
    assert refused >= 2


def test_a_damaged_combiner_of_0_1_is_noticed_by_its_predictions(stacklab, old_run, predict_old):
    path = Path("lab/runs", old_run, "combiner.pkl")
    share = np.float64(1).tobytes()
    assert share in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(share, np.float64(0.5).tobytes()))
    assert "stack predicts the stored rows differently" in refusal(stacklab, *predict_old)


@pytest.mark.parametrize("second", ["", "--from-lab --models none"])
def test_each_run_reads_files_its_own_way(batch, stacklab, make_folder, second):
    days = pd.date_range("2020-01-01", periods=150, freq="3D")
    weights = [f"{n % 7}.5" for n in range(150)]
    make_folder(day=days.strftime("%d/%m/%Y"), scaled_weights=[f"{w} kg" for w in weights])
    batch("--metric auc")
    make_folder(day=days.strftime("%m/%d/%Y"), scaled_weights=[f"{w} lb" for w in weights])
    for file in Path("data").iterdir():
        file.write_text(file.read_text().replace("id,", "key,", 1))
    assert (
        batch(f"--metric auc --id key {second}", "" if second else "linear")["fits"]["trained"] == 0
    )
    test = pd.read_csv("data/test.csv")
    ambiguous = test.day.str[3:5].astype(int) <= 12
    test[ambiguous].to_csv("new.csv", index=False)
    assert stacklab("predict", "last", "new.csv").err == ""
    expected = pd.read_csv("submission.csv")[ambiguous]
    assert pd.read_csv("predictions.csv").to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_project_moves_with_its_lab_and_its_code(with_features, stacklab, monkeypatch, tmp_path):
    (old := tmp_path / "old").mkdir()
    shutil.move("data", old)
    monkeypatch.chdir(old)
    with_features()
    new = old.rename(tmp_path / "new")
    del sys.modules["mine"]
    monkeypatch.chdir(new)
    assert (stacklab(*PREDICT).err, equals_the_submission()) == ("", True)
    assert "one of the input files" in stacklab("export", "--out", "data/train.csv").err
    assert (last().recipe().data, last().recipe().code) == (new / "data", new)
    stacklab("export", "--recipe", "again.toml")
    assert stacklab("--config", "again.toml", "--batch", "--json").json["fits"]["trained"] == 0


def test_a_lab_moves_alone(with_features, stacklab, tmp_path):
    with_features()
    shutil.move(".stacklab", "elsewhere/lab")
    recipe = Lab(Path("elsewhere/lab")).find("last").recipe()
    assert (recipe.data, recipe.code) == (tmp_path / "data", tmp_path)
    assert stacklab(*PREDICT, "--lab", "elsewhere/lab").status == 0
