"""New categories, far dates, and numbers that are huge, tiny or at a high level."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.preprocessing import FunctionTransformer

from stacklab.models.catalogue import CATALOGUE, PRESETS

EVERY_MODEL = [*CATALOGUE, *PRESETS]
a, b, noise = np.random.default_rng(0).normal(size=(3, 240))
FRAME, SIGNAL = pd.DataFrame({"a": a, "b": b}), a + noise / 4


def shops(names, blank_share=0.4):
    """Blank shops have the target 100, and named ones 10."""
    blank = np.random.default_rng(1).random(240) < blank_share
    shop = pd.Categorical(np.where(blank, None, [f"shop {row % names}" for row in range(240)]))
    new = pd.Categorical(["new", "newer"] * 5, [*shop.categories, "new", "newer"])
    target = np.where(blank, 100, 10) + noise
    return FRAME[["a"]].assign(shop=shop), target, FRAME[["a"]][:10].assign(shop=new)


@pytest.mark.parametrize("names", [1, 2, 12, 240])
@pytest.mark.parametrize("use", EVERY_MODEL)
def test_a_new_category_is_not_a_missing_one(fit, use, names):
    frame, target, new = shops(names)
    trained = fit(frame, target, use)
    named = trained.validation[frame["shop"][180:].notna()]
    assert trained.fitted(new).mean() < max(15, named.mean() + 3)


def test_a_new_category_stands_for_a_typical_one_rather_than_the_commonest(fit):
    shop = np.tile(["big", "big", "big", "usual", "usual", "small", "small", None], 30)
    target = pd.Series(shop).map({"big": 30, "usual": 20, "small": 5}).fillna(100)
    fitted = fit(pd.DataFrame({"shop": pd.Categorical(shop)}), target, "tree").fitted
    assert fitted(pd.DataFrame({"shop": pd.Categorical(["new"])})).tolist() == [20]


def test_fill_leaves_a_new_category_as_it_is_and_keeps_the_codes(fit):
    frame, target, new = shops(3)
    seen = []

    def codes(X):
        seen.append(X)
        return X.assign(shop=X["shop"].cat.codes)

    spy = lambda: FunctionTransformer(codes)  # noqa: E731
    fit(frame, target, "tree", transformer=spy, fill={"shop": ["a"]}).fitted(new)
    assert seen[-1]["shop"].tolist() == new["shop"].tolist()
    assert seen[-1]["shop"].cat.codes.tolist() == [3, 4] * 5


@pytest.mark.parametrize("use", EVERY_MODEL)
def test_far_dates_and_huge_or_tiny_numbers_leave_a_model_able_to_learn(fit, use):
    days = np.datetime64("2020-01-01", "us") + np.arange(240).astype("timedelta64[D]")
    days[[3, 200]], days[[4, 201]] = np.datetime64("9999-12-31"), np.datetime64("0001-01-01")
    days[5] = np.datetime64("NaT", "D")
    frame = pd.DataFrame({"tiny": a * 1e-200, "huge": np.where(b > 2, 3e38, b), "day": days})
    frame.loc[202, "tiny"] = 1e30
    trained = fit(frame, SIGNAL, use, fill={"day": ["huge"]})
    assert np.isfinite(trained.validation).all()
    assert r2_score(np.delete(SIGNAL[180:], 22), np.delete(trained.validation, 22)) > 0.4


@pytest.mark.parametrize("use", [*EVERY_MODEL, "sklearn.ensemble:GradientBoostingRegressor"])
def test_a_target_at_a_high_level_or_on_an_odd_scale_is_learned_as_well(fit, use):
    plain = r2_score(SIGNAL[180:], fit(FRAME, SIGNAL, use).validation)
    for level, unit in [(1e9, 1), (0, 1e-12), (0, 1e30)]:
        validation = fit(FRAME, level + unit * SIGNAL, use).validation
        assert r2_score(SIGNAL[180:], (validation - level) / unit) > plain - 0.03


@pytest.mark.parametrize(
    ("use", "params"),
    [
        ("lgbm", {"objective": "gamma"}),
        ("lgbm", {"objective": "mape"}),
        ("lgbm", {"reg_sqrt": True}),
        ("lgbm-gam", {"objective": "poisson"}),
        ("xgboost", {"objective": "reg:tweedie"}),
        ("catboost", {"loss_function": "Poisson"}),
        ("forest", {"criterion": "poisson"}),
        ("sklearn.linear_model:PoissonRegressor", {"alpha": 0}),
    ],
    ids=str,
)
def test_an_objective_that_needs_a_positive_target_learns_one_at_a_high_level(fit, use, params):
    assert r2_score(SIGNAL[180:], fit(FRAME, 1e9 + SIGNAL, use, params).validation - 1e9) > 0.7


def test_the_submission_keeps_the_digits_of_a_target_at_a_high_level(run_model):
    plain = run_model(FRAME.assign(y=SIGNAL), "linear").submission
    high = run_model(FRAME.assign(y=1e9 + SIGNAL), "linear").submission
    np.testing.assert_allclose(high - 1e9, plain, atol=1e-4)


@pytest.mark.parametrize("feature", ["values", "digits", "crosses", "wide-crosses"])
@pytest.mark.parametrize("kinds", [("float32", "float64"), ("float64", "float32")])
def test_a_price_is_the_same_value_in_float32_and_in_float64(fit, feature, kinds):
    cents = np.random.default_rng(2).choice(np.arange(12_301, 12_340, 3), 1200)
    frame = pd.DataFrame({"price": cents / 100, "size": np.arange(1200) % 3})
    target = cents % 10 * (1.0 + (feature == "wide-crosses") * (frame["size"] - 2))
    fitted = fit(frame.astype(kinds[0]), target, "linear", auto_features=(feature,)).fitted
    assert r2_score(target, fitted(frame.astype(kinds[1]))) > 0.8


def test_among_many_rare_values_catboost_does_not_take_a_new_one_for_a_known_one(fit):
    users = pd.Categorical([None, *map(str, range(239))], [*map(str, range(239)), "new"])
    fitted = fit(FRAME.assign(user=users), SIGNAL, "catboost").fitted
    assert fitted.preparation.encoder.unseen_codes == ()


@pytest.mark.parametrize("use", ["lgbm", "xgboost", "catboost", "local-kernel", "lgbm-values"])
def test_constant_columns_give_the_mean(fit, use):
    predicted = fit(pd.DataFrame({"a": np.ones(240)}), 5 + noise, use).validation
    assert predicted == pytest.approx(5, abs=0.3)
