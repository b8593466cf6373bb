"""A booster's objective gives values on the target's scale, or is refused before training."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
FRAME, SIGNAL = pd.DataFrame({"a": a, "b": b}), a + noise / 4
AMOUNTS = 1000 * np.exp(SIGNAL / 3)


def each(use, parameter, values):
    return [(use, {parameter: value}) for value in values.split()]


@pytest.mark.parametrize(
    ("use", "params"),
    [
        *each("lgbm", "boosting", "dart goss rf"),
        *each("lgbm", "objective", "poisson tweedie gamma mape regression_l1"),
        *each("lgbm-gam", "objective", "poisson tweedie gamma regression_l1"),
        *each("lgbm-gam", "boosting_type", "dart goss"),
        *each("lgbm-log", "objective", "poisson huber"),
        ("lgbm-log", {"boosting": "dart", "objective": "quantile", "alpha": 0.5}),
        ("lgbm", {"boosting": "dart", "objective": "gamma"}),
        ("lgbm", {"data_sample_strategy": "goss"}),
        ("lgbm", {"linear_tree": True}),
        ("lgbm", {"reg_sqrt": True}),
        ("lgbm", {"objective": "gamma", "metric": "gamma_deviance"}),
        *each("xgboost", "objective", "count:poisson reg:gamma reg:tweedie"),
        ("xgboost", {"booster": "dart", "rate_drop": 0.1, "eta": 0.3, "n_estimators": 30}),
        *each("catboost", "objective", "Poisson Tweedie:variance_power=1.5 RMSEWithUncertainty"),
    ],
    ids=str,
)
def test_validation_and_test_rows_get_values_on_the_targets_scale(fit, use, params):
    trained = fit(FRAME, AMOUNTS, use, params)
    scored, shipped = (
        r2_score(AMOUNTS[300:], p) for p in (trained.validation, trained.fitted(FRAME[300:]))
    )
    assert scored > 0.5 and shipped == pytest.approx(scored, abs=0.05)


@pytest.mark.parametrize(
    ("use", "params"),
    [
        *each("lgbm", "objective", "cross_entropy l2 multiclassova"),
        ("lgbm-gam", {"objective": "cross_entropy"}),
        *each("xgboost", "objective", "binary:logitraw binary:hinge multi:softmax"),
        *each("catboost", "loss_function", "CrossEntropy RMSE MultiClassOneVsAll"),
    ],
    ids=str,
)
def test_classes_get_probabilities(fit, use, params):
    classes = 3 if "multi" in str(params).lower() else 2
    target = np.digitize(SIGNAL, [0, 0.8][: classes - 1])
    trained = fit(FRAME, target, use, params, classes=classes)
    for likely in (trained.validation, trained.fitted(FRAME[300:])):
        assert likely.min() >= 0 and likely.max() <= 1
        assert roc_auc_score(target[300:], likely, multi_class="ovr") > 0.85  # it checks the sums


@pytest.mark.parametrize(
    ("use", "params", "words"),
    [
        ("lgbm", 'objective = "lambdarank"', "gives no predictions for a regression task"),
        ("lgbm", 'loss = "binary"', "gives no predictions for a regression task"),
        ("lgbm", 'objective = "poison"', "Did you mean 'poisson'"),
        ("lgbm", 'objective = "poisson"', "needs a target of at least 0"),
        ("lgbm", 'objective = "cross_entropy"', "needs a target from 0 to 1"),
        ("lgbm-log", 'objective = "gamma"', "Set log-target = false"),
        ("lgbm-gam", "reg_sqrt = true", "cannot go with reg_sqrt"),
        ("lgbm-gam", 'boosting = "rf"', "cannot go with a random forest"),
        ("xgboost", 'booster = "gblinear"', 'Use "linear"'),
        ("xgboost", "quantile_alpha = [0.1, 0.9]", "must be one number"),
        ("catboost", 'loss_function = "MultiQuantile:alpha=0.1,0.9"', "gives no predictions"),
    ],
)
def test_what_could_not_predict_the_target_is_refused(run_model, use, params, words):
    outcome = run_model(FRAME.assign(y=SIGNAL), use, f"params = {{ {params} }}")
    assert outcome.status == 2 and "own: " in outcome.err and words in outcome.err


def test_an_objective_that_only_tuning_would_try_is_refused_too(run_model):
    settings = 'tune = 2\nspace.objective = ["l2", "binary"]'
    assert (
        "'binary' gives no predictions" in run_model(FRAME.assign(y=SIGNAL), "lgbm", settings).err
    )


def test_a_quantile_lies_above_that_share_of_the_targets(fit):
    params = {"objective": "reg:quantileerror", "quantile_alpha": 0.9}
    assert 0.75 < np.mean(fit(FRAME, SIGNAL, "xgboost", params).validation > SIGNAL[300:]) < 0.98
