"""`stacklab export`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def read(name):
    return Path(name).read_bytes()


def test_a_submission_is_exported_without_the_data(batch, stacklab):
    first = batch("--metric auc --out first.csv", "linear,tree")["run"]
    batch("--metric f1 --out second.csv", "linear,tree")
    shutil.rmtree("data")
    assert stacklab("export").out == "Wrote submission.csv.\n"
    assert read("submission.csv") == read("second.csv")
    stacklab("export", first, "--out", "new/first.csv")
    assert read("new/first.csv") == read("first.csv")


@pytest.mark.parametrize("metric", ["auc", "f1"])
@pytest.mark.parametrize(
    ("part", "models"), [("--model=linear", "linear"), ("--layer=1", "linear,tree")]
)
def test_a_models_or_layers_submission_is_that_of_a_run_of_it_alone(
    batch, stacklab, metric, part, models
):
    batch(f"--metric {metric} --out alone.csv", models)
    batch(f"--metric {metric} --layer knn", "linear,tree")
    stacklab("export", part, "--out", "part.csv")
    assert read("part.csv") == read("alone.csv") != read("submission.csv")


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("binary", "--metric auc"),
        ("binary", "--metric logloss --mode holdout"),
        ("binary", "--metric auc --time day"),
        ("multiclass", "--metric logloss --mode holdout"),
        ("multiclass", "--metric logloss --time day"),
        ("regression", "--metric rmsle --repeats 2"),
        ("regression", "--time day"),
    ],
)
def test_exported_predictions_stack_to_the_same_result(batch, stacklab, make_folder, task, flags):
    make_folder(task, day=np.arange(150) // 2)
    first = batch(f"{flags} --out first.csv", "linear,tree")
    stacklab("export", "--layer", 1, "--oof", "oof")
    names = {f"{model}_{half}.csv" for model in ("linear", "tree") for half in ("oof", "test")}
    assert {path.name for path in Path("oof").iterdir()} == names
    second = batch(f"{flags} --oof oof --lab other", "none")
    assert second["stack"]["score"] == pytest.approx(first["stack"]["score"])
    pd.testing.assert_frame_equal(pd.read_csv("submission.csv"), pd.read_csv("first.csv"))


@pytest.mark.parametrize(
    ("folds", "layer", "part"),
    [
        ("", "--layer linear", ["--model=linear@2"]),
        ("--mode holdout", "", []),
        ("--time day", "", []),
        ("--time day", "--layer linear", []),
        ("--time day", "--layer linear", ["--model=linear@2"]),
    ],
)
def test_a_stack_or_a_later_model_can_be_a_member_of_the_next_run(
    batch, stacklab, make_folder, folds, layer, part
):
    make_folder("regression", day=np.arange(150) // 2)
    batch(f"{folds} {layer}", "linear,tree")
    stacklab("export", *part, "--oof", "oof", "--out", "first.csv")
    batch(f"{folds} --oof oof", "none")
    assert read("submission.csv") == read("first.csv")


def test_the_stacks_oof_predictions_give_its_score(batch, stacklab, make_folder):
    make_folder("regression")
    result = batch(models="linear,tree")
    stacklab("export", "--oof", "oof")
    oof = pd.read_csv(f"oof/stack-{result['run']}_oof.csv", index_col="id").y
    errors = oof - pd.read_csv("data/train.csv", index_col="id").y
    assert np.sqrt((errors**2).mean()) == pytest.approx(result["stack"]["score"])


def test_the_recipe_repeats_the_run_after_the_project_has_moved(batch, stacklab, monkeypatch):
    batch("--metric logloss --seed 3 --drop b --refit --layer linear", "linear,tree")
    stacklab("export", "--recipe", "recipes/best.toml")
    Path("moved").mkdir()
    for name in ("data", "recipes"):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    again = stacklab("--config", "recipes/best.toml", "--batch", "--json").json
    assert again["fits"]["reused"] == 0
    assert read("submission.csv") == read("../submission.csv")


def test_the_recipe_names_the_stored_models_that_the_run_took(batch, stacklab):
    batch(models="tree")
    batch("--metric auc --from-lab --combiner mean --out first.csv")
    stacklab("export", "--recipe", "recipes/best.toml")
    batch("--drop a", "tree")
    assert stacklab("--config", "recipes/best.toml", "--batch").status == 0
    assert read("submission.csv") == read("first.csv")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--model linaer", "Did you mean 'linear'?"),
        ("--layer 2", "There is no layer 2"),
        ("--layer 1 --model linear", "not both"),
        ("--out data/test.csv", "--out data/test.csv is one of the input files"),
        ("--recipe data/train.csv", "--recipe would replace data/train.csv"),
        ("--recipe pyproject.toml", "which is not a recipe"),
        ("--out pyproject.toml", "holds code or a recipe"),
        ("--oof data/train.csv", "--oof data/train.csv"),
        ("--out .stacklab/lab.json", "the lab's own files"),
    ],
)
def test_a_faulty_export_is_refused_and_writes_nothing(batch, stacklab, flags, said):
    batch()
    Path("pyproject.toml").write_text("[project]\nname = 'mine'\n")
    before = {path: read(path) for path in Path().rglob("*") if path.is_file()}
    refused = stacklab("export", *flags.split())
    assert refused.status == 2
    assert said in refused.err
    assert {path: read(path) for path in Path().rglob("*") if path.is_file()} == before


def test_a_naive_run_has_no_oof_predictions(batch, stacklab):
    batch("--mode naive")
    assert "no out-of-fold predictions" in stacklab("export", "--oof", "oof").err
    assert not Path("oof").exists()


def test_a_run_without_a_test_file_has_oof_predictions_but_no_submission(batch, stacklab):
    Path("data/test.csv").unlink()
    batch()
    assert "had no test file" in stacklab("export").err
    assert stacklab("export", "--model", "linear", "--oof", "oof").out == (
        "Wrote oof/linear_oof.csv.\n"
    )
