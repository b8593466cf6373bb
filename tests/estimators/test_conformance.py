"""The estimators behave as scikit-learn expects any estimator to."""

import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import estimator_checks_generator

import stacklab.estimators
from stacklab import StackClassifier, StackRegressor

X, Y = make_classification(90, 5, random_state=0)


def classifier(**options):
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    return StackClassifier([("lr", LogisticRegression()), ("tree", tree)], **options)


def regressor(**options):
    tree = DecisionTreeRegressor(max_depth=2, random_state=0)
    return StackRegressor([("ridge", Ridge()), ("tree", tree)], **options)


# parametrize_with_checks of scikit-learn 1.8 hands pytest a generator, which pytest deprecates.
@pytest.mark.parametrize(
    ("estimator", "check"),
    [*estimator_checks_generator(classifier(cv=2)), *estimator_checks_generator(regressor(cv=2))],
    ids=lambda value: value.func.__name__ if callable(value) else type(value).__name__,
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_the_examples_in_the_docstrings_run():
    results = doctest.testmod(stacklab.estimators)
    assert results.attempted and not results.failed


def test_a_search_over_a_pipeline_reaches_a_members_parameters():
    pipeline = make_pipeline(StandardScaler(), classifier(final_estimator="mean", refit=True, cv=2))
    grid = {"stackclassifier__lr__class_weight": [{0: 1e3}, "balanced"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(X, Y)
    assert search.best_estimator_[-1].named_estimators_["lr"].class_weight == "balanced"


def test_a_search_reaches_the_members_of_later_layers():
    stack = classifier(layers=[[("top", LogisticRegression())]])
    assert clone(stack).set_params(**{"top@2__tol": 7}).layers[0][0][1].tol == 7
    assert stack.set_params(**{"top@2": "drop"}).layers == [[("top", "drop")]]


def test_a_dropped_member_is_left_out():
    assert list(classifier().set_params(tree="drop").fit(X, Y).weights_) == ["lr"]


def test_the_callers_estimators_stay_unfitted():
    assert not hasattr(classifier().fit(X, Y).estimators[0][1], "coef_")


@pytest.mark.parametrize(
    ("members", "layers"), [(["lgbm", "mlp", "gam"], None), (["tree", "knn"], [["linear"]])]
)
def test_a_pickle_and_a_clone_predict_as_the_original_does(members, layers):
    stack = StackClassifier(members, layers=layers, cv=2, random_state=1)
    expected = stack.fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack)).predict_proba(X), expected)
    np.testing.assert_array_equal(clone(stack).fit(X, Y).predict_proba(X), expected)


@pytest.mark.slow
def test_the_number_of_jobs_changes_no_prediction():
    alone, shared = (classifier(n_jobs=jobs).fit(X, Y).predict_proba(X) for jobs in (None, 2))
    np.testing.assert_array_equal(alone, shared)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=120),
            "count": pd.array(random.integers(0, 5, 120), "Int64"),
            "colour": random.choice(["red", "green", "blue"], 120),
            "grade": pd.Categorical(random.choice(["a", "b"], 120)),
            "note": [f"order {n} by {'post' if n % 3 else 'hand'}" for n in range(120)],
            "day": pd.date_range("2020-01-01", periods=120, tz="Europe/Paris"),
            "paid": random.random(120) < 0.5,
        },
        index=random.permutation(120) + 500,
    )
    y = pd.Series(np.where(frame["colour"] == "red", "yes", "no"), frame.index)
    for place, name in enumerate(frame.columns[:-1]):
        frame.loc[frame.index[place::23], name] = None
    return frame, y


@pytest.mark.parametrize(
    "options",
    [{}, {"estimators": ["tree", "linear"], "passthrough": True}],
    ids=["default models", "passthrough"],
)
def test_catalogue_models_read_a_frame_with_text_dates_and_gaps(frame, options):
    features, y = frame
    stack = StackClassifier(cv=2, random_state=0, **options).fit(features, y)
    assert stack.score(features, y) > 0.9
    blank = pd.DataFrame([dict.fromkeys(features.columns)])
    assert np.isfinite(stack.predict_proba(blank)).all()


