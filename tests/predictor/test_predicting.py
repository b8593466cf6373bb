"""Labels, probabilities and intervals for new rows, from the command line and from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stacklab import InputError, load, open_run

TEST = "data/test.csv"


@pytest.fixture
def predict(stacklab):
    def predict(*flags, file=TEST, run="last"):
        outcome = stacklab("predict", run, file, *flags)
        assert outcome.status == 0, outcome.err
        return pd.read_csv("predictions.csv")

    return predict


def rename_labels(labels):
    train = pd.read_csv("data/train.csv")
    train.assign(y=np.array(labels)[train.y]).to_csv("data/train.csv", index=False)


def write_sample(**columns):
    sample = pd.DataFrame({"id": range(149, 119, -1), **columns})
    sample.to_csv("data/sample_submission.csv", index=False)


def test_probabilities_and_thresholds_are_of_the_positive_class(batch, predict):
    rename_labels(["no", "yes"])
    fitted = batch("--metric f1 --positive no")["stack"]["threshold"]
    run, rows, proba = open_run(), pd.read_csv(TEST), predict("--proba").y
    assert np.corrcoef(proba, rows.a)[0, 1] < -0.5  # a makes "yes" likelier
    assert list(run.classes_) == ["no", "yes"]
    assert run.predict_proba(rows) == pytest.approx(np.column_stack([proba, 1 - proba]))
    for flags, threshold in [((), None), (("--threshold", 0.8), 0.8)]:
        expected = list(np.where(proba > (threshold or fitted), "no", "yes"))
        assert list(predict(*flags).y) == list(run.predict(rows, threshold)) == expected


@pytest.mark.parametrize("labels", [[2, 10], [False, True], [0.5, 1.5], ["01", "02"]])
def test_labels_come_back_as_they_were_in_training(batch, labels):
    rename_labels(labels)
    batch("--metric auc")
    run = open_run()
    assert repr(run.classes_.tolist()) == repr(labels)
    assert list(run.predict(TEST)) == list(run.classes_[run.predict_proba(TEST).argmax(axis=1)])


def test_class_columns_and_the_samples_order_hold_for_either_answer(batch, make_folder, predict):
    make_folder("multiclass")
    rename_labels(["low", "Mid", "high"])
    write_sample(low=0.3, high=0.3, Mid=0.4)
    batch()
    proba, labels, run = predict("--proba"), predict("--answers", "labels"), open_run()
    assert proba.equals(pd.read_csv("submission.csv"))
    assert labels.id.equals(proba.id) and list(labels.y) == list(proba.iloc[:, 1:].idxmax(axis=1))
    assert list(run.classes_) == ["Mid", "high", "low"]
    assert run.predict_proba(TEST)[::-1] == pytest.approx(proba[run.classes_].to_numpy())


def test_a_ranking_gives_its_first_label_or_a_column_for_each_class(batch, make_folder, predict):
    make_folder("multiclass")
    write_sample(y="0 1 2")
    batch("--metric map@3")
    first = [int(ranked[0]) for ranked in predict().y]
    assert list(predict("--answers", "labels").y) == list(open_run().predict(TEST)[::-1]) == first
    assert list(predict("--proba")[["y_0", "y_1", "y_2"]].to_numpy().argmax(axis=1)) == first


def test_answers_decide_what_a_submission_holds_and_not_its_score(batch, stacklab, predict):
    plain, labels = batch("--metric f1"), Path("submission.csv").read_bytes()
    stacklab("export", "--answers", "probabilities", "--out", "exported.csv")
    asked = batch("--metric f1 --answers probabilities")
    assert (asked["stack"], asked["answers"]) == (plain["stack"], "probabilities")
    assert Path("submission.csv").read_bytes() == Path("exported.csv").read_bytes() != labels
    assert predict().equals(pd.read_csv("submission.csv"))
    stacklab("export", "--answers", "labels")
    assert Path("submission.csv").read_bytes() == labels


def test_a_sample_with_one_column_refuses_probabilities_of_three_classes(
    batch, stacklab, make_folder
):
    make_folder("multiclass")
    write_sample(y=0)
    batch()
    for command in (["data", "--batch"], ["export"]):
        refused = stacklab(*command, "--answers", "probabilities")
        assert refused.status == 2 and "there are 3 classes" in refused.err


def test_rows_need_no_id_and_may_repeat_one(batch, predict):
    batch("--metric auc")
    rows, expected = pd.read_csv(TEST).iloc[[3, 1, 3]], predict().iloc[[3, 1, 3]]
    rows.to_csv("repeated.csv", index=False)
    rows.drop(columns="id").to_csv("bare.csv", index=False)
    assert predict(file="repeated.csv").to_dict("list") == expected.to_dict("list")
    assert predict(file="bare.csv").to_dict("list") == {"row": [0, 1, 2], "y": list(expected.y)}


def test_another_unit_or_a_new_category_gets_a_warning_at_the_callers_line(batch, stacklab):
    batch()
    rows = pd.read_csv(TEST)
    assert stacklab("predict", "last", TEST).err == ""
    rows.assign(b=rows.b * 1000).to_csv("grams.csv", index=False)
    assert "note: 'b' lies far outside" in stacklab("predict", "last", "grams.csv").err
    with pytest.warns(UserWarning, match="'a' lies far outside .* as far as 500") as warned:
        open_run().predict({"a": 500, "b": 0, "colour": "red"})
    assert [warning.filename for warning in warned] == [__file__]
    with pytest.warns(UserWarning, match="'rde' is in no training row"):
        open_run().predict({"a": 0, "b": 0, "colour": "rde"})


def test_every_form_of_rows_gives_a_runs_predictions_from_its_file(batch, make_folder):
    make_folder("regression")
    batch()
    open_run().save("model.stacklab")
    model, rows = load("model.stacklab"), pd.read_csv(TEST)
    expected = pd.read_csv("submission.csv").y.to_numpy()
    forms = [TEST, Path(TEST), rows.iloc[:, ::-1], rows.set_index("a"), rows.to_dict("records")]
    for form in [*forms, rows.to_dict("list"), rows.to_dict(), pl.scan_csv(TEST), pa.table(rows)]:
        assert model.predict(form) == pytest.approx(expected)
    for row in (rows.iloc[0], rows.iloc[0].to_dict(), pl.read_csv(TEST)[0]):
        assert model.predict(row) == pytest.approx(expected[:1])
    for form, problem in [
        (rows.to_numpy(), "without column names"),
        ({"a": 1, "b": 2}, "'colour'"),
        ({"a": [1], "b": [1, 2], "colour": ["red"]}, "from 1 to 2 values"),
    ]:
        with pytest.raises(InputError, match=problem):
            model.predict(form)


def test_intervals_cover_fresh_rows_and_are_wider_where_those_are_noisier(batch, predict):
    random = np.random.default_rng(0)
    a, noise = random.normal(size=3000), random.choice([0.5, 3.0], 3000)
    rows = pd.DataFrame({"a": a, "noise": noise, "y": a + noise * random.normal(size=3000)})
    train, fresh = rows[:1000], rows[1000:]
    train.to_csv("data/train.csv", index=False)
    fresh.drop(columns="y").to_csv(TEST, index=False)
    batch()
    bounds = open_run().predict_interval(fresh, 0.8)
    covered = fresh.y.between(bounds.lower, bounds.upper).groupby(fresh.noise).mean()
    assert list(covered) == pytest.approx([0.8, 0.8], abs=0.07)
    written = predict("--interval", 0.8)
    assert written[["lower", "upper"]].to_numpy() == pytest.approx(bounds.to_numpy())


def test_bounds_follow_the_samples_order_and_the_targets_scale(batch, make_folder, predict):
    make_folder("regression")
    write_sample(y=0.5)
    batch("--metric rmsle")
    written = predict("--interval", 0.9)
    assert written[["id", "y"]].equals(pd.read_csv("submission.csv"))
    lower, middle, upper = np.log1p(written[["lower", "y", "upper"]].to_numpy().T)
    assert (lower < middle).all() and middle == pytest.approx((lower + upper) / 2)


@pytest.mark.parametrize(
    ("task", "run", "problems"),
    [
        (
            "binary",
            "",
            {
                "--interval 0.9": "for regression",
                "--threshold 50": "from 0 to 1",
                "--proba --threshold 0.5": "Pass one of them",
            },
        ),
        ("multiclass", "--metric qwk", {"--proba": "Under qwk", "--threshold 0.5": "two classes"}),
        ("regression", "--mode naive", {"--interval 0.9": "naive", "--proba": "classification"}),
        ("regression", "", {"--interval 90": "such as 0.9", "--interval 0.999": "is 0.99173"}),
    ],
)
def test_what_a_stack_cannot_give_is_refused(batch, stacklab, make_folder, task, run, problems):
    make_folder(task)
    batch(run)
    for flags, problem in problems.items():
        refused = stacklab("predict", "last", TEST, *flags.split())
        assert (refused.status, refused.err.count("\n")) == (2, 1) and problem in refused.err
    assert not Path("predictions.csv").exists()
