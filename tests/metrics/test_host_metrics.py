"""The metrics that hosts use: their names, their zeros, and what they make models learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, QuantileRegressor

import stacklab as package
from stacklab.analysis.restack import restack
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.combiners import auto
from stacklab.engine.meta_features import MetaFeatures
from stacklab.errors import InputError
from stacklab.metrics.lookup import metric_named
from stacklab.metrics.objective import Objective
from stacklab.models.catalogue import CATALOGUE, model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Model


def objective_of(name):
    return Objective("regression", 0, metric_named(name, "regression"))


def score(name, truth, answer, weights=None):
    return metric_named(name, "regression").function(np.array(truth), np.array(answer), weights)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Mean Squared Error", "mse"),
        ("sMAPE", "smape"),
        ("mean_absolute_percentage_error", "mape"),
        ("median-absolute-error", "medae"),
        ("Normalized Gini", "gini"),
        ("brier_score_loss", "brier"),
        ("weighted F1", "f1_weighted"),
        ("F1-micro", "f1_micro"),
        ("quantile@.90", "pinball@0.9"),
        ("mean_pinball_loss@0.05", "pinball@0.05"),
    ],
)
def test_a_metric_is_found_by_the_names_that_others_give_it(spelling, name):
    assert metric_named(spelling).name == metric_named(name).name == name


@pytest.mark.parametrize("name", ["pinball", "pinball@90", "pinball@0", "pinball@nan", "pinball@x"])
def test_pinball_needs_a_quantile(name):
    with pytest.raises(InputError, match=r"between 0 and 1, as in pinball@0\.9"):
        metric_named(name)


@pytest.mark.parametrize("name", ["smap", "zzzz"])
def test_an_unknown_metric_points_to_the_users_own_function(name):
    with pytest.raises(InputError, match=f"Unknown metric '{name}'.*module:function"):
        metric_named(name)


def test_rmspe_leaves_out_zeros():
    assert score("rmspe", [0.0, 10, 10], [5.0, 11, 3]) == pytest.approx(0.5)


def test_pinball_equals_scikit_learns_at_another_quantile():
    truth, answer, weights = np.random.default_rng(0).random((3, 50))
    expected = metrics.mean_pinball_loss(truth, answer, sample_weight=weights, alpha=0.9)
    assert score("pinball@0.9", truth, answer, weights) == pytest.approx(expected)


def test_zeros_are_left_out_of_mape_and_count_in_smape():
    truth, answer = [0.0, 0.0, 10.0, -4.0], [0.0, 3.0, 15.0, -6.0]
    assert score("mape", truth, answer) == pytest.approx(0.5)
    assert score("smape", truth, answer) == pytest.approx((0 + 200 + 40 + 40) / 4)
    assert np.isnan(score("mape", [0.0], [1.0]))


def trained(model, metric, x, y):
    objective, rows = objective_of(metric), np.arange(len(y))
    data = TrainingData(FeatureTable.of(pd.DataFrame({"x": x})), Targets(objective.learned(y)))
    spec = ModelSpec.of(model_definition("model", {"model": model}))
    result = train(spec, objective.problem, data[rows[::2]], data[rows[1::2]])
    return lambda x: objective.restore(result.fitted(pd.DataFrame({"x": x})))


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if entry.quantiles])
def test_a_model_that_can_learns_the_quantile_itself(name):
    """The noise grows with x, which no shift of the mean could follow."""
    if not CATALOGUE[name].installed():
        pytest.skip(f"{name} is not installed")
    random = np.random.default_rng(0)
    x = random.random(1600)
    predict = trained(Model(use=name), "pinball@0.9", x, 10 * x * random.random(1600))
    halves = [predict(x / 2).mean(), predict(0.5 + x / 2).mean()]
    assert halves == pytest.approx([2.25, 6.75], abs=0.55)


def test_linear_finds_the_line_of_scikit_learns_quantile_regression():
    random = np.random.default_rng(0)
    x = random.random(600)
    y = x + (1 + x) * random.exponential(size=600)
    exact = QuantileRegressor(quantile=0.8, alpha=0).fit(x[::2, None], y[::2]).predict(x[::2, None])
    ours = trained(Model(use="linear"), "pinball@0.8", x, y)(x[::2])
    losses = [metrics.mean_pinball_loss(y[::2], each, alpha=0.8) for each in (ours, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=0.003)


@pytest.mark.parametrize(
    "model",
    [
        Model(use="tree"),  # it has no error at all on its own rows
        Model(use="kernel"),
        Model(use="lgbm", params={"objective": "huber"}),
        Model(use="lgbm", params={"monotone_constraints": [1]}),
        Model(use="sklearn.linear_model:LinearRegression"),
    ],
    ids=lambda model: f"{model.use} {model.params}",
)
def test_any_other_model_is_shifted_to_the_quantile(model):
    random = np.random.default_rng(0)
    x, fresh = random.random((2, 1000))
    predict = trained(model, "pinball@0.9", x, 5 * x + random.normal(size=1000))
    assert (5 * fresh + random.normal(size=1000) < predict(fresh)).mean() == pytest.approx(
        0.9, 0.06
    )


@pytest.mark.parametrize(("metric", "best"), [("medae", 10), ("mape", 1), ("pinball@0.9", 100)])
def test_models_and_auto_aim_at_the_best_constant(metric, best):
    y = np.repeat(np.tile([1.0, 1, 10, 10, 10, 100, 100], 20), 2)
    x = np.random.default_rng(0).random(len(y))
    assert trained(Model(use="lgbm"), metric, x, y)([0.5]) == pytest.approx(best, rel=0.3)
    inputs = MetaFeatures([30 + x, 40 - x])
    assert auto(inputs, Targets(y), objective_of(metric))(inputs) == pytest.approx(best, abs=1)


def test_mape_says_that_it_leaves_zeros_out(run, write_folder):
    x = np.arange(60.0)
    ran = run(write_folder({"x": x, "y": x * (x % 6 > 0)}), "--metric mape --models linear")
    assert "The target is 0 in 10 rows" in ran.notes
    assert ran.result["stack"]["score"] < 0.1


def test_smape_answers_exactly_zero_everywhere(run, stacklab, write_folder):
    x = np.random.default_rng(0).permutation(np.linspace(-1, 2, 150))
    y = np.where(x > 0, np.exp(3 * x), 0)
    folder = write_folder({"x": x, "y": y}, {"x": [-0.7, 1.0]})
    ran = run(folder, "--metric smape --models gam,linear --folds 3")
    expected = [0, pytest.approx(np.exp(3), rel=0.15)]
    assert ran.submission["y"].tolist() == expected
    assert 0 < ran.result["stack"]["threshold"] < 2 and ran.result["stack"]["score"] < 15
    assert restack(ran.artifacts.run).stack.score == ran.result["stack"]["score"]

    stacklab("export", "--predictor", "model.stacklab")
    model = package.load("model.stacklab")
    assert model.predict({"x": [-0.7, 1.0]}).tolist() == expected
    assert model.evaluate({"x": [-0.7, -0.6], "y": [0, 5]})["score"] == 100
    stack = package.StackRegressor(["gam"], metric="smape", cv=2).fit(x[:, None], y)
    assert stack.predict([[-0.7], [1.0]]).tolist() == expected


def test_smape_takes_negative_targets():
    objective, y = objective_of("smape"), np.array([-50.0, -0.1, 0, 3])
    assert objective.answer(objective.learned(y)) == pytest.approx(y)


def test_each_quantile_has_its_own_fits_and_the_file_keeps_its_shift(run, stacklab, make_folder):
    folder = make_folder("regression")
    low, high = (run(folder, f"--metric pinball@{q} --models tree --folds 2") for q in (0.1, 0.9))
    assert high.result["fits"]["reused"] == 0
    assert (high.submission["y"] > low.submission["y"] + 1).all()
    stacklab("export", "--predictor", "model.stacklab")
    predicted = package.load("model.stacklab").predict(folder / "test.csv")
    assert predicted == pytest.approx(high.submission["y"].to_numpy())


def test_an_estimator_shifts_the_callers_own_model():
    random = np.random.default_rng(0)
    x = random.random((600, 1))
    y = x[:, 0] + random.normal(size=600)
    stack = package.StackRegressor(
        [("own", LinearRegression())], metric="pinball@0.2", random_state=0
    ).fit(x, y)
    assert (y < stack.predict(x)).mean() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_gini_ranks_two_classes_or_amounts(run, make_folder, task):
    ran = run(folder := make_folder(task), "--metric gini --models linear --folds 2")
    assert ran.result["task"] == task and ran.submission["y"].nunique() > 2
    if task == "binary":
        auc = metrics.roc_auc_score(pd.read_csv(folder / "train.csv")["y"], ran.oof("stack"))
        assert ran.result["stack"]["score"] == pytest.approx(2 * auc - 1)
