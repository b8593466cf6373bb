"""Scores on labelled rows: `evaluate`, and a test file that holds the target."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

from stacklab import load, open_run

RUN = ("data", "--batch", "--models", "linear", "--folds", 3)


@pytest.fixture
def split(batch, make_folder):
    """Train on 120 rows. The other 120 are returned, and are the test file, with their labels."""

    def split(task="binary", labels=None):
        random = np.random.default_rng(1)
        make_folder(task, rows=240)
        rows = pd.read_csv("data/train.csv").assign(
            w=random.integers(1, 9, 240), site=np.arange(240) % 24, day=range(240)
        )
        if labels:
            rows["y"] = np.array(labels)[rows.y]
        rows[:120].to_csv("data/train.csv", index=False)
        rows[120:].to_csv("data/test.csv", index=False)
        return rows[120:]

    return split


@pytest.fixture
def evaluate(stacklab):
    def evaluate(*runs, rows=None):
        if rows is not None:
            rows.to_csv("rows.csv", index=False)
        file = "data/test.csv" if rows is None else "rows.csv"
        return stacklab("evaluate", *(runs or ["last"]), file, "--json")

    return evaluate


def map_at_2(truth, ranked, sample_weight):
    ranks = [row.split() for row in ranked]
    hits = [(a == str(y)) + (b == str(y)) / 2 for y, (a, b) in zip(truth, ranks, strict=True)]
    return np.average(hits, weights=sample_weight)


@pytest.mark.parametrize(
    ("task", "flags", "reference"),
    [
        ("binary", "auc --group site", metrics.roc_auc_score),
        ("binary", "f1 --positive 0", partial(metrics.f1_score, pos_label=0)),
        ("multiclass", "logloss", metrics.log_loss),
        ("multiclass", "qwk", partial(metrics.cohen_kappa_score, weights="quadratic")),
        ("multiclass", "map@2", map_at_2),
        ("regression", "rmsle --time day", metrics.root_mean_squared_log_error),
        ("regression", "r2 --mode naive", metrics.r2_score),
    ],
)
def test_scores_are_scikit_learns_for_the_submission(
    batch, split, evaluate, task, flags, reference
):
    rows = split(task)
    result = batch(f"--weight w --metric {flags}")
    answers = pd.read_csv("submission.csv", index_col="id").squeeze()
    found = evaluate().json
    assert found["score"] == pytest.approx(reference(rows.y, answers, sample_weight=rows.w))
    assert found["interval"][0] < found["score"] < found["interval"][1]
    assert (found["cv_score"], found["rows"]) == (result["stack"]["score"], 120)
    assert result["test"] == {key: found[key] for key in ("score", "interval", "rows")}


def test_a_users_metric_scores_too(batch, split, evaluate):
    rows = split("regression")
    Path("mine.py").write_text("def worst(truth, values):\n    return abs(truth - values).max()\n")
    batch("--metric mine:worst")
    expected = metrics.max_error(rows.y, pd.read_csv("submission.csv").y)
    assert evaluate().json["score"] == pytest.approx(expected)


def test_the_test_files_labels_change_nothing_but_its_score(batch, split, stacklab):
    rows = split()
    assert "On 120 labelled test rows: auc" in stacklab(*RUN, "--metric", "auc").out
    submission = Path("submission.csv").read_bytes()
    for labels, notes in [(0, 0), (["?!", "1"] * 60, 1)]:
        rows.assign(y=labels).to_csv("data/test.csv", index=False)
        result = batch("--metric auc")
        assert (result["test"], result["fits"]["trained"]) == (None, 0)
        assert sum("not scored" in note for note in result["notes"]) == notes
        assert Path("submission.csv").read_bytes() == submission


def test_the_other_is_scored_by_the_first_ones_metric_and_classes(batch, split, evaluate, stacklab):
    rows = split(labels=["no", "yes"])
    batch("--metric auc --drop a,b")
    stacklab("export", "--predictor", "old.stacklab")
    batch("--metric f1 --positive no")
    old, new = load("old.stacklab"), open_run()
    before, after = (metrics.roc_auc_score(rows.y, m.predict_proba(rows)[:, 1]) for m in (old, new))
    found = evaluate("old.stacklab", "last").json
    assert (found["score"], found["other"]["score"]) == pytest.approx((before, after))
    assert (found["gain"], found["verdict"]) == (pytest.approx(after - before), "clear gain")
    assert found["other"]["cv_metric"] == "f1"
    assert old.evaluate(rows, new) == old.evaluate(pl.read_csv("data/test.csv"), new) == found

    f1 = metrics.f1_score(rows.y, old.predict(rows), pos_label="no")
    assert new.evaluate(rows, old)["other"]["score"] == pytest.approx(f1)
    printed = stacklab("evaluate", "old.stacklab", "last", "data/test.csv").out
    assert f"last: AUC is {after - before:.2f} higher than old.stacklab's" in printed
    assert printed.endswith("clear gain.\n")


def test_a_target_that_could_be_read_two_ways_is_read_as_in_training(batch, split, evaluate):
    rows, train = split("regression").assign(a=1, b=0), pd.read_csv("data/train.csv")

    def write_with_points_for_thousands(frame, path):
        frame = frame.assign(y=frame.y.map("{:.3f}".format))
        frame.to_csv(path, sep=";", decimal=",", index=False)

    write_with_points_for_thousands(train, "data/train.csv")
    write_with_points_for_thousands(rows, "data/test.csv")
    result = batch()
    expected = metrics.root_mean_squared_error(1000 * rows.y, pd.read_csv("submission.csv").y)
    assert evaluate().json["score"] == result["test"]["score"] == pytest.approx(expected)


def test_a_lower_loss_is_a_positive_gain(batch, split, evaluate):
    rows = split("regression")
    first = batch("--drop a,b")["run"]
    batch("--metric rmsle")
    found = evaluate(first, "last").json
    assert found["gain"] == pytest.approx(found["score"] - found["other"]["score"])
    assert 0 < found["gain_interval"][0] < found["gain"]
    assert evaluate(first, "last", rows=rows.assign(y=rows.y[:100])).json["other"]["rows"] == 100


def test_copies_within_a_group_do_not_narrow_the_interval(batch, split, evaluate):
    rows = split("regression").assign(site=range(120))
    batch("--group site")
    copies = pd.concat([rows] * 9)
    tables = (rows, copies, copies.drop(columns="site"))
    once, grouped, ungrouped = (evaluate(rows=table).json for table in tables)
    assert grouped["interval"] == pytest.approx(once["interval"])
    assert np.ptp(ungrouped["interval"]) < np.ptp(once["interval"]) / 2
    assert "may be too narrow" in ungrouped["notes"][0]


def test_it_says_what_a_score_leaves_out_or_flatters(batch, split, evaluate):
    rows, train = split(labels=["none", "some"]), pd.read_csv("data/train.csv")
    batch("--metric auc --drop day,site")
    assert evaluate().json["notes"] == []
    partly = evaluate(rows=rows.assign(y=rows.y.where(rows.id % 2 == 0, "NA"))).json
    assert partly["score"] == evaluate(rows=rows[::2]).json["score"]
    assert "has no 'y' in 60 rows" in partly["notes"][0]
    assert "flatters" in evaluate(rows=train.drop(columns="id")).json["notes"][0]
    assert "About 50% of the ids" in evaluate(rows=pd.concat([rows, train])).json["notes"][0]
    assert evaluate(rows=rows[:8]).json["interval"] is None
    one_class = evaluate(rows=rows[rows.y == "none"]).json
    assert one_class["score"] is None and "same target" in one_class["notes"][0]


def test_what_cannot_be_scored_is_refused(batch, split, evaluate, stacklab):
    rows = split()
    first = batch()["run"]
    batch("--target colour")
    for refused, problem in [
        (evaluate(first, rows=rows.drop(columns="y")), "lacks the target 'y'"),
        (evaluate(first, rows=rows.assign(y=rows.y + 1)), "not among the labels"),
        (evaluate(first, "last"), "cannot be compared"),
        (stacklab("evaluate", "last"), "a file of labelled rows"),
    ]:
        assert (refused.status, refused.err.count("\n")) == (2, 1) and problem in refused.err
