"""New rows and their labels are read as training's were, whatever form they come in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, mean_absolute_error
from sklearn.pipeline import make_pipeline

from stacklab import InputError, StackRegressor

LEVEL = np.arange(90) % 4
NOISE = np.random.default_rng(0).normal(size=90)
ROWS = pd.DataFrame({"id": range(90), "noise": NOISE, "level": LEVEL, "y": 3 * LEVEL + NOISE})
FEATURES = ROWS.drop(columns="y")


def test_one_row_is_read_with_trainings_decimal_mark(train):
    rows = ROWS.assign(level=[f"{level},125" for level in LEVEL], y=[f"{k},250" for k in LEVEL + 1])
    rows.loc[0, ["level", "y"]] = "0,1", "1,2"
    run = train(rows[:60], rows[60:], models="linear", task="regression")
    assert run.predict(rows.iloc[61].to_dict()) == pytest.approx([2.25], abs=0.1)
    assert run.submission.y.to_numpy() == pytest.approx(LEVEL[60:] + 1.25, abs=0.1)
    assert run.evaluate(rows[60:])["score"] == pytest.approx(run.result["test"]["score"])
    assert run.result["test"]["score"] < 0.1


def test_a_test_frame_is_converted_or_refused_as_in_predict(train):
    rows = ROWS.assign(
        level=[f"0{level}" for level in LEVEL],
        odd=LEVEL % 2 == 1,
        high=LEVEL // 2,
        price=pd.Categorical([f"{level}.50" for level in LEVEL]),
        band=pd.cut(NOISE, 3),
    )
    test = rows.assign(level=LEVEL, odd=LEVEL % 2, high=LEVEL > 1, price=LEVEL + 0.5)[60:]
    run = train(rows[:60], test, models="linear")
    assert run.submission.y.to_numpy() == pytest.approx(run.predict(rows[60:]))
    assert run.predict(test.iloc[0].to_dict()) == pytest.approx(run.submission.y[0])
    assert "band" in run.feature_names_in_
    with pytest.raises(InputError, match="'high' holds durations"):
        train(rows[:60], test.assign(high=pd.Timedelta(1, "h")), models="linear")


def test_a_category_that_pandas_read_as_missing_is_named(train):
    ROWS.assign(level=np.array(["a", "NA", "b", "c"])[LEVEL]).to_csv("train.csv", index=False)
    rows = pd.read_csv("train.csv").drop(columns="y")
    run = train("train.csv", rows, models="linear")
    assert "keep_default_na" in " ".join(run.result["notes"])
    with pytest.warns(UserWarning, match="the category 'NA'"):
        run.predict(rows)


def test_a_target_of_durations_is_scored_in_trainings_unit(train):
    seconds = pd.to_timedelta((ROWS.y * 100).round(), "s").dt.as_unit("s")
    rows, finer = ROWS.assign(y=seconds), ROWS.assign(y=seconds.dt.as_unit("ms"))
    run = train(rows[:40], finer[60:], extra=finer[40:60], models="linear", metric="mae")
    error = mean_absolute_error(seconds[60:].dt.total_seconds(), run.submission.y)
    assert error < 20
    assert run.result["test"]["score"] == run.evaluate(finer[60:])["score"] == pytest.approx(error)


def test_a_metric_that_works_in_place_changes_no_prediction(train):
    def error(truth, predicted):
        predicted -= truth
        return np.abs(predicted).mean()

    run = train(ROWS, models="linear", metric=error)
    assert run.score == pytest.approx(mean_absolute_error(ROWS.y, run.oof.prediction))
    assert run.score < 0.1


def test_labelled_test_rows_that_also_train_are_named(train):
    def is_named(test, **options):
        run = train(ROWS[:50], test, models="linear", **options)
        return "flatters" in " ".join(run.result["notes"])

    assert is_named(ROWS[30:])
    assert is_named(ROWS[50:], extra=ROWS[50:])
    assert not is_named(ROWS[50:])


def test_0_and_1_are_labels_for_false_and_true(train):
    numbers = ROWS.assign(y=(ROWS.y > 4).astype(int))
    booleans = numbers.astype({"y": bool})
    one = train(booleans[:60], numbers[60:], models="linear", positive=0)
    other = train(numbers[:60], models="linear")
    accuracy = accuracy_score(booleans.y[60:], one.predict(FEATURES[60:]))
    assert one.result["test"]["score"] == one.evaluate(numbers[60:])["score"] == accuracy
    assert other.evaluate(booleans[60:], one)["other"]["score"] == accuracy


def test_errors_in_new_rows_advise_no_flag_of_training(train, stacklab):
    train(ROWS.assign(w=1 + LEVEL, y=ROWS.y.abs()), models="linear", weight="w", metric="rmsle")
    for changed, ending in [
        ({"y": ["many", *["1"] * 89]}, "Fix the value."),
        ({"y": -1}, "which rmsle cannot score."),
        ({"w": -1}, "cannot be a weight."),
        ({"w": 0}, "is 0 in every row."),
        ({"level": ["low", "high"] * 45}, "Fix the values."),
    ]:
        ROWS.assign(**{"y": 1, **changed}).to_csv("rows.csv", index=False)
        assert stacklab("evaluate", "last", "rows.csv").err.strip().endswith(ending)


def test_an_ordered_target_gives_qwk_its_order(train):
    grades = pd.Categorical.from_codes(LEVEL, ["low", "mid", "high", "top", "unused"], True)
    run = train(ROWS.assign(y=grades), models="linear", metric="qwk")
    assert run.score == 1
    assert list(run.predict(FEATURES)) == list(grades)


def test_no_column_transformer_is_left_out_in_silence(train):
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["noise"])), Ridge())
    for options in (
        {"models": "linear", "layer": [pipeline]},
        {"models": "linear", "combiner": pipeline, "passthrough": True},
        {"models": [("both", {"use": pipeline, "features": abs})]},
    ):
        with pytest.raises(InputError, match="ColumnTransformer"):
            train(ROWS, **options)


def test_an_estimator_matches_integer_column_names():
    X = FEATURES.set_axis([7, 5, 3], axis=1)
    stack = StackRegressor([("ridge", Ridge())], cv=2).fit(X, ROWS.y)
    assert stack.predict(X[[3, 5, 7]]) == pytest.approx(stack.predict(X))
