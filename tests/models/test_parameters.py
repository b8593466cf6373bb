"""Parameters mean the user's labels and columns, under any name that their library takes."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

from stacklab.models.catalogue import CATALOGUE, model_definition
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Model

a, b, noise = np.random.default_rng(0).normal(size=(3, 240))
FRAME = pd.DataFrame({"a": a, "b": b})
# In the matrix the category comes first, the constant is left out and the date takes six columns.
MIXED = pd.DataFrame(
    {
        "same": 1.0,
        "day": pd.date_range("2020-01-01", periods=240),
        "a": a,
        "shop": pd.Categorical(["p", "q", "r"] * 80),
        "b": b,
    }
)
WEIGHING = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

def pipeline():
    return make_pipeline(LogisticRegression(class_weight={1: 50}))

class Bare:
    def __init__(self, class_weight=None):
        self.inner = LogisticRegression(class_weight=class_weight)

    def fit(self, X, y):
        self.inner.fit(X, y)

    def predict_proba(self, X):
        return self.inner.predict_proba(X)
"""


def labelled(*labels):
    """The labels have nothing to do with the columns, so only weights can favour one."""
    return FRAME.assign(y=list(labels) * (240 // len(labels)))


@pytest.mark.parametrize(
    ("use", "params"),
    [
        ("linear", "class_weight = { 1 = 50 }"),
        ("lgbm", "class_weight = { 1 = 50 }"),
        ("tree", "class_weight = { 1 = 50 }, max_depth = 1, min_samples_leaf = 30"),
        ("catboost", "class_weights = { 1 = 50 }, iterations = 20"),
        ("catboost", "class_weights = [50, 1, 1], iterations = 20"),
        ("sklearn.linear_model:LogisticRegression", 'class_weight = { "1.0" = 50 }'),
        ("mine:Bare", "class_weight = { 1 = 50 }"),
        ("mine:pipeline", ""),
    ],
)
def test_class_weights_go_by_the_users_labels(run_model, tmp_path, use, params):
    (tmp_path / "mine.py").write_text(WEIGHING)
    settings = f'params = {{ {params} }}\nstopping = "off"'
    likely = run_model(labelled(1, 2, 3), use, settings, "--metric logloss").submission.mean()
    assert likely["y_1"] > max(likely["y_2"], likely["y_3"]) + 0.05


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize(
    ("use", "params"),
    [("linear", "class_weight.no = 9"), ("sklearn.naive_bayes:GaussianNB", "priors = [0.9, 0.1]")],
)
def test_a_weight_stays_with_its_label_whichever_is_positive(run_model, use, params, positive):
    flags = f"--metric logloss --positive {positive}"
    likely = run_model(labelled("no", "yes"), use, f"params.{params}", flags).submission["y"]
    assert likely.mean() == pytest.approx(0.9 if positive == "no" else 0.1, abs=0.03)


def test_a_weight_stays_with_its_label_in_a_fold_that_lacks_a_class(run_model):
    frame = labelled("b", "c")
    frame.loc[0, "y"] = "a"
    outcome = run_model(frame, "linear", "params.class_weight.b = 9", "--metric logloss")
    assert outcome.submission["y_b"].mean() == pytest.approx(0.9, abs=0.03)


def test_the_same_weights_on_other_labels_are_another_model(run_model):
    first, second = (
        run_model(labelled(*labels), "linear", "params.class_weight.1 = 9", "--metric logloss")
        for labels in [(0, 1), (1, 2)]
    )
    assert first.submission["y"].mean() > 0.8 > 0.2 > second.submission["y"].mean()


@pytest.mark.parametrize(
    ("use", "params"),
    [
        ("lgbm", {"monotone_constraints": [0, 0, -1, 0, 0]}),
        ("lgbm", {"mc": "0,0,-1,0,0"}),
        ("lgbm", {"monotone_constraints": {"A": -1}}),
        ("xgboost", {"monotone_constraints": "(0,0,-1,0,0)"}),
        ("catboost", {"monotone_constraints": {"a": -1}}),
        ("forest", {"monotonic_cst": [0, 0, -1, 0, 0]}),
        ("sklearn.ensemble:HistGradientBoostingRegressor", {"monotonic_cst": {"a": -1}}),
    ],
    ids=str,
)
def test_a_monotone_constraint_holds_for_the_users_column(fit, use, params):
    fitted = fit(MIXED, a + b, use, params).fitted
    assert (fitted(MIXED.assign(a=a + 1)) <= fitted(MIXED) + 1e-6).all()
    assert (fitted(MIXED.assign(b=b + 1)) - fitted(MIXED)).mean() > 0.3


@pytest.mark.parametrize("use", ["lgbm", "xgboost"])
@pytest.mark.parametrize("groups", [[["a", "day"], ["b", "shop"]], "[[2, 1], [4, 3]]"], ids=str)
def test_columns_in_different_groups_do_not_interact(fit, use, groups):
    fitted = fit(MIXED, a * b + a + b, use, {"interaction_constraints": groups}).fitted
    low, high = (fitted(MIXED.assign(a=1.0, b=at)) - fitted(MIXED.assign(b=at)) for at in (-1, 1))
    np.testing.assert_allclose(low, high, atol=1e-4)
    assert low.std() > 0.1


@pytest.mark.parametrize(
    ("use", "params"),
    [
        ("lgbm", {"feature_contri": {"a": 0}}),
        ("xgboost", {"feature_weights": {"a": 0}}),
        ("catboost", {"feature_weights": {"a": 0}, "random_strength": 0}),
    ],
    ids=str,
)
def test_a_column_without_weight_is_not_read(fit, use, params):
    fitted = fit(MIXED, a + b, use, params).fitted
    np.testing.assert_array_equal(fitted(MIXED.assign(a=-a)), fitted(MIXED))
    assert np.corrcoef(fitted(MIXED), b)[0, 1] > 0.7


@pytest.mark.parametrize(
    ("use", "params", "words"),
    [
        ("linear", "class_weight = { 0 = 5 }", "names '0', which is not a class"),
        ("lgbm", "monotone_constraints = [1, 0]", "each of the model's 5 columns"),
        ("lgbm", "monotone_constraints = { shop = 1 }", "'shop' is a category column"),
        ("lgbm", 'interaction_constraints = [["a", "shops"]]', "Did you mean 'shop'"),
        ("lgbm-extra", "monotone_constraints = { a = 1 }", "its automatic features"),
        ("lgbm", "cat_feature = [0]", "Pass --kind"),
        ("lgbm", "zero_as_missing = true", "Leave missing values blank"),
        ("lgbm", "eta = 0.1, learning_rate = 0.2", "are one parameter"),
        ("xgboost", "missing = 0", "Leave missing values blank"),
        ("catboost", "ignored_features = [0]", "its `columns`"),
    ],
)
def test_what_cannot_mean_the_users_data_is_refused(run_model, use, params, words):
    frame = MIXED.assign(same=noise, y=[1, 2] * 120)
    outcome = run_model(frame, use, f"params = {{ {params} }}")
    assert outcome.status == 2 and words in outcome.err


def test_a_later_layer_cannot_constrain_columns_that_it_does_not_read(run_model):
    settings, flags = "params.monotone_constraints.a = 1", "--models linear --layer own"
    outcome = run_model(FRAME.assign(y=a), "lgbm", settings, flags)
    assert outcome.status == 2 and "reads predictions" in outcome.err


@pytest.mark.parametrize(
    ("use", "fixed", "tuned"),
    [
        ("lgbm", "min_data_in_leaf", "min_child_samples"),
        ("lgbm", "lambda", "reg_lambda"),
        ("xgboost", "lambda", "reg_lambda"),
        ("catboost", "max_depth", "depth"),
        ("catboost", "reg_lambda", "l2_leaf_reg"),
        ("linear", "alpha", "C"),
    ],
)
def test_tuning_leaves_out_what_is_fixed_under_another_name(use, fixed, tuned):
    free, bound = (ModelSpec(Model(use=use, params=params)).space for params in ({}, {fixed: 3}))
    assert set(free) - set(bound) == {tuned}


def test_tuning_keeps_leaves_as_large_as_the_recipe_says(run_model):
    outcome = run_model(FRAME.assign(y=a), "lgbm", "params.min_data_in_leaf = 100", "--tune 3")
    assert outcome.submission["y"].nunique() == 1  # 120 rows cannot fill two such leaves


def test_an_alias_replaces_a_presets_own_spelling():
    own = Model(use="lgbm-shallow", params={"max_leaves": 3})
    params = model_definition("own", {"own": own}).params
    assert params["max_leaves"] == 3 and "num_leaves" not in params


@pytest.mark.parametrize(
    ("use", "name", "alias", "values"),
    [
        ("xgboost", "seed", "random_state", (1, 2)),
        ("xgboost", "eta", "learning_rate", (0.1, 0.3)),
        ("catboost", "random_seed", "random_state", (1, 2)),
        ("catboost", "learning_rate", "eta", (0.1, 0.3)),
    ],
)
def test_an_alias_acts_as_the_main_name_does(fit, use, name, alias, values):
    main, same, other = (
        fit(FRAME, a + noise, use, params).validation
        for params in ({name: values[0]}, {alias: values[0]}, {alias: values[1]})
    )
    assert (main == same).all() and (main != other).any()


def test_the_table_of_names_is_that_of_the_installed_lightgbm():
    """Only a private function lists them, which is why the product holds its own copy."""
    try:
        table = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    except AttributeError:
        pytest.skip("this LightGBM does not list its parameters")
    theirs = {alias: main for main, names in table.items() for alias in names}
    assert theirs.items() <= CATALOGUE["lgbm"].aliases.items()
