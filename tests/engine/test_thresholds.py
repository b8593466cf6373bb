"""Thresholds and the metric's say in a stack; scores that cannot be had."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from stacklab.core.targets import Targets
from stacklab.engine.ensemble.combiners import auto
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

COSTS = """
import numpy as np

def cost(truth, said):
    return np.mean(500 * ((truth == 1) & (said != 1)) + 50 * ((truth != 1) & (said == 1)))

cost.needs, cost.greater_is_better = "labels", False
"""


def customers(rows, seed=0, classes=2):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = (random.random(rows) < expit(1.5 * x - 2)).astype(int)
    return pd.DataFrame({"x": x, "y": np.where(y, 1, random.integers(0, classes - 1, rows) * 2)})


@pytest.mark.parametrize("classes", [2, 3])
def test_an_own_metric_on_labels_gets_the_threshold_that_its_costs_imply(
    run, stacklab, write_folder, classes
):
    fresh = customers(2000, 1, classes)
    folder = write_folder(customers(1500, 0, classes), fresh[["x"]])
    ran = run(folder, "--models linear --metric mine:cost --folds 3", code=COSTS)

    def cost(rows, flagged=None):
        """By default, of the rule that knows each row's true probability."""
        flagged = expit(1.5 * rows["x"] - 2) > 50 / 550 if flagged is None else flagged
        return np.mean(500 * (rows["y"].eq(1) & ~flagged) + 50 * (rows["y"].ne(1) & flagged))

    stack = ran.result["stack"]
    assert cost(fresh, ran.submission["y"].eq(1).to_numpy()) < 1.1 * cost(fresh)
    assert stack["score"] == pytest.approx(cost(customers(1500, 0, classes)), rel=0.12)
    if classes == 2:
        assert 0.05 < stack["threshold"] == ran.models["linear"]["threshold"] < 0.16
        assert f"threshold {stack['threshold']:.3g}" in stacklab("runs", "last").out
    else:
        assert np.argmax(stack["class_factors"]) == 1
    assert stacklab("export", "--model", "linear", "--out", "one.csv").status == 0
    assert Path("one.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_accuracy_leaves_one_half_only_for_a_model_whose_probabilities_are_off(run, write_folder):
    recipe = 'model.eager = { use = "linear", params.class_weight = "balanced" }'
    ran = run(write_folder(customers(1000)), "--models linear,eager --metric accuracy", recipe)
    plain, eager = ran.models["linear"], ran.models["eager"]
    assert plain["threshold"] == 0.5 and eager["threshold"] > 0.7
    assert eager["score"] == pytest.approx(plain["score"], abs=0.02)


def test_a_models_fold_scores_use_the_thresholds_and_rows_of_its_score(run, write_folder):
    ran = run(write_folder(customers(600)), "--models linear --metric f1")
    y, model = customers(600)["y"], ran.models["linear"]
    assert model["score"] > metrics.f1_score(y, ran.oof("linear") > 0.5) + 0.03
    assert np.mean(model["fold_scores"]) == pytest.approx(model["score"], abs=0.015)
    timed = run(write_folder(customers(600).assign(day=range(600))), "--models linear --time day")
    first, *later = timed.models["linear"]["fold_scores"]
    assert first is None and np.mean(later) == pytest.approx(timed.models["linear"]["score"])


@pytest.mark.parametrize("metric", ["auc", "average_precision", "f1"])
def test_auto_keeps_a_member_that_ranks_well_however_poor_its_log_loss(metric):
    random = np.random.default_rng(0)
    odds = random.normal(size=3000) * 2
    y = (random.random(3000) < expit(odds)).astype(int)
    inputs = MetaFeatures(
        [0.4 + expit(odds) / 1000, expit(0.7 * (odds + 1.3 * random.normal(size=3000)))]
    )
    blend = auto(inputs, Targets(y), Objective("binary", 2, METRICS[metric]))
    assert metrics.roc_auc_score(y, blend(inputs)) > metrics.roc_auc_score(y, odds) - 0.001


@pytest.mark.parametrize("seed", range(3))
def test_a_few_positives_give_no_verdict(run, write_folder, seed):
    x = np.random.default_rng(seed).normal(size=(6000, 2))
    folder = write_folder({"a": x[:, 0], "b": x[:, 1], "y": np.arange(6000) % 500 == 0})
    ran = run(folder, "--models linear,tree --mode holdout --folds 3 --metric auc")
    assert ran.result["stack"]["verdict"] == "too few rows to tell"


def test_a_metric_that_cannot_score_a_model_says_why(run, write_folder):
    x = np.linspace(0, 5, 80)
    folder = write_folder({"x": x, "y": np.exp(x).round()})
    ran = run(folder, "--models linear --metric neg_mean_poisson_deviance")
    assert "cannot score linear: ValueError" in ran.notes and "positive y_pred" in ran.notes
    assert "cannot score the stack" in ran.result["stack"]["verdict"]


@pytest.mark.parametrize("flags", ["--time day", "--fold-column late"])
def test_a_fold_that_would_train_on_weights_of_0_alone_is_refused(stacklab, make_folder, flags):
    row = np.arange(150)
    folder = make_folder(day=row, late=row > 30, w=(row > 30) * 1)
    outcome = stacklab(folder, "--batch", "--weight", "w", *flags.split())
    assert outcome.status == 2 and "--weight" in outcome.err


def test_weights_of_0_that_fill_an_inner_split_fail_no_model(run, make_folder):
    row = np.arange(150)
    folder = make_folder(day=row, w=(row > 32) * 1)
    flags = "--models lgbm,linear --time day --folds 2 --weight w --tune 2 --combiner linear"
    assert len(run(folder, flags).submission) == 30
