"""A model that would not give test rows what was scored fails, and says why."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

from stacklab.errors import RunError
from stacklab.models.spec import ModelSpec

random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"])
FRAME["shop"] = pd.Categorical(random.choice(list("pqrs"), 200, p=[0.4, 0.3, 0.2, 0.1]))
TARGET = FRAME["a"] + (FRAME["shop"] == "p")
NUMBERS = FRAME[["a", "b"]]


class Noisy(Ridge):
    def predict(self, X):
        return super().predict(X) + np.random.default_rng().normal(size=len(X))


class Centring(Ridge):
    def predict(self, X):
        return super().predict(X - X.mean(axis=0))


class Forgetful(Ridge):
    def __getstate__(self):
        return super().__getstate__() | {"intercept_": 0.0}


def applying(function):
    return lambda: FunctionTransformer(function)


@pytest.mark.parametrize("use", ["linear", "lgbm"])
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda X: X.assign(a=X["a"].rank()), "depends on the other rows"),
        (lambda X: X.assign(a=X["a"] - X["a"].min()), "depends on the other rows"),
        (
            lambda X: X.assign(shop=X.groupby("shop", observed=True)["a"].transform("size")),
            "the other rows",
        ),
        (lambda X: X.assign(shop=pd.factorize(X["shop"])[0]), "depends on the other rows"),
        (lambda X: X.sort_values("b"), "depends on the other rows"),
        (lambda X: X.assign(a=X["a"] + random.normal(size=len(X)) / 3), "not deterministic"),
        (lambda X: X[X["a"] > -1], r"returned \d+ rows for 150"),
    ],
    ids=["rank", "minimum", "count", "codes", "order", "noise", "filter"],
)
def test_a_transformer_that_treats_a_row_by_its_company_or_by_chance_fails(
    fit, use, function, words
):
    with pytest.raises(RunError, match=words):
        fit(FRAME, TARGET, use, transformer=applying(function))


@pytest.mark.parametrize(
    ("kind", "words"),
    [("Noisy", "not deterministic"), ("Centring", "other rows"), ("Forgetful", "pickled")],
)
def test_a_users_model_that_cannot_repeat_its_predictions_fails(fit, kind, words):
    with pytest.raises(RunError, match=words):
        fit(FRAME, TARGET, f"{__name__}:{kind}")


def test_a_parameter_that_changes_earlier_rounds_fails_the_model(fit, monkeypatch):
    monkeypatch.setattr(ModelSpec, "stopping", "parts")
    params = {"boosting": "dart", "eta": 0.5, "skip_drop": 0, "early_stopping_round": 50}
    with pytest.raises(RunError, match="does not give the predictions that were scored"):
        fit(FRAME, TARGET + np.random.default_rng(1).normal(size=200), "lgbm", params)


def test_the_failure_is_that_models_alone_and_stands_in_the_result(run_model, tmp_path):
    code = "from sklearn.preprocessing import FunctionTransformer as F\n"
    (tmp_path / "mine.py").write_text(code + "ranks = lambda: F(lambda X: X.rank())")
    frame = NUMBERS.assign(y=TARGET)
    result = run_model(frame, "linear", 'features = "mine:ranks"', "--models own,linear").json
    reasons = {model["name"]: model["reason"] for model in result["models"]}
    assert "depends on the other rows" in reasons["own"] and reasons["linear"] is None


@pytest.mark.parametrize("use", ["knn", "kernel", "mlp", "svm", "tree", "lgbm-gam"])
def test_an_honest_model_passes_on_rows_that_tie_and_repeat(fit, use):
    grid = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (800, 3)) / 10).add_prefix("x")
    target = grid["x0"] * 10 + np.random.default_rng(1).normal(size=800)
    for transformer in (None, PCA):
        validation = fit(grid, target, use, transformer=transformer).validation
        assert np.corrcoef(validation, target[600:])[0, 1] > 0.6


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda X: pd.get_dummies(X["shop"].astype(str)), "the column '.' in fit, but not"),
        (lambda X: pd.get_dummies(X["shop"]).to_numpy(), "4 columns in fit, and 5 for other rows"),
        (lambda X: X.assign(a=X["a"].where(X["shop"] != "new", "?")), "'a' as a number column"),
    ],
    ids=["names", "width", "dtype"],
)
def test_output_that_differs_from_that_of_fit_is_not_misread(fit, function, words):
    rows = FRAME[:2].assign(shop=pd.Categorical(["new", "q"], [*"pqrs", "new"]))
    with pytest.raises(RunError, match=words):
        fit(FRAME, TARGET, "linear", transformer=applying(function)).fitted(rows)


def test_named_output_may_gain_columns_change_order_or_hold_only_missing_values(fit):
    def dummies(X):
        day = pd.to_datetime(X["a"] * 1e15) if X["a"].notna().any() else None
        return pd.get_dummies(X["shop"]).assign(day=day).iloc[:, :: 1 if len(X) > 2 else -1]

    fitted = fit(
        FRAME, 1.0 * (FRAME["shop"] == "p"), "linear", transformer=applying(dummies)
    ).fitted
    rows = FRAME[:2].assign(a=np.nan, shop=pd.Categorical(["p", "q"], [*"pqrs", "new"]))
    np.testing.assert_allclose(fitted(rows), [1, 0], atol=0.1)
