"""No later layer, and no model as combiner, has any trace of the fold that scores it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from stacklab.analysis.restack import restack
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.lab.runs import Lab
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train

LINE = "sklearn.linear_model:LinearRegression"
ROW = np.arange(140)


def table(seed=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, len(ROW)))
    return pd.DataFrame({"a": a, "b": b, "y": a + noise})


@pytest.mark.parametrize("folds", [2, 3, 5, 7])
@pytest.mark.parametrize(
    ("flags", "scored"),
    [
        ("--combiner linear --passthrough", ["stack"]),
        ("--layer linear,knn --passthrough --combiner mean", ["linear@2", "knn@2", "stack"]),
        ("--layer knn --layer linear --combiner linear --extra more.csv", ["linear@3", "stack"]),
    ],
)
def test_a_folds_targets_leave_its_own_predictions_unchanged(
    run, write_folder, folds, flags, scored
):
    rows, own = table().assign(part=ROW % folds), ROW % folds == 1
    table(1).to_csv("more.csv", index=False)
    flags += " --models linear,knn --fold-column part"
    before = run(write_folder(rows), flags)
    after = run(write_folder(rows.assign(y=rows["y"] + 3 * own * rows["b"])), flags)
    for label in scored:
        moved = (before.oof(label) != after.oof(label))[: len(ROW)]
        assert not moved[own].any() and moved[~own].any()
    assert not after.result["stack"]["optimistic"]


def test_with_repeats_a_groups_targets_leave_its_own_predictions_unchanged(run, write_folder):
    rows, own = table().assign(site=ROW % 14), ROW % 14 == 1
    flags = "--models linear --layer linear --passthrough --group site --repeats 2 --folds 3"
    before = run(write_folder(rows), flags).oof("linear@2")
    after = run(write_folder(rows.assign(y=rows["y"] + 3 * own)), flags).oof("linear@2")
    assert (before == after)[own].all() and (before != after)[~own].any()


@pytest.mark.parametrize("name", ["lgbm", "gam"])
def test_one_side_of_a_pair_has_no_say_in_the_others_early_stopping(name):
    rows, validation, sides = table(), ROW[60:], ROW[60:] % 2

    def predicted(target):
        sample = TrainingData(FeatureTable.of(rows[["a", "b"]]), Targets(target))
        spec = ModelSpec.of(model_definition(name, {}))
        return train(
            spec, ProblemType("regression"), sample[ROW[:60]], sample[validation], sides=sides
        ).validation

    target = rows["y"].to_numpy()
    moved = predicted(target) != predicted(np.where((ROW >= 60) & (ROW % 2), -target, target))
    assert moved[sides == 1].any() and not moved[sides == 0].any()


def test_a_model_as_combiner_gets_the_score_of_nested_cross_validation(run, write_folder):
    rows = table()[["a", "y"]]
    recipe = 'model.near = { use = "knn", params.n_neighbors = 4 }'
    ran = run(write_folder(rows), f"--combiner {LINE}", recipe)
    x, y, near = rows[["a"]].to_numpy(), rows["y"].to_numpy(), KNeighborsRegressor(4)
    fold, predicted = np.zeros(len(y)), np.zeros(len(y))
    splits = list(KFold(5, shuffle=True, random_state=42).split(x))
    for number, (_, validation) in enumerate(splits):
        fold[validation] = number
    for kept, validation in splits:
        inner = [(fold[kept] != k, fold[kept] == k) for k in np.unique(fold[kept])]
        inner = [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in inner]
        below = cross_val_predict(near, x[kept], y[kept], cv=inner)
        top = LinearRegression().fit(below[:, None], y[kept])
        predicted[validation] = top.predict(
            near.fit(x[kept], y[kept]).predict(x[validation])[:, None]
        )
    assert ran.result["stack"]["score"] == pytest.approx(root_mean_squared_error(y, predicted))


@pytest.mark.parametrize(
    ("flags", "fits"),
    [
        ("", 5),
        ("--combiner greedy --repeats 2", 10),
        ("--combiner linear", 5 + 10),
        ("--combiner linear --repeats 2", 10 + 10),
        ("--combiner linear --folds 20", 20 + 10),
        ("--combiner linear --mode holdout", 1),
        ("--layer tree", 5 + 10 + 5),
        ("--layer tree --layer tree", 5 + 10 + 5 + 20 + 5),
        ("--layer tree --time a", 5 + 1 + 4 + 1),
    ],
)
def test_only_a_step_that_learns_from_predictions_costs_more_fits(run, write_folder, flags, fits):
    assert run(write_folder(table()), f"--models linear {flags}").result["fits"]["trained"] == fits


def test_a_second_layer_reuses_the_folds_of_a_run_without_one(run, write_folder):
    run(folder := write_folder(table()), "--models linear")
    assert run(folder, "--models linear --layer tree").result["fits"]["reused"] == 5


@pytest.mark.parametrize(
    ("flags", "optimistic"),
    [
        ("--oof outside", False),
        ("--oof outside --combiner linear", True),
        ("--oof outside --layer linear", True),
        ("--oof outside --combiner linear --mode holdout", False),
        ("--mode holdout --repeats 3", False),
        ("--mode holdout --repeats 3 --combiner linear --passthrough", True),
        ("--group half --folds 2 --combiner linear", True),
    ],
)
def test_a_score_that_cannot_be_clean_says_so_and_gets_no_verdict(
    stacklab, write_folder, flags, optimistic
):
    rows = table().assign(half=ROW % 2)
    Path("outside").mkdir()
    np.save("outside/other_oof.npy", rows["a"] + rows["b"])
    arguments = [write_folder(rows), "--batch", "--models", "linear", *flags.split()]
    stack = stacklab(*arguments, "--json").json["stack"]
    assert restack(Lab(Path(".stacklab")).find("last")).stack.verdict == stack["verdict"]
    assert stack["optimistic"] == stack["verdict"].startswith("optimistic") == optimistic
    assert (stack["gain_interval"] is None) == optimistic
    assert ("optimistic" in stacklab(*arguments).out.splitlines()[1]) == optimistic


def test_auto_falls_back_on_a_lower_layer_that_is_better(run, stacklab, make_folder):
    folder = make_folder("regression")
    ran = run(folder, "--models linear --layer sklearn.dummy:DummyRegressor")
    assert ran.models["linear"]["weight"] == 1
    assert ran.result["stack"]["score"] == pytest.approx(ran.models["linear"]["score"])
    assert stacklab("predict", "last", folder / "test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_a_model_as_combiner_is_scored_as_cleanly_when_a_member_is_left_out(run, write_folder):
    both = run(folder := write_folder(table()), "--models linear,tree --combiner knn --folds 7")
    alone = run(folder, "--models linear --combiner knn --folds 7").result["stack"]
    again = restack(both.artifacts.run, ["linear"]).stack
    assert (again.score, again.verdict) == (pytest.approx(alone["score"]), alone["verdict"])
