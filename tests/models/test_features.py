"""Each automatic feature lets a linear model learn what it otherwise cannot."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.entry import FROM_RANKING
from stacklab.models.preprocess.features import Category, CategoryColumn, count_feature
from stacklab.models.preprocess.ranking import ColumnRanking
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Model

random = np.random.default_rng(0)
a, b, c = random.normal(size=(3, 3000))
shop, day = random.integers(0, 8, (2, 3000))
user = random.zipf(1.3, 3000) % 400
FRAME = pd.DataFrame({"a": a, "b": b, "c": c}).assign(
    shop=pd.Categorical(shop), day=pd.Categorical(day)
)
PAIRED = random.normal(size=(8, 8))[shop, day]


def explained(frame, target, **settings):
    sample = TrainingData(FeatureTable.of(frame), Targets(target))
    own, validation = sample[np.arange(2000)], sample[np.arange(2000, 3000)]
    trained = train(ModelSpec.of(Model(**settings)), ProblemType("regression"), own, validation)
    return r2_score(target[2000:], trained.validation)


@pytest.mark.parametrize(
    ("feature", "target"), [("arithmetic", a * b), ("crosses", PAIRED), ("splines", np.abs(c))]
)
def test_a_feature_is_found_among_the_other_columns(feature, target):
    assert explained(FRAME, target, use="linear") < 0.4
    assert explained(FRAME, target, use="linear", auto_features=(feature,)) > 0.9


def test_counts_tell_how_common_a_category_is():
    frame, target = pd.DataFrame({"user": pd.Categorical(user)}), np.log(np.bincount(user)[user])
    without = explained(frame, target, use="linear")
    assert explained(frame, target, use="linear", auto_features=("counts",)) > without


def test_the_kernel_learns_to_ignore_idle_columns():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(3000, 30))).add_prefix("x")
    target = np.sin(2 * frame.x0 + frame.x1).to_numpy()
    kernel = {"use": "kernel", "auto_features": ()}
    first = explained(frame, target, **kernel, params={"max_iter": 1, "max_samples": 1000})
    assert explained(frame, target, **kernel, params={"max_samples": 1000}) > first + 0.3


def with_feature(frame, target, feature, use="linear"):
    """How much a model explains without the feature, and with it."""
    return [explained(frame, target, use=use, auto_features=each) for each in ((), (feature,))]


def test_wide_arithmetic_reaches_columns_that_the_strongest_nine_leave_out():
    frame = pd.DataFrame(np.random.default_rng(2).normal(size=(3000, 30))).add_prefix("x")
    target = (frame.iloc[:, :12].sum(axis=1) + 2 * frame.x28 * frame.x29).to_numpy()
    assert explained(frame, target, use="linear", auto_features=("arithmetic",)) < 0.8
    assert explained(frame, target, use="linear", auto_features=("wide-arithmetic",)) > 0.95


def test_ratios_need_no_screening():
    frame = pd.DataFrame({"a": np.exp(a / 3), "b": np.exp(b / 3), "c": np.exp(c / 3)})
    steps = np.floor(4 * frame.a / frame.b).to_numpy() % 2
    without, found = with_feature(frame, steps, "ratios", "extra-trees")
    assert found > without + 0.1


def test_wide_crosses_find_three_columns_that_matter_together():
    codes = np.random.default_rng(3).integers(0, 5, (3, 3000))
    frame = pd.DataFrame({f"c{i}": pd.Categorical(each) for i, each in enumerate(codes)})
    target = np.random.default_rng(4).normal(size=(5, 5, 5))[tuple(codes)]
    assert explained(frame, target, use="linear", auto_features=("crosses",)) < 0.6
    assert explained(frame, target, use="linear", auto_features=("wide-crosses",)) > 0.85


def test_wide_crosses_lay_a_grid_over_two_numbers():
    frame = pd.DataFrame(np.random.default_rng(5).random((3000, 2)), columns=["north", "east"])
    target = (np.sin(15 * frame.north) * np.sin(15 * frame.east)).to_numpy()
    without, found = with_feature(frame, target, "wide-crosses")
    assert without < 0.1 and found > 0.6


def test_values_read_a_number_as_the_code_that_it_is():
    codes = np.random.default_rng(6).integers(0, 300, 3000)
    target = np.random.default_rng(7).normal(size=300)[codes]
    without, found = with_feature(pd.DataFrame({"code": 1000.0 + codes}), target, "values")
    assert without < 0.1 and found > 0.8


@pytest.mark.parametrize("place", [100, 1000])
def test_digits_are_read_as_they_are_written(place):
    thousandths = np.random.default_rng(8).integers(-90_000, 90_000, 3000)
    target = np.abs(thousandths) // (1000 // place) % 10 * 1.0
    without, found = with_feature(pd.DataFrame({"x": thousandths / 1000}), target, "digits")
    assert without < 0.1 and found > 0.99


def test_group_means_tell_how_far_a_row_is_from_its_category():
    codes = np.random.default_rng(9).integers(0, 120, 3000)
    level = 3 * np.random.default_rng(10).normal(size=120)[codes]
    frame = pd.DataFrame({"group": pd.Categorical(codes), "x": level + a})
    without, found = with_feature(frame, a, "group-means")
    assert without < 0.5 and found > 0.8


@pytest.mark.parametrize("feature", sorted(FROM_RANKING))
def test_a_screened_feature_finds_nothing_in_noise_that_holds_on_new_rows(feature):
    frame = FRAME.assign(user=user * 1.0, nothing=np.nan, same=7.0, zero=0.0)
    noise = np.random.default_rng(11).normal(size=3000)
    assert -0.25 < explained(frame, noise, use="linear", auto_features=(feature,)) < 0.01


def test_the_local_kernel_comes_close_to_one_kernel_on_all_rows_and_beats_a_sample():
    frame = pd.DataFrame(np.random.default_rng(12).random((3000, 3))).add_prefix("x")
    target = (np.sin(9 * frame.x0) * np.sin(9 * frame.x1) * np.sin(9 * frame.x2)).to_numpy()

    def error(use, **params):
        return 1 - explained(frame, target, use=use, auto_features=(), params=params)

    local = error("local-kernel", max_samples=300, n_neighbors=300)
    assert local < 1.3 * error("kernel", alpha=0.002)
    assert local < 0.3 * error("kernel", alpha=0.002, max_samples=300)


def test_a_common_category_has_the_same_count_in_training_and_in_new_rows():
    values = pd.Categorical(["common"] * 50 + [*map(str, range(60))] * 3)
    table = FeatureTable.of(pd.DataFrame({"shop": values}))
    count = count_feature(Category.fitted(CategoryColumn("shop"), table), table)
    assert np.expm1(count(table)[[0, -1]]) == pytest.approx([50, 2])
    assert np.expm1(count(table[np.array([0, -1])])) == pytest.approx([50, 3])


def test_the_order_of_the_rows_gives_a_constant_feature_no_score():
    residuals = np.linspace(-2, 2, 3000)
    ranking = ColumnRanking(FeatureTable.of(FRAME), residuals[None], {})
    constant, rising = ranking.explained_by_ranks(np.array([0 * a, residuals], np.float32))
    assert constant < rising / 50


def test_the_local_kernel_samples_equal_rows_fairly_from_a_sorted_file():
    frame = pd.DataFrame({"x": np.arange(3000) % 2 * 1.0})
    target = frame.x.to_numpy() + np.r_[np.linspace(-2, 2, 2000), np.zeros(1000)]
    assert explained(frame, target, use="local-kernel", params={"n_neighbors": 300}) > 0.9
