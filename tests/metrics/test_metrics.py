"""Each metric against scikit-learn's, and how it steers a run."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

from stacklab.core.targets import Targets
from stacklab.engine.ensemble.thresholds import fit_decision
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.lookup import metric_named
from stacklab.metrics.objective import Objective
from stacklab.recipe.names import METRIC_NAMES

CLASSES = {"binary": 2, "multiclass": 4, "regression": 0}


def mean_reciprocal_rank(truth, answer, sample_weight):
    ranks = [
        1 / (list(a).index(t) + 1) if t in a else 0 for t, a in zip(truth, answer, strict=True)
    ]
    return np.average(ranks, weights=sample_weight)


def f1(truth, answer, sample_weight):
    average = "macro" if truth.max() > 1 else "binary"
    return metrics.f1_score(truth, answer, average=average, sample_weight=sample_weight)


def gini(truth, answer, sample_weight):
    """By its definition: what ordering each pair of rows by the answers gains, over the most."""
    weights = np.ones(len(truth)) if sample_weight is None else sample_weight
    gains = np.outer(weights, weights) * np.subtract.outer(truth, truth)
    return (gains * np.sign(np.subtract.outer(answer, answer))).sum() / np.abs(gains).sum()


def smape(truth, answer, sample_weight):
    shares = [abs(t - a) / ((abs(t) + abs(a)) / 2) for t, a in zip(truth, answer, strict=True)]
    return 100 * np.average(shares, weights=sample_weight)


def rmspe(truth, answer, sample_weight):
    return metrics.root_mean_squared_error(
        truth / truth, answer / truth, sample_weight=sample_weight
    )


def spearman(truth, answer, sample_weight):
    """The weights here are halves, so twice each is a number of rows."""
    counts = 1 if sample_weight is None else (2 * sample_weight).astype(int)
    return spearmanr(truth.repeat(counts), answer.repeat(counts)).statistic


EXPECTED = {
    "rmspe": rmspe,
    "spearman": spearman,
    "gini": gini,
    "brier": metrics.brier_score_loss,
    "f1_weighted": partial(metrics.f1_score, average="weighted"),
    "f1_micro": partial(metrics.f1_score, average="micro"),
    "mse": metrics.mean_squared_error,
    "medae": metrics.median_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "smape": smape,
    "pinball@0.5": metrics.mean_pinball_loss,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "average_precision": metrics.average_precision_score,
    "logloss": metrics.log_loss,
    "f1": f1,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "qwk": partial(metrics.cohen_kappa_score, weights="quadratic"),
    "map@3": mean_reciprocal_rank,
    "rmse": metrics.root_mean_squared_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


def made_up(task, rows=200):
    """Features, targets and a model of them. Rows repeat, so its predictions have ties."""
    random = np.random.default_rng(0)
    x = random.integers(0, 4, (rows, 2))
    signal = x.sum(1) + random.normal(size=rows) + 5
    if task == "regression":
        return x, signal, Ridge().fit(x, signal)
    y = np.digitize(signal, [9] if task == "binary" else [6, 8, 10])
    return x, y, LogisticRegression().fit(x, y)


def predictions(task, model, x):
    if task == "regression":
        return model.predict(x)
    return model.predict_proba(x)[:, 1] if task == "binary" else model.predict_proba(x)


@pytest.mark.parametrize("weights", [None, np.arange(200) % 4 / 2], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("name", "task"), [(name, task) for name in METRIC_NAMES for task in METRICS[name].tasks]
)
def test_a_built_in_metric_equals_scikit_learns(name, task, weights):
    (x, y, model), metric = made_up(task), metric_named(name, task)
    answer = {
        "labels": model.predict(x),
        "ranking": np.argsort(np.random.default_rng(0).random((200, max(CLASSES[task], 1))))[:, :3],
    }.get(metric.needs, predictions(task, model, x))
    expected = EXPECTED[name](y, answer, sample_weight=weights)
    assert metric.function(y, answer, weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("roc_auc", "binary"),
        ("neg_brier_score", "binary"),
        ("neg_brier_score", "multiclass"),
        ("precision", "binary"),
        ("f1_weighted", "multiclass"),
        ("roc_auc_ovr_weighted", "multiclass"),
        ("neg_log_loss", "multiclass"),
        ("top_k_accuracy", "multiclass"),
        ("neg_mean_squared_error", "regression"),
        ("neg_mean_squared_log_error", "regression"),
        ("neg_mean_absolute_percentage_error", "regression"),
        ("neg_median_absolute_error", "regression"),
        ("explained_variance", "regression"),
    ],
)
def test_a_scorers_name_scores_as_that_scorer_does(name, task):
    (x, y, model), weights = made_up(task), np.arange(200) % 4 / 2
    objective = Objective(task, CLASSES[task], metric_named(name, task))
    score = objective.score(
        Targets(objective.learned(y), weights),
        objective.answer(objective.imported(predictions(task, model, x))),
    )
    assert score == pytest.approx(metrics.get_scorer(name)(model, x, y, sample_weight=weights))
    assert objective.metric.greater_is_better and task in objective.metric.tasks


def test_a_search_never_prefers_predictions_that_the_metric_cannot_score():
    objective = Objective("regression", 0, metric_named("neg_mean_gamma_deviance", "regression"))
    rows = Targets(np.array([0.01, 0.02, 0.03]))
    assert objective.search_score(rows, np.array([-0.01, 0.02, 0.03])) < objective.search_score(
        rows, np.full(3, 0.5)
    )


@pytest.mark.parametrize("name", ["f1", "mcc", "balanced_accuracy"])
def test_the_fitted_threshold_is_the_best_of_all(name):
    random, objective = np.random.default_rng(0), Objective("binary", 2, METRICS[name])
    likely = random.random(60) ** 3
    y, weights = (random.random(60) < likely).astype(int), random.random(60)
    labels = objective.answer(likely, fit_decision(objective, Targets(y, weights), likely))
    best = max(EXPECTED[name](y, likely >= cut, sample_weight=weights) for cut in likely)
    assert EXPECTED[name](y, labels, sample_weight=weights) == pytest.approx(best)


def test_cut_points_recover_grades_from_shrunken_predictions():
    objective, grades = (
        Objective("multiclass", 4, METRICS["qwk"]),
        np.repeat(range(4), [30, 5, 20, 10]),
    )
    predicted = 1.4 + grades / 10 + np.random.default_rng(0).uniform(0, 0.05, 65)
    cuts = fit_decision(objective, Targets(objective.learned(grades)), predicted)
    np.testing.assert_array_equal(objective.answer(predicted, cuts), grades)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_rare_class_is_predicted_when_the_metric_rewards_it(run, write_folder, classes):
    random = np.random.default_rng(0)
    y = np.r_[np.arange(380) % (classes - 1), np.full(20, classes - 1)]
    folder = write_folder({"x": random.normal(y == classes - 1), "y": y}, {"x": [1.3]})
    said = [
        run(folder, f"--models linear --metric {metric}").submission["y"].item()
        for metric in ("accuracy", "balanced_accuracy")
    ]
    assert said[0] != classes - 1 == said[1]


def test_rmsle_trains_on_the_log_scale_and_never_writes_a_negative(run, write_folder):
    x = np.linspace(0, 5, 60)
    folder = write_folder({"x": x, "y": np.expm1(x)}, {"x": [-1.0, 2.0]})
    ran = run(folder, "--metric rmsle --models sklearn.linear_model:LinearRegression")
    assert ran.submission["y"].tolist() == pytest.approx([0, np.expm1(2)], rel=1e-4)
    assert ran.result["stack"]["score"] < 1e-4


def test_mae_aims_at_the_median_and_rmse_at_the_mean(run, write_folder):
    x = np.random.default_rng(0).random(200)
    folder = write_folder({"x": x, "y": np.tile([1, 1, 1, 101], 50)}, {"x": [0.5]})
    by_mae, by_rmse = (run(folder, f"--models lgbm --metric {m}") for m in ("mae", "rmse"))
    assert np.median(by_mae.oof("lgbm")) == pytest.approx(1, abs=1)
    assert by_mae.submission["y"].item() == pytest.approx(1, abs=1)
    assert by_rmse.submission["y"].item() == pytest.approx(26, abs=10)


def test_qwk_writes_the_grades_as_they_were_spelled(run, write_folder):
    folder = write_folder({"x": range(60), "y": np.repeat([3, 7, 20], 20)}, {"x": [5, 30, 55]})
    assert run(folder, "--metric qwk --models linear").submission["y"].tolist() == [3, 7, 20]


def test_map_writes_the_likeliest_labels_in_order(run, write_folder):
    x = np.repeat([0, 1, 2], 30) + np.random.default_rng(0).normal(0, 0.6, 90)
    folder = write_folder({"x": x, "y": np.repeat(["a", "b", "c"], 30)}, {"x": [-0.2, 2.2]})
    assert run(folder, "--metric map@2 --models linear").submission["y"].tolist() == ["a b", "c b"]


@pytest.mark.parametrize("metric", ["f1", "auc"])
def test_a_target_of_no_and_yes_scores_as_one_of_0_and_1(run, make_folder, metric):
    y = pd.read_csv((folder := make_folder()) / "train.csv")["y"]
    words = make_folder(name="words", y=np.r_[np.where(y, "yes", "no"), ["no"] * 30])
    flags = f"--models linear,tree --metric {metric}"
    assert run(words, flags).result["stack"] == run(folder, flags).result["stack"]


OWN = """
import numpy as np

