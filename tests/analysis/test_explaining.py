"""Explanations of a whole stack: importance, dependence, shares, errors, drift and thresholds."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

from stacklab import train as stacklab_train
from stacklab.analysis import explain
from stacklab.analysis.explain.bins import cell_text
from stacklab.analysis.explain.held_out import HeldOutStack
from stacklab.errors import InputError
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.runs import Lab

NOISE = np.random.default_rng(1).normal(size=(6, 630)).round(3)


@pytest.fixture
def train(stacklab):
    def run(*flags, models="linear,tree"):
        outcome = stacklab(
            "data", "--batch", "--models", models, "--folds", 3, "--target", "y", *flags
        )
        assert outcome.status == 0, outcome.err
        return Lab(Path(".stacklab")).find("last")

    return run


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("binary", ""),
        ("binary", "--refit"),
        ("binary", "--seeds 2 --repeats 2"),
        ("binary", "--mode holdout"),
        ("multiclass", "--layer linear"),
        ("multiclass", "--metric qwk"),
        ("regression", "--time id"),
        ("regression", "--time id --layer linear"),
        ("regression", "--combiner linear --passthrough"),
        ("regression", "--metric rmsle --group colour"),
    ],
)
def test_an_unchanged_row_gets_its_out_of_fold_prediction(make_folder, train, task, flags):
    make_folder(task)
    artifacts = RunArtifacts(train(*flags.split()))
    held_out = HeldOutStack(artifacts)
    places = held_out.sample.held_out
    predicted = held_out.predict(places, held_out.features[places])
    if "--repeats" in flags:  # one repeat stands for the mean of them
        assert (
            np.corrcoef(predicted, artifacts.oof(STACK)[held_out.sample.rows[places]])[0, 1] > 0.9
        )
    else:
        assert predicted == pytest.approx(
            artifacts.oof(STACK)[held_out.sample.rows[places]], abs=1e-5
        )


def test_the_true_effects_are_found_without_the_training_file(make_folder, train):
    folder = make_folder("regression", rows=600, noise=NOISE[0])
    run = train(models="linear")
    shutil.rmtree(folder)

    found = explain.importance(run).columns
    assert [each.column for each in found[:1] + found[-1:]] == ["a", "noise"]
    assert [each.is_clear for each in found] == [True, True, True, False]

    moves = explain.dependence(run, "B")
    [predictions] = moves.predictions.values()
    assert np.polyfit(moves.positions, predictions, 1)[0] == pytest.approx(-0.5, abs=0.08)

    worst = explain.worst_rows_frame(artifacts := RunArtifacts(run)).iloc[0]
    misses = np.abs(artifacts.oof(STACK) - artifacts.targets.target)
    assert str(worst["id"]) == str(misses.argmax())
    shares = explain.explain_worst_row(run, 0)
    total = shares.baseline + sum(share for *_, share in shares.shares)
    assert total == pytest.approx(artifacts.oof(STACK)[misses.argmax()], abs=1e-5)
    assert explain.drift(run).train_rows == 600


def test_noise_has_no_important_column_no_weak_slice_and_no_drift(make_folder, train):
    make_folder(rows=600, y=NOISE[0], **{f"n{i}": NOISE[i] for i in range(1, 6)})
    run = train(models="tree,knn")
    assert sum(each.is_clear for each in explain.importance(run).columns) <= 1
    assert explain.slices(run).worse == []
    assert not any(each.is_clear for each in explain.drift(run).columns)


def test_a_noisy_slice_and_a_shifted_column_are_named(make_folder, train):
    is_noisy, is_test = np.arange(630) % 5 == 0, np.arange(630) >= 600
    shop = np.where(is_noisy, "north", "south")
    make_folder(rows=600, y=NOISE[0] * (1 + 4 * is_noisy), shop=shop, age=NOISE[1] + 3 * is_test)
    run = train(models="linear")
    first = explain.slices(run).worse[0]
    assert (first.column, first.values, first.rows) == ("shop", "north", 120)
    assert [each.column for each in explain.drift(run).columns if each.is_clear] == ["age"]


def test_a_slice_of_nearly_all_rows_does_not_come_first(make_folder, train):
    row = np.arange(630)
    is_closed, is_noisy = row % 12 == 1, row % 5 == 0
    y = NOISE[0] * ~is_closed * (1 + 1.5 * is_noisy)
    make_folder(rows=600, y=y, closed=is_closed, shop=np.where(is_noisy, "north", "south"))
    found = explain.slices(train("--metric", "mae", models="linear")).worse
    assert [each.rows for each in found if each.column in ("shop", "closed")] == [120, 550]


def test_thresholds_count_as_scikit_learn_does(make_folder, train):
    make_folder()
    artifacts = RunArtifacts(run := train())
    truth, predicted = artifacts.targets.target, artifacts.oof(STACK)
    at = next(row for row in explain.thresholds(run, 4).rows if row.threshold == 0.3)
    flagged = predicted > 0.3
    assert at.precision == pytest.approx(precision_score(truth, flagged))
    assert at.recall == pytest.approx(recall_score(truth, flagged))
    assert at.cost == pytest.approx(np.mean(flagged * (1 - truth) + 4 * ~flagged * truth))


def test_members_from_the_lab_or_from_files_are_explained_or_named(make_folder, train, stacklab):
    make_folder()
    train(models="knn")
    assert explain.importance(train("--from-lab", models="linear")).columns[0].column == "a"
    stacklab("export", "last", "--oof", "oof", "--model", "knn")
    assert "came from outside" in explain.importance(train("--oof", "oof")).caveats[-1]
    with pytest.raises(InputError, match="only predictions from outside"):
        explain.importance(train("--oof", "oof", models="none"))


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("", 0, "held-out rows"),
        ("--column colour", 0, "green"),
        ("--column color", 2, "colour"),
        ("--errors", 0, "slices"),
        ("--drift", 0, "30 test rows"),
        ("--thresholds", 2, "two classes"),
    ],
)
def test_the_command_prints_a_table_or_refuses(make_folder, train, stacklab, flags, status, words):
    make_folder("regression")
    train()
    outcome = stacklab("explain", "last", *flags.split())
    assert (outcome.status, words in outcome.out + outcome.err) == (status, True), outcome


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_predictor_file_gives_reasons_that_add_up(make_folder, train, stacklab, task):
    folder = make_folder(task, **{"=1+1": NOISE[0][:150]})
    train()
    stacklab("export", "last", "--predictor", "model.stacklab")
    shutil.rmtree(".stacklab")
    (folder / "train.csv").unlink()
    outcome = stacklab("predict", "model.stacklab", "data/test.csv", "--explain", 4)
    assert outcome.status == 0, outcome.err
    found = pd.read_csv("predictions.csv")
    total = found.filter(regex="baseline|share").sum(axis=1)
    predicted = found["y" if task == "regression" else "probability"]
    assert total.to_numpy() == pytest.approx(predicted.to_numpy(), abs=1e-4)
    assert not found.filter(like="reason").stack().str.startswith("=").any()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_the_report_stands_alone_and_keeps_text_as_text(make_folder, train, stacklab, task):
    names = np.where(NOISE[0][:150] > 0, "<script>alert(1)</script>", r"$\nope{$")
    folder = make_folder(task, **{"<img src=x>": names})
    run = train("--note", "<b>mine</b>")
    shutil.rmtree(folder)
    assert stacklab("report", "last").status == 0
    page = Path("report.html").read_text()
    assert f"{run.result().stack.score:#.6g}" in page
    assert "&lt;img src=x&gt;" in page
    assert not any(
        text in page for text in ("<script", "<img src=x", "<b>mine", 'src="http', "<link")
    )


def test_columns_of_whole_groups_do_not_pass_for_drift(make_folder, train):
    shop = np.arange(630) // 15
    make_folder(rows=600, shop=shop, **{f"n{i}": NOISE[i][shop] for i in range(4)})
    assert any(each.is_clear for each in explain.drift(train("--drop", "shop")).columns)
    assert not any(each.is_clear for each in explain.drift(train("--group", "shop")).columns)


def test_made_columns_ranks_and_weights_are_named_as_such(make_folder, train, stacklab):
    Path("mine.py").write_text("def squares(frame):\n    return frame.assign(a2=frame.a**2)\n")
    make_folder("multiclass")
    run = train("--features", "mine:squares", "--metric", "qwk")
    assert "mine:squares makes count by themselves" in explain.dependence(run, "a").caveats[0]
    assert "predicted rank from 0" in explain.worst_rows(run).header
    notes = stacklab("predict", "last", "data/test.csv", "--explain", 1).err
    assert "mine:squares makes" in notes
    assert "add up to the class's rank from 0" in notes
    make_folder(w=np.arange(150) % 3)
    assert "by their weights" in explain.thresholds(train("--weight", "w")).caveats[0]


def test_the_report_sets_the_best_constant_answer_beside_the_stack(make_folder, train, stacklab):
    share = pd.read_csv(make_folder(y=(NOISE[0][:150] > 0.5) * 1) / "train.csv")["y"].mean()
    train("--metric", "f1")
    stacklab("report", "last", "--quick")
    assert f"would score {2 * share / (1 + share):#.6g}" in Path("report.html").read_text()


@pytest.mark.slow
def test_columns_named_like_those_of_the_frames_are_kept(make_folder, stacklab):
    data = pd.read_csv(
        make_folder("regression", value=NOISE[0][:150], target=NOISE[1][:150]) / "train.csv"
    )
    run = stacklab_train(data, target="y,value", models=["linear"], folds=2, progress=False)
    assert run["value"].dependence("a").shape[1] == 2
    worst = run.worst_rows()
    assert worst.columns.is_unique
    assert set(worst["target"]) == {"y", "value"}


def test_large_numbers_keep_distinct_labels():
    assert cell_text(1700000123.5) != cell_text(1700000321.5)
