"""What a recipe can say about a model."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from stacklab import recipe
from stacklab.data.load import load
from stacklab.run.prepare import prepare_run
from stacklab.user_code.modules import add_to_path

TITANIC = Path(__file__).parents[2] / "sample_data" / "titanic"

CODE = """
from sklearn.base import BaseEstimator, TransformerMixin

FITTED = []

class Product(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        FITTED.append(X)
        return self

    def transform(self, X):
        return X[["a"]].to_numpy() * X[["b"]].to_numpy()
"""


@pytest.fixture
def folder(write_folder):
    a, b, c = np.random.default_rng(0).normal(size=(3, 60))
    return write_folder({"a": a, "b": b, "c": c, "y": a * b})


def test_a_models_own_transformer_is_fitted_inside_each_fold_on_its_own_columns(run, folder):
    text = 'model.own = { use = "linear", features = "mine:Product", columns = ["B", "a"] }'
    ran = run(folder, "--models own,linear --metric r2", text, CODE)
    assert ran.models["own"]["score"] > 0.99 and ran.models["linear"]["score"] < 0.5
    assert [(len(x), set(x)) for x in sys.modules["mine"].FITTED] == [(48, {"a", "b"})] * 5


def test_missing_values_are_filled_by_group_before_a_model_reads_them(run, write_folder):
    a = np.tile([1.0, 5.0], 20)
    train = {"a": np.where(np.arange(40) % 5, a, np.nan), "b": 2, "c": ["x", "y"] * 20, "y": a}
    text = 'model.own = { use = "linear", columns = ["a"], fill = { a = ["c"] } }'
    ran = run(write_folder(train), "--metric rmse", text)
    np.testing.assert_allclose(ran.oof("own"), a, atol=0.1)


def test_a_named_class_predicts_as_it_does_in_scikit_learn(run, make_folder):
    folder = make_folder()
    text = 'model.bayes = { use = "sklearn.naive_bayes:GaussianNB", params.priors = [0.9, 0.1] }'
    ran = run(folder, "--drop colour", text)
    train = pd.read_csv(folder / "train.csv")
    folds = StratifiedKFold(5, shuffle=True, random_state=42)
    expected = cross_val_predict(
        GaussianNB(priors=[0.9, 0.1]),
        train[["a", "b"]],
        train["y"],
        cv=folds,
        method="predict_proba",
    )
    np.testing.assert_allclose(ran.oof("bayes"), expected[:, 1], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('use = "lgbm", params.num_leavs = 3', "Did you mean 'num_leaves'"),
        ('use = "tree", space.depth = [1, 2]', "no parameter 'depth'"),
        ('use = "tree", columns = ["color"]', "Did you mean 'colour'"),
        ('use = "tree", fill.a = ["color"]', "Did you mean 'colour'"),
        ('use = "tree", fill.a = []', "at least one column"),
        ('use = "tree", features = "make"', "module:function"),
        ('use = "tree", log-target = true', "needs a regression"),
        ('use = "sklearn.svm:SVX"', "Cannot load"),
        ('use = "sklearn.linear_model:Ridge"', "is a regressor"),
    ],
)
def test_a_model_that_could_only_fail_is_refused(stacklab, make_folder, tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(f"model.own = {{ {text} }}")
    outcome = stacklab(make_folder(), "--batch", "--config", "bad.toml")
    assert outcome.status == 2 and words in outcome.err


def test_the_classic_titanic_recipe_beats_a_guess_by_far(stacklab):
    stacklab("--config", TITANIC / "classic.toml", "--batch")
    said, true = (pd.read_csv(path) for path in ("submission.csv", TITANIC / "answers.csv"))
    assert (said["survived"] == true["survived"]).mean() > 0.8  # 62% died


def test_the_tuned_titanic_recipe_is_sound():
    tuned = recipe.load(TITANIC / "tuned.toml")
    add_to_path(tuned.code)
    prepared = prepare_run(tuned, load(tuned))
    assert set(prepared.data.schema.kinds) == {"pclass", "sex", "age", "sibsp", "parch", "fare"}
    assert prepared.stack_spec.layers[0]["forest"].trials == 50
