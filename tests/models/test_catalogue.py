"""Every catalogue model learns every task, from a table with categories and missing values."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.catalogue import CATALOGUE, PRESETS, model_definition
from stacklab.models.learners import sklearn
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from tests.catalogue import skip_unless_trainable

PROBLEMS = [ProblemType("binary", 2), ProblemType("multiclass", 3), ProblemType("regression")]
FEW = {"n_estimators": 20}
QUICK = {"forest": FEW, "extra-trees": FEW, "adaboost": FEW, "bagging": FEW}
QUICK |= {"catboost": {"n_estimators": 60}, "xgboost": {"n_estimators": 60}}
TRAIN, VALIDATION = np.arange(150), np.arange(150, 200)


def spec_of(name):
    model = model_definition(name, {})
    skip_unless_trainable(name)
    return ModelSpec.of(model.model_copy(update={"params": model.params | QUICK.get(name, {})}))


def sample_of(problem):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 200))
    colour = pd.Categorical(random.choice(["red", "green", "blue", None], 200))
    signal = a + 2 * (colour == "red") + noise / 5
    cuts = np.quantile(signal, np.linspace(0, 1, problem.classes + 1)[1:-1])
    target = np.digitize(signal, cuts) if problem.classes else 1000 + 50 * signal
    frame = pd.DataFrame({"a": a, "b": np.where(b > 1, np.nan, b), "colour": colour})
    return TrainingData(FeatureTable.of(frame), Targets(target))


def explained(problem, sample, predicted):
    """The share of the variance, of the values or of each class's indicator."""
    return r2_score(problem.one_hot(sample.targets.target), predicted)


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        pytest.param(name, problem, id=f"{name}-{problem.task}")
        for name in [*CATALOGUE, *PRESETS]
        for problem in (PROBLEMS[-1:] if model_definition(name, {}).log_target else PROBLEMS)
    ],
)
def test_a_model_learns_and_predicts_alike_after_pickling(name, problem):
    sample = sample_of(problem)
    trained = train(spec_of(name), problem, sample[TRAIN], validation := sample[VALIDATION])
    predicted = trained.fitted(validation.features)
    least = 0.0 if name == "adaboost" else 0.25  # its probabilities keep close to even
    assert min(explained(problem, validation, p) for p in (trained.validation, predicted)) > least
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(trained.fitted))(validation.features), predicted
    )


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_model_follows_the_heavy_rows(name):
    problem = PROBLEMS[0]
    sample = sample_of(problem)
    target = np.r_[sample.targets.target[TRAIN], 1 - sample.targets.target[TRAIN]]
    twice = TrainingData(
        sample.features[np.tile(TRAIN, 2)], Targets(target, np.repeat([1, 0.02], 150))
    )
    predicted = train(spec_of(name), problem, twice, sample[VALIDATION]).validation
    assert np.mean((predicted > 0.5) == sample.targets.target[VALIDATION]) > 0.75


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_class_that_training_lacks_keeps_its_column(name):
    sample, problem = sample_of(PROBLEMS[0]), PROBLEMS[1]
    sample = replace(sample, targets=Targets(sample.targets.target * 2))
    predicted = train(spec_of(name), problem, sample[TRAIN], sample[VALIDATION]).validation
    np.testing.assert_allclose(predicted.sum(1), 1, atol=1e-5)
    assert np.mean(predicted.argmax(1) == sample.targets.target[VALIDATION]) > 0.75


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.task)
@pytest.mark.parametrize(("name", "limit"), [("svm", "SVM_ROWS"), ("knn", "KNN_ROWS")])
@pytest.mark.filterwarnings("ignore:n_components > n_samples")
def test_a_model_still_learns_by_its_shortcut_for_large_tables(name, limit, problem, monkeypatch):
    monkeypatch.setattr(sklearn, limit, 120)
    sample = sample_of(problem)
    sample = replace(sample, targets=replace(sample.targets, weights=1 + np.arange(200) % 2 / 2))
    predicted = train(spec_of(name), problem, sample[TRAIN], sample[VALIDATION]).validation
    assert explained(problem, sample[VALIDATION], predicted) > 0.25


@pytest.mark.slow
def test_workers_start_with_the_slow_imports_of_the_default_models():
    code = "import sys, stacklab.engine.executors.preload; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {"lightgbm", "sklearn.neural_network", "stacklab.models.learners.kernel"} <= loaded
    assert not loaded & {"xgboost", "catboost"}