def test_held_out_targets_stay_aligned_in_a_frame_with_a_shuffled_index():
    values = np.random.default_rng(0).normal(size=60)
    frame = pd.DataFrame({"x": values}, index=np.random.default_rng(1).permutation(60))
    stack = StackRegressor([("line", Ridge(1e-9))], Ridge(1e-9), mode="holdout", random_state=0)
    np.testing.assert_allclose(stack.fit(frame, 3 * frame["x"]).predict(frame), 3 * values)


@pytest.mark.parametrize("members", [[("lr", LogisticRegression())], ["linear"]])
@pytest.mark.parametrize("passthrough", [False, True])
def test_sparse_features_give_what_dense_ones_do(members, passthrough):
    stack = StackClassifier(members, passthrough=passthrough, cv=2, random_state=0)
    dense = clone(stack).fit(X, Y).predict_proba(X)
    thin = sparse.coo_array(X)
    np.testing.assert_allclose(stack.fit(thin, Y).predict_proba(thin), dense, atol=1e-6)


@pytest.mark.parametrize("holder", [list, np.array, pd.Series])
def test_a_pipeline_member_reads_plain_texts(holder):
    texts, y = holder(["good film", "bad film", "good play", "bad play"] * 8), ["up", "down"] * 16
    stack = StackClassifier([("words", make_pipeline(CountVectorizer(), MultinomialNB()))])
    assert list(stack.fit(texts, y).predict(["bad book", "good book"])) == ["down", "up"]


def test_a_member_without_probabilities_is_calibrated_for_a_built_in_combiner():
    stack = StackClassifier([("svm", LinearSVC())], "mean", cv=2).fit(X, Y)
    assert 0 < stack.transform(X).min() < stack.transform(X).max() < 1


def test_forward_splits_stack_in_layers_and_refit():
    x, y = make_regression(80, 3, random_state=0)
    stack = regressor(cv=TimeSeriesSplit(3), layers=[[("top", Ridge())]], refit=True).fit(x, y)
    assert [np.isnan(oof).sum() for oof in stack.oof_predictions_.values()] == [20, 20, 40]
    assert stack.score(x, y) > 0.99


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimators": ["lgmb"]}, "Did you mean 'lgbm'"),
        ({"estimators": []}, "at least one estimator"),
        ({"estimators": [LogisticRegression()]}, r"\(name, estimator\) pairs"),
        ({"estimators": "linear"}, r"\(name, estimator\) pairs"),
        ({"estimators": ["tree", "tree"]}, "different names"),
        ({"estimators": [("tree", "tree")], "layers": [["tree"]], "mode": "holdout"}, "multilayer"),
        ({"mode": "kfold"}, "Unknown mode"),
        ({"final_estimator": "gredy"}, "Did you mean 'greedy'"),
        ({"final_estimator": Ridge()}, "classifier"),
        ({"final_estimator": "mean", "passthrough": True}, "passthrough has no meaning"),
        ({"cv": "prefit"}, "mode='naive'"),
    ],
)
def test_a_mistaken_argument_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        StackClassifier(**{"estimators": ["tree"]} | options).fit(X, Y)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_an_array_and_a_frame_may_stand_in_for_each_other():
    frame = pd.DataFrame({"size": np.arange(40.0), "kind": list("ab") * 20})
    y = frame["size"] + 9 * (frame.kind == "a")
    for fitted_on, other in (
        (frame, frame.to_numpy()),
        (frame[["size"]].to_numpy(), frame[["size"]]),
    ):
        stack = StackRegressor(["linear"]).fit(fitted_on, y)
        assert stack.predict(other) == pytest.approx(stack.predict(fitted_on))
