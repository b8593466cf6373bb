"""The estimators read a data frame as the command line reads the same table."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from stacklab import StackClassifier, StackRegressor

ROW = np.arange(120)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    day, price = random.permutation(ROW), random.integers(100, 999, 120)
    colour, paid = random.choice(["red", "green", "blue"], 120), random.random(120) < 0.5
    frame = pd.DataFrame(
        {
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in day],
            "price": [Decimal(int(cents)) / 100 for cents in price],
            "colour": colour,
            "paid": paid,
        }
    )
    return frame, (day / 10 + price / 100 + 5 * (colour == "red") + 3 * paid).round(3)


@pytest.mark.parametrize(
    "holder",
    [lambda frame: frame, lambda frame: frame.astype(str), pl.from_pandas],
    ids=["objects", "text", "polars"],
)
@pytest.mark.parametrize("layers", [None, [["linear"]]])
def test_a_frame_gives_the_submission_of_its_file(table, stacklab, tmp_path, holder, layers):
    frame, y = table
    frame[:90].assign(y=y[:90]).to_csv("train.csv", index=False)
    frame[90:].to_csv("test.csv", index=False)
    more = ["--folds", 2, *(["--layer", "linear"] if layers else [])]
    assert stacklab(".", "--batch", "--models", "linear,lgbm", "--id", "none", *more).status == 0
    folds = KFold(2, shuffle=True, random_state=42)
    stack = StackRegressor(["linear", "lgbm"], layers=layers, cv=folds, random_state=42)
    predicted = stack.fit(holder(frame[:90]), y[:90]).predict(holder(frame[90:]))
    assert predicted == pytest.approx(pd.read_csv("submission.csv")["y"], rel=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(colour=frame["colour"].str.upper()),
        lambda frame: frame.assign(colour=frame["colour"].astype("category")),
        lambda frame: frame.assign(day=pd.to_datetime(frame["day"]), price=frame["price"].map(str)),
        lambda frame: frame.assign(paid=frame["paid"].astype(int)),
        lambda frame: frame.iloc[:, ::-1].assign(unused=1).rename(columns=str.upper),
        pl.from_pandas,
    ],
)
def test_another_spelling_type_or_order_changes_no_prediction(table, change):
    frame, y = table
    stack = StackRegressor(["linear"]).fit(frame, y)
    assert stack.predict(change(frame)) == pytest.approx(stack.predict(frame))


@pytest.mark.parametrize(("column", "values"), [("colour", ROW % 3), ("day", ROW), ("price", "ab")])
def test_a_column_whose_type_has_changed_is_refused_by_name(table, column, values):
    frame, y = table
    stack = StackRegressor(["linear"]).fit(frame, y)
    with pytest.raises(ValueError, match=column):
        stack.predict(frame.assign(**{column: np.resize(list(values), 120)}))


def test_a_category_dtype_is_heeded_for_numbers():
    frame = pd.DataFrame({"shop": pd.Categorical(ROW % 3)})
    stack = StackRegressor(["linear"]).fit(frame, 10.0 * (ROW % 3 == 1))
    assert stack.predict(pd.DataFrame({"shop": [0, 1, 2]})) == pytest.approx([0, 10, 0], abs=0.5)


def test_forward_splits_predict_with_a_model_that_has_seen_the_latest_rows():
    x, y = ROW[:, None] * 1.0, np.where(ROW < 100, 0.0, 50.0)
    assert StackRegressor(["tree"], cv=TimeSeriesSplit(3)).fit(x, y).predict([[119]]) > 49


def test_a_catalogue_model_that_comes_twice_gets_two_seeds(table):
    stack = StackRegressor([("a", "lgbm"), ("b", "lgbm")], random_state=0, cv=2).fit(*table)
    assert not np.allclose(stack.oof_predictions_["a"], stack.oof_predictions_["b"])


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("numbers", [False, True])
def test_with_passthrough_an_own_final_pipeline_picks_columns_by_name(table, holder, numbers):
    frame = pd.DataFrame({"x": ROW % 7, "colour": ROW % 3 if numbers else table[0]["colour"]})
    y = frame["x"] + 9 * (frame["colour"] == frame["colour"][0])
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["x"]))
    stack = StackRegressor(["knn"], make_pipeline(columns, Ridge(1e-9)), passthrough=True)
    assert stack.fit(holder(frame), y).predict(holder(frame)) == pytest.approx(y, abs=1e-4)


def test_with_passthrough_a_frame_of_numbers_reaches_other_final_estimators_as_an_array():
    frame = pd.DataFrame({"x": ROW * 1.0})
    final = make_pipeline(FunctionTransformer(lambda matrix: matrix[:, 1:]), Ridge(1e-9))
    stack = StackRegressor(["tree"], final, passthrough=True).fit(frame, 2 * ROW)
    assert stack.predict(frame) == pytest.approx(2 * ROW, abs=1e-4)


@pytest.mark.parametrize("passthrough", [False, True])
def test_pandas_output_has_the_columns_that_scikit_learns_stacker_gives(passthrough):
    frame, members = pd.DataFrame({"a": ROW % 5, "b": ROW % 3}), [("lr", LogisticRegression())]
    ours, theirs = (
        make_pipeline(StandardScaler(), stack(members, passthrough=passthrough))
        .set_output(transform="pandas")
        .fit(frame, ROW % 3)
        .transform(frame)
        for stack in (StackClassifier, StackingClassifier)
    )
    assert list(ours) == [name.replace("stacking", "stack") for name in theirs]


def test_a_vast_sparse_matrix_stays_sparse_or_is_refused():
    wide = sparse.csr_array((np.ones(120), (ROW, ROW % 2 * 999_999)), shape=(120, 1_000_000))
    assert StackRegressor([("r", Ridge())], cv=2).fit(wide, ROW % 2).score(wide, ROW % 2) > 0.9
    for options in ({}, {"estimators": [("r", Ridge())], "passthrough": True}):
        with pytest.raises(ValueError, match="sparse"):
            StackRegressor(**options).fit(wide, ROW % 2)


CODES = pd.Series(np.arange(90) % 3)
TYPES = {
    "numbers": CODES,
    "words": CODES.map("shop {}".format),
    "dates": pd.Timestamp("2020-01-01") + pd.to_timedelta(CODES, "D"),
    "durations": pd.to_timedelta(CODES, "D"),
}


@pytest.mark.parametrize("held", TYPES)
def test_a_column_of_another_type_is_refused(held):
    stack = StackRegressor(["tree"], cv=2).fit(TYPES[held].to_frame("a"), CODES)
    for holds in sorted(TYPES.keys() - {held, "words"}):
        with pytest.raises(ValueError, match=f"holds {holds}, and in training it held {held}"):
            stack.predict(TYPES[holds].to_frame("a"))


@pytest.mark.parametrize("dtype", [int, float])
def test_codes_that_lost_their_zeros_keep_their_meaning(dtype):
    stack = StackRegressor(["tree"], cv=2).fit(CODES.map("{:02}".format).to_frame("a"), CODES)
    assert stack.predict(CODES.astype(dtype).to_frame("a")) == pytest.approx(CODES.to_numpy())
