"""The estimators' metric, budget and parameters of catalogue models."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score, f1_score
from sklearn.model_selection import GridSearchCV

from stacklab import InputError, StackClassifier, StackRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 3))
SIGNAL = X[:, 0] + RANDOM.normal(size=600)


@pytest.mark.parametrize("metric", ["f1", f1_score])
def test_a_metric_on_labels_moves_the_threshold(metric):
    rare = np.where(SIGNAL > 2, "yes", "no")
    plain, tuned = (StackClassifier(["linear"], metric=m).fit(X, rare) for m in (None, metric))
    assert np.array_equal(plain.predict_proba(X), tuned.predict_proba(X))
    before, after = (f1_score(rare, stack.predict(X), pos_label="yes") for stack in (plain, tuned))
    assert after > before + 0.05
    assert np.array_equal(pickle.loads(pickle.dumps(tuned)).predict(X), tuned.predict(X))


def test_qwk_gives_grades_and_their_probabilities():
    grades = np.digitize(SIGNAL, [-1, 0, 1]) * 10
    stack = StackClassifier(["linear"], metric="qwk").fit(X, grades)
    assert cohen_kappa_score(grades, stack.predict(X), weights="quadratic") > 0.55
    assert stack.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_rmsle_learns_the_log_and_predicts_the_value():
    y = np.expm1(5 + X[:, 0])
    stack = StackRegressor(["linear"], metric="rmsle").fit(X, y)
    assert stack.predict(X) == pytest.approx(y, rel=0.1)
    assert stack.oof_predictions_["linear"] == pytest.approx(y, rel=0.1)
    assert stack.transform(X)[:, 0] == pytest.approx(y, rel=0.1)
    with pytest.raises(InputError, match="negative"):
        stack.fit(X, SIGNAL)
    with pytest.raises(InputError, match="auc cannot score a regression"):
        stack.set_params(metric="auc").fit(X, y)


def test_a_budget_buys_more_models_with_more_time(monkeypatch):
    def members(budget):
        ticks = iter(np.arange(0, 1000, 0.01))
        clock = SimpleNamespace(monotonic=lambda: next(ticks))
        for module in ("engine.budget", "engine.fit", "engine.scheduler", "estimators.base"):
            monkeypatch.setattr(f"stacklab.{module}.time", clock)
        stack = StackRegressor(budget=budget, cv=2, random_state=0).fit(X[:100], SIGNAL[:100])
        assert next(ticks) < budget + 0.3 and stack.score(X, SIGNAL) > 0.2
        return len(stack.weights_)

    assert 1 <= members(0.5) < members(3)


def test_a_catalogue_models_parameters_can_be_given_and_searched():
    stump = StackRegressor([("stump", {"use": "tree", "max_depth": 1})], refit=True).fit(X, SIGNAL)
    assert len(np.unique(stump.predict(X))) == 2
    assert clone(stump).get_params()["stump__max_depth"] == 1

    grid = {"tree__max_depth": np.array([1, 3])}
    search = GridSearchCV(StackRegressor(["tree"], cv=2), grid, cv=2).fit(X, X[:, 0])
    assert search.best_params_ == {"tree__max_depth": 3}
    with pytest.raises(InputError, match="Did you mean 'max_depth'"):
        StackRegressor([("tree", {"max_dept": 1})]).fit(X, SIGNAL)


def test_class_weights_mean_the_callers_labels():
    y = np.digitize(SIGNAL, [-1, 1]) + 1
    stack = StackClassifier([("linear", {"class_weight": {"1": 50}})]).fit(X, y)
    assert (stack.predict(X) == 1).mean() > 0.7
