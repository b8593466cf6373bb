"""The estimators against published results, and against scikit-learn's own stackers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from stacklab import StackClassifier, StackRegressor

TITANIC = Path(__file__).parents[2] / "sample_data" / "titanic"


@pytest.fixture(scope="module")
def passengers():
    train, test, answers = (pd.read_csv(TITANIC / f"{n}.csv") for n in ("train", "test", "answers"))
    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="if_binary"))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (labels, ["sex", "embarked"]), (numbers, ["age", "sibsp", "parch", "fare", "pclass"])
    ).fit(train)
    return [
        (columns.transform(train), train["survived"]),
        (columns.transform(test), answers["survived"]),
    ]


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({"mode": "naive"}, [954, 251]),
        ({"mode": "holdout"}, [812, 276]),  # published as 811, with SVC(probability=True)
        ({}, [807, 276]),
        ({"refit": True}, [813, 275]),
    ],
    ids=["naive", "holdout", "fold mean", "refit"],
)
def test_the_published_titanic_results_are_met_to_the_passenger(passengers, options, right):
    members = [
        ("tree", DecisionTreeClassifier(random_state=42)),
        ("svm", CalibratedClassifierCV(SVC(random_state=42), ensemble=False)),
        ("linear", LogisticRegression(random_state=42)),
    ]
    stack = StackClassifier(members, LogisticRegression(), random_state=42, **options)
    stack.fit(*passengers[0])
    assert [(stack.predict(x) == y).sum() for x, y in passengers] == right


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_refitted_classifier_equals_scikit_learns(classes, passthrough, weighted):
    x, codes = make_classification(120, 6, n_informative=4, n_classes=classes, random_state=0)
    y = np.array(["cat", "ant", "bee"])[codes]
    weights = np.random.default_rng(0).uniform(0, 3, 120) if weighted else None
    members = [
        ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
        ("linear", LogisticRegression()),
        ("no probabilities", RidgeClassifier()),
        ("regressor", Ridge()),
    ]
    options = {"final_estimator": LogisticRegression(), "passthrough": passthrough, "cv": 3}
    ours = StackClassifier(members, refit=True, **options).fit(x, y, sample_weight=weights)
    theirs = StackingClassifier(members, **options).fit(x, y, sample_weight=weights)
    for method in ("predict_proba", "transform"):
        found, expected = (getattr(stack, method)(x + 0.1) for stack in (ours, theirs))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))
    np.testing.assert_allclose(ours.final_estimator_.coef_, theirs.final_estimator_.coef_)
    np.testing.assert_allclose(ours.estimators_[1].coef_, theirs.estimators_[1].coef_)


@pytest.mark.parametrize("passthrough", [False, True])
def test_a_refitted_regressor_equals_scikit_learns(passthrough):
    x, y = make_regression(120, 6, noise=5, random_state=0)
    members = [
        ("tree", DecisionTreeRegressor(random_state=0)),
        ("near", make_pipeline(StandardScaler(), KNeighborsRegressor())),
    ]
    options = {"final_estimator": Ridge(), "passthrough": passthrough}
    ours = StackRegressor(members, refit=True, **options).fit(x, y)
    theirs = StackingRegressor(members, **options).fit(x, y)
    np.testing.assert_allclose(ours.predict(x + 0.1), theirs.predict(x + 0.1), rtol=0, atol=1e-9)
