"""A run of several targets, from the files to the predictor."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, roc_auc_score

from stacklab import load, open_run

QUICK = ("--batch", "--models", "linear", "--folds", 2, "--json")


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 130)).round(3)
    noise = random.normal(size=130) / 5
    return pd.DataFrame({"id": [f"{row:04}" for row in range(130)], "a": a, "b": b}).assign(
        sold=np.where(a + noise > 0, "yes", "no"),
        price=np.where(np.arange(130) % 10 == 3, np.nan, (50 + 10 * b + noise).round(2)),
        size=np.array(["S", "M", "L"])[np.digitize(a - b + noise, [-0.6, 0.6])],
    )


@pytest.fixture
def folder(rows, tmp_path):
    """The sample lists the rows backwards, and mixes the columns of the targets."""
    (folder := tmp_path / "shop").mkdir()
    rows[:100].to_csv(folder / "train.csv", index=False)
    rows[100:][["id", "a", "b"]].to_csv(folder / "test.csv", index=False)
    sample = rows[:99:-1][["id"]].assign(size_S=0.3, price=1.5, size_M=0.3, size_L=0.4, sold=0.5)
    sample.to_csv(folder / "sample_submission.csv", index=False)
    return folder


def test_one_submission_has_every_target_and_all_else_repeats_it(stacklab, folder, rows):
    result = stacklab(folder, *QUICK, "--metric", "price=mae").json
    metrics = {name: own["metric"] for name, own in result["targets"].items()}
    assert metrics == {"size": "logloss", "price": "mae", "sold": "auc"}
    assert (result["task"], result["stack"]["score"]) == ("mixed", None)
    written, truth = pd.read_csv("submission.csv", dtype={"id": str}), rows[:99:-1]
    assert list(written) == ["id", "size_S", "price", "size_M", "size_L", "sold"]
    assert written["id"].tolist() == truth["id"].tolist()
    assert roc_auc_score(truth["sold"] == "yes", written["sold"]) > 0.9
    assert roc_auc_score(truth["size"] == "S", written["size_S"]) > 0.9
    assert np.nanmax(np.abs(written["price"] - truth["price"].to_numpy())) < 2
    pd.testing.assert_frame_equal(open_run().submission, written)

    expected = Path("submission.csv").read_text()
    exported = ("--out", "again.csv", "--recipe", "again.toml", "--predictor", "shop.stacklab")
    assert stacklab("export", *exported).status == 0
    assert Path("again.csv").read_text() == expected
    assert stacklab("clean", "--yes").status == 0
    again = stacklab("--config", "again.toml", "--batch", "--json", "--out", "again.csv").json
    assert (again["fits"]["trained"], Path("again.csv").read_text()) == (0, expected)
    for source in ("last", "shop.stacklab"):
        assert stacklab("predict", source, folder / "test.csv", "--out", "new.csv").status == 0
        predicted = pd.read_csv("new.csv", dtype={"id": str})
        pd.testing.assert_frame_equal(predicted, written)

    renamed = pd.read_csv(folder / "sample_submission.csv", dtype=str).rename(columns={"id": "Key"})
    renamed.to_csv(folder / "sample_submission.csv", index=False)
    assert stacklab(folder, *QUICK).status == 0
    assert stacklab("predict", "last", folder / "test.csv", "--answers", "labels").status == 0
    assert list(pd.read_csv("predictions.csv")) == ["id", "size", "price", "sold"]

    model, labelled = load("shop.stacklab"), truth.dropna()
    assert list(model.predict({"a": 2, "b": 0}).iloc[0][["size", "sold"]]) == ["L", "yes"]
    assert list(model.predict_interval(truth)) == ["price_lower", "price_upper"]
    error = mean_absolute_error(labelled["price"], model["price"].predict(labelled))
    assert model.evaluate(labelled)["targets"]["price"]["score"] == pytest.approx(error)


def test_targets_with_one_metric_have_a_mean(train, rows):
    table = rows.assign(large=rows["size"] == "L").drop(columns=["size", "price"])
    run = train(table[:100], table[100:], target=["sold", "large"], metric="auc", models="linear")
    assert run.score == pytest.approx((run["sold"].score + run["large"].score) / 2)
    assert run.oof.groupby("id")["fold"].nunique().eq(1).all()
    probabilities = run.predict_proba(table[100:])
    truths = {"sold": table["sold"][100:] == "yes", "large": table["large"][100:]}
    mean = np.mean([roc_auc_score(truth, probabilities[name]) for name, truth in truths.items()])
    assert run.result["test"]["score"] == pytest.approx(mean)
    assert run.evaluate(table[100:])["score"] == pytest.approx(mean)
    assert run.importance()["sold"].idxmax() == "a"


def test_a_sample_without_a_header_gets_the_targets_in_their_order(stacklab, folder, rows):
    sample = rows[100:][["id"]].assign(p=0.0, q="no")
    sample.to_csv(folder / "sample_submission.csv", index=False, header=False)
    outcome = stacklab(folder, *QUICK, "--target", "price,sold", "--drop", "size")
    assert "taken to be 'price', 'sold'" in outcome.err
    first = Path("submission.csv").read_text().splitlines()[0].split(",")
    assert (first[0], float(first[1]) > 20, first[2] in ("yes", "no")) == ("0100", True, True)


def test_runs_are_compared_and_joined_target_by_target(stacklab, folder):
    first = stacklab(folder, *QUICK).json["run"]
    assert stacklab("export", "--oof", "outside", "--model", "linear").status == 0
    second = stacklab(folder, *QUICK[:2], "tree", *QUICK[3:], "--oof", "outside").json
    for own in second["targets"].values():
        assert {model["name"] for model in own["models"]} == {"tree", "linear"}
    compared = stacklab("runs", first, "last").out
    assert all(f"\n{name}: " in compared for name in second["targets"])
    assert "tree" in stacklab("runs", "last:price").out
    assert "Did you mean 'price'" in stacklab("runs", "last:prise").err


def test_a_fault_of_the_last_target_is_found_before_any_training(stacklab, folder):
    outcome = stacklab(folder, *QUICK, "--positive", "sold=maybe")
    assert (outcome.status, "For the target 'sold'" in outcome.err) == (2, True)
    assert not Path(".stacklab/runs").exists()


def test_a_stored_model_that_read_another_target_does_not_join(stacklab, rows):
    rows[["id", "a", "b"]].assign(twice=rows["b"] * 2).to_csv("rows.csv", index=False)
    assert stacklab("rows.csv", *QUICK, "--target", "b").json["stack"]["score"] < 0.1
    result = stacklab("rows.csv", *QUICK, "--target", "b,twice", "--from-lab").json
    assert result["targets"]["b"]["stack"]["score"] > 0.5


def test_labels_without_a_header_are_named_as_the_targets(stacklab, rows):
    rows[["id", "a", "b"]].to_csv("rows.csv", index=False)
    labels = rows[::-1][["id"]].assign(p=rows["a"] * 2, q=rows["id"].astype(int) % 7 / 2)
    labels.to_csv("labels.csv", index=False, header=False)
    flags = ("--labels", "labels.csv", "--target", "p,q", "--metric", "r2")
    targets = stacklab("rows.csv", *QUICK, *flags).json["targets"]
    assert [own["stack"]["score"] > 0.9 for own in targets.values()] == [True, False]
