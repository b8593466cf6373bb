"""The interval for the stack's gain, and the warning of drift."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.data.checks.drift import drift
from stacklab.engine.ensemble.significance import Gain, paired_gain
from stacklab.engine.ensemble.verdict import verdict_of
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

MAE = Objective("regression", 0, METRICS["mae"])


def test_for_a_mean_of_losses_the_interval_is_the_paired_t_interval():
    new, old = np.random.default_rng(0).random((2, 40))
    expected = stats.ttest_rel(old, new).confidence_interval()
    assert paired_gain(MAE, Targets(np.zeros(40)), new, old).interval() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["groups", "times"])
def test_copies_within_a_group_or_time_do_not_narrow_the_interval(kind):
    new, old = np.random.default_rng(0).random((2, 10))
    rows = Targets(np.zeros(300), **{kind: np.arange(10).repeat(30)})
    found = paired_gain(MAE, rows, new.repeat(30), old.repeat(30)).interval()
    assert found == pytest.approx(stats.ttest_rel(old, new).confidence_interval())


def test_a_best_single_that_was_picked_among_equals_may_hide_some_gain():
    alone, picked = (Gain(0.0, 1.0, 50).interval(contenders) for contenders in (1, 8))
    assert picked[0] == alone[0] and picked[1] > alone[1]


def test_one_group_gives_no_interval():
    assert (
        paired_gain(MAE, Targets(np.zeros(9), groups=np.zeros(9)), np.ones(9), np.zeros(9)) is None
    )
    assert verdict_of(None) == "too few rows to tell"


HALVES = """
model.left = { use = "linear", columns = ["a"] }
model.right = { use = "linear", columns = ["b"] }
model.both = { use = "linear" }
"""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--models left,right", "clear gain"),
        ("--models left,right,both", "no clear gain"),
        ("--models left,right,both --combiner mean", "clear loss"),
        (
            "--models left,right --mode naive",
            "flattered: scored on the rows that it was trained on",
        ),
    ],
)
def test_the_verdict_says_whether_stacking_helped(run, write_folder, flags, words):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    ran = run(write_folder({"a": a, "b": b, "y": a + b + noise / 2}), flags, HALVES)
    stack = ran.result["stack"]
    assert stack["verdict"] == words
    assert stack["gain"] == pytest.approx(
        min(m["score"] for m in ran.models.values()) - stack["score"]
    )


def table(seed, rows=300):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, 8)), columns=list("abcdefgh")).assign(
        shop=pd.Categorical(random.integers(0, 150, rows)),
        day=pd.to_datetime(random.integers(0, 100, rows), unit="D"),
    )


@pytest.mark.parametrize("rows", [40, 100, 1000])
def test_rows_from_one_source_get_no_warning_of_drift(rows):
    pairs = [(table(seed), table(seed + 100, rows)) for seed in range(8)]
    assert not any(drift(FeatureTable.of(train), FeatureTable.of(test)) for train, test in pairs)


@pytest.mark.parametrize(
    "change",
    [
        {"c": lambda test: test["c"] + 3},
        {"c": np.nan},
        {"day": lambda test: test["day"] + pd.Timedelta(days=100)},
        {"shop": lambda test: pd.Categorical(test["shop"].astype(int) % 5)},
    ],
    ids=["shifted", "blank", "later", "narrower"],
)
def test_drift_names_the_column_that_changed(change):
    auc, columns = drift(FeatureTable.of(table(0)), FeatureTable.of(table(1).assign(**change)))
    assert auc > 0.9 and columns == list(change)


def test_a_run_warns_when_train_and_test_are_easy_to_tell_apart(run, write_folder):
    train, test = (table(seed, 100)[["a", "b"]] for seed in (0, 1))
    folder = write_folder(train.assign(y=train["a"] > 0), test.assign(b=test["b"] + 9))
    assert "easy to tell apart" in (notes := run(folder, "--models linear").notes)
    assert "by b." in notes
    assert "--time or --group" in notes
    assert "consider --drop." in run(folder, "--models linear --time b").notes