def worst(truth, answer):
    return np.abs(truth - answer).max()

def brier(truth, answer):
    return np.mean((truth - answer) ** 2)

def hits(truth, answer):
    return np.sum(truth == answer)
"""


@pytest.mark.parametrize(
    ("name", "task", "expected", "sign"),
    [
        ("worst", "regression", metrics.max_error, -1),
        ("brier", "binary", metrics.brier_score_loss, -1),
        ("hits", "multiclass", lambda y, likely: (likely.argmax(1) == y).sum(), 1),
    ],
)
def test_an_own_function_scores_the_run_and_its_direction_is_found(
    run, make_folder, name, task, expected, sign
):
    folder = make_folder(task)
    ran = run(folder, f"--models tree,linear --folds 2 --metric mine:{name}", code=OWN)
    y, stack = pd.read_csv(folder / "train.csv")["y"], ran.result["stack"]
    scores = {model: expected(y, ran.oof(model)) for model in ("tree", "linear")}
    assert stack["score"] == pytest.approx(expected(y, ran.oof("stack")))
    assert stack["best_single"] == max(scores, key=lambda model: sign * scores[model])
    assert stack["gain"] == pytest.approx(sign * (stack["score"] - scores[stack["best_single"]]))


@pytest.mark.parametrize("metric", ["mine:hits", "roc_auc_ovo"])
def test_a_metric_that_takes_no_weights_is_refused_before_training(
    stacklab, make_folder, tmp_path, metric
):
    (tmp_path / "mine.py").write_text(OWN)
    folder = make_folder("multiclass", w=np.arange(150))
    outcome = stacklab(folder, "--batch", "--metric", metric, "--weight", "w")
    assert outcome.status == 2 and "sample_weight" in outcome.err
