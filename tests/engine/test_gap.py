"""--gap: the rows just before a validation fold train nothing that predicts it."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from stacklab import StackRegressor
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.data.load import load
from stacklab.errors import InputError
from stacklab.models.learners import kernel
from stacklab.models.learners.base import FitInputs
from stacklab.models.preprocess import features
from stacklab.recipe import parse
from stacklab.run.prepare import prepare_run

DAYS = pd.date_range("2024-01-01", periods=60)


@pytest.fixture
def prepared(write_folder):
    def prepare(times, **keys):
        folder = write_folder({"t": times, "y": np.sin(np.arange(len(times)))})
        recipe = parse({"data": folder, "target": "y", "time": "t", "models": "linear"} | keys)
        return prepare_run(recipe, load(recipe))

    return prepare


def as_lists(splits):
    return [(split.train.tolist(), split.validation.tolist()) for split in splits]


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        (DAYS, 7),
        (DAYS, np.int64(7)),
        (DAYS, "7"),
        (DAYS, "7 rows"),
        (DAYS, "7d"),
        (DAYS, "1 Week"),
        (DAYS, "168h"),
        (DAYS, timedelta(days=7)),
        (pd.date_range("2024-01-01", periods=60, freq="100ms"), "0.7s"),
        (np.arange(60) * 10, "70units"),
        (np.arange(60) / 10, "0.7units"),
    ],
    ids=lambda value: "" if np.ndim(value) else repr(value),
)
def test_the_folds_are_those_of_scikit_learn(prepared, times, gap):
    expected = [(a.tolist(), b.tolist()) for a, b in TimeSeriesSplit(5, gap=7).split(times)]
    assert as_lists(prepared(times, gap=gap).folds.layers[0]) == expected


def test_a_gap_of_rows_never_splits_a_time(prepared):
    times = np.random.default_rng(0).permutation(np.arange(180) // 3)
    for split in prepared(times, gap=4).folds.layers[0]:
        first = times[split.validation].min()
        assert split.train.tolist() == np.flatnonzero(times < first - 2).tolist()


def test_a_span_follows_the_dates_and_not_the_rows(prepared):
    dates = pd.bdate_range("2024-01-01", periods=60)
    for split in prepared(dates, gap="3d", folds=4).folds.layers[0]:
        early = dates < dates[split.validation].min() - pd.Timedelta(days=3)
        assert split.train.tolist() == np.flatnonzero(early).tolist()


def test_extra_rows_cannot_narrow_a_gap_of_rows(prepared, tmp_path):
    pd.DataFrame({"t": np.arange(60) + 0.5, "y": np.arange(60) + 5}).to_csv(tmp_path / "more.csv")
    first = prepared(np.arange(60), gap=3, extra=tmp_path / "more.csv").folds.layers[0][0]
    assert first.train.tolist() == [*range(7), *range(60, 67)]


def test_the_final_combiner_learns_from_every_predicted_row(prepared):
    assert prepared(DAYS, gap=3).evaluator.training_rows.tolist() == list(range(10, 60))


def test_a_gap_of_zero_changes_no_key_and_another_gap_shares_no_members(prepared):
    plain, zero, wide = (prepared(DAYS, gap=gap) for gap in (None, 0, 2))
    assert plain.first_layer.key == zero.first_layer.key != wide.first_layer.key
    assert plain.folds_key == zero.folds_key != wide.folds_key


@pytest.mark.parametrize(
    ("times", "keys", "message"),
    [
        (DAYS, {"gap": 3, "time": None}, "--gap needs --time"),
        (DAYS, {"gap": 3, "mode": "naive"}, "naive cannot go with --gap"),
        *((DAYS, {"gap": gap}, "not a whole number of rows") for gap in (-1, 1.5, "3m", "")),
        (DAYS, {"gap": "3units"}, "'t' holds dates"),
        (range(60), {"gap": "7d"}, "needs dates, and the --time column 't' holds numbers"),
        (DAYS, {"gap": 10}, "no training rows for the first fold, which has 10 before it"),
        (DAYS, {"gap": "999999999999w"}, "no training rows for the first fold"),
        (DAYS, {"gap": 45, "mode": "holdout"}, "no training rows for the held-out rows"),
        (DAYS, {"gap": 14, "mode": "holdout"}, "no training rows for the combiner"),
        (DAYS[:11], {"gap": 3, "folds": 2}, "no training rows for a later layer or the combiner"),
    ],
)
def test_a_gap_that_cannot_be_kept_is_refused(prepared, times, keys, message):
    with pytest.raises(InputError, match=message):
        prepared(times, **keys)


def test_a_target_mean_reads_nothing_in_the_gap_before_its_row():
    times = np.arange(100)

    def encoded(changed_row):
        table = FeatureTable.of(pd.DataFrame({"shop": pd.Categorical(times % 2)}))
        shop = features.Category.fitted(features.CategoryColumn("shop"), table)
        target = np.zeros(100)
        target[[changed_row, 99]] = 1, -1  # the overall mean stays 0
        targets = Targets(target, times=times, cutoffs=times - 4)
        [means] = features.target_means([shop], table, targets, ProblemType("regression"), 0)
        return means(table)[50]

    assert encoded(48) == encoded(46) == 0 < encoded(44)


def test_the_kernel_model_keeps_the_rows_of_its_inner_gap():
    times = np.arange(50)
    targets = Targets(times % 2, times=times, cutoffs=times - 5)
    inputs = FitInputs(np.sin(times)[:, None], targets, ProblemType("binary", 2), {}, 0, [])
    assert len(next(kernel.steps(inputs)).predictor.points) == 50


def test_a_run_tells_the_gap_and_goes_on_where_it_leaves_no_inner_split(stacklab, write_folder):
    folder = write_folder({"t": DAYS, "y": np.sin(np.arange(60))})
    flags = "--batch --target y --time t --gap 1w --models linear --tune 1"
    outcome = stacklab(folder, *flags.split())
    assert outcome.status == 0
    assert "--gap leaves out 7 rows before each" in outcome.err and "not tuned" in outcome.err


def test_an_estimator_keeps_the_gap_of_its_splitter_in_inner_splits(monkeypatch):
    found, splits = [], Targets.splits
    monkeypatch.setattr(
        Targets, "splits", lambda *a, **k: found.extend(own := splits(*a, **k)) or own
    )
    x = np.arange(90.0)
    StackRegressor(["gam"], cv=TimeSeriesSplit(2, gap=4)).fit(x[:, None], np.sin(x))
    assert {split.validation.min() - split.train.max() for split in found} == {5}
