"""Awkward tables train, and what should not matter to a prediction does not."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train

# One model for each way of preparing columns.
FAMILIES = "--models lgbm-extra,tree,linear,gam --folds 2"


def test_a_class_of_one_row_gets_its_own_column_and_a_note(run, write_folder):
    y = np.repeat(["ant", "cat", "bee"], [20, 20, 1])
    x = np.repeat([0, 9, 30], [20, 20, 1]) + np.random.default_rng(0).random(41)
    folder = write_folder({"x": x, "y": y}, {"x": [0.5, 9.5]})
    ran = run(folder, "--metric logloss --models lgbm,svm,gam,knn")
    assert ran.submission.idxmax(axis=1).tolist() == ["y_ant", "y_cat"]
    for name in ran.artifacts.labels:
        assert ran.artifacts.test(name).argmax(1).tolist() == [0, 2]
        np.testing.assert_allclose(ran.oof(name).sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(ran.submission.sum(axis=1), 1, atol=1e-5)
    assert "bee" in ran.notes


def test_blank_constant_and_single_row_columns_give_finite_predictions(run, make_folder):
    once = [None] * 7 + [5] + [None] * 141 + [6]
    word = [cell and "word" for cell in once]
    folder = make_folder(blank=None, same=1, label="x", once=once, word=word)
    ran = run(folder, f"{FAMILIES} --metric auc")
    assert ran.result["stack"]["score"] > 0.75 and ran.submission["y"].between(0, 1).all()


def test_a_wild_test_cell_gives_a_sane_prediction_and_a_note(run, write_folder):
    a, b = np.random.default_rng(0).normal(size=(2, 60))
    test = {"a": [np.inf, 1e300, -1e300], "b": [0, 1e300, -np.inf]}
    ran = run(write_folder({"a": a, "b": b, "y": a + b}, test), FAMILIES)
    assert all(np.abs(ran.artifacts.test(name)).max() < 50 for name in [*ran.models, "stack"])
    assert "'a'" in ran.notes


def test_a_category_keeps_its_meaning_beside_an_unknown_one(run, write_folder):
    train = {"kind": ["b", "c"] * 30, "y": np.tile([0.5, 10.5], 30)}
    ran = run(write_folder(train, {"kind": ["a", "c"]}), f"{FAMILIES} --metric rmse")
    for name in ran.models:
        unknown, known = ran.artifacts.test(name)
        assert known == pytest.approx(10.5, abs=1) and -1 < unknown < 12


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lgbm", "tree", "linear"])
def test_20000_different_strings_take_little_memory(name):
    words = pd.Series([f"w{n % 20_000}" for n in range(40_000)])
    columns = FeatureTable.of(pd.DataFrame({"text": words, "label": words.astype("category")}))
    spec = ModelSpec.of(model_definition(name, {}))
    sample = TrainingData(columns, Targets(np.random.default_rng(0).random(40_000)))
    fitted = train(spec, ProblemType("regression"), sample, rounds=1).fitted
    tracemalloc.start()
    matrix = fitted.preparation(columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix.shape[0] == 40_000 and peak < 100e6  # one-hot columns would take 6 GB
    assert matrix.size < 200 * 40_000  # of a sparse matrix, `size` counts the stored values


ODD = ["a,b [x]", 'the "цена"', "色: {1}", "[/x]"]
CHANGES = {
    "test rows shuffled": lambda train, test, seed: (train, test.sample(frac=1, random_state=seed)),
    "some test rows": lambda train, test, seed: (train, test.sample(3, random_state=seed)),
    "test columns shuffled": lambda train, test, seed: (
        train,
        test.sample(frac=1, axis=1, random_state=seed),
    ),
    "columns renamed": lambda train, test, seed: (
        side.rename(columns=dict(zip("abcd", np.roll(ODD, seed), strict=True)))
        for side in (train, test)
    ),
    "classes relabelled": lambda train, test, seed: (
        train.assign(y=np.array([["-1", "3", "20"], ["bad", "fair", "good"]])[seed][train["y"]]),
        test,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_no_ids_prediction_depends_on_order_names_or_labels(run, write_folder, seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, 90)).round(3)
    c = random.choice(["red", "green", "blue", None], 90)
    frame = pd.DataFrame({"id": range(90), "a": a, "b": np.where(b > 1, np.nan, b), "c": c})
    frame["d"] = pd.to_datetime(random.integers(0, 900, 90), unit="D")
    train = frame[:70].assign(y=np.digitize(random.normal(a[:70]), [-0.5, 0.5][: seed + 1]))

    def predicted(name, train, test):
        folder = write_folder(train, test, name)
        flags = "--models lgbm-extra,knn,linear --folds 2 --metric logloss"
        return run(folder, flags).submission.sort_index()

    usual = predicted("usual", train, frame[70:])
    for name, change in CHANGES.items():
        found = predicted(name, *change(train, frame[70:], seed))
        np.testing.assert_allclose(found, usual.loc[found.index], atol=1e-12, rtol=0, err_msg=name)
