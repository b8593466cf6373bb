"""Each automatic feature lets a linear model learn what it otherwise cannot."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Model

random = np.random.default_rng(0)
a, b, c = random.normal(size=(3, 3000))
shop, day = random.integers(0, 8, (2, 3000))
user = random.zipf(1.3, 3000) % 400
FRAME = pd.DataFrame({"a": a, "b": b, "c": c}).assign(
    shop=pd.Categorical(shop), day=pd.Categorical(day)
)
PAIRED = random.normal(size=(8, 8))[shop, day]


def explained(frame, target, **settings):
    sample = TrainingData(FeatureTable.of(frame), Targets(target))
    own, validation = sample[np.arange(2000)], sample[np.arange(2000, 3000)]
    trained = train(ModelSpec.of(Model(**settings)), ProblemType("regression"), own, validation)
    return r2_score(target[2000:], trained.validation)


@pytest.mark.parametrize(
    ("feature", "target"), [("arithmetic", a * b), ("crosses", PAIRED), ("splines", np.abs(c))]
)
def test_a_feature_is_found_among_the_other_columns(feature, target):
    assert explained(FRAME, target, use="linear") < 0.4
    assert explained(FRAME, target, use="linear", auto_features=(feature,)) > 0.9


def test_counts_tell_how_common_a_category_is():
    frame, target = pd.DataFrame({"user": pd.Categorical(user)}), np.log(np.bincount(user)[user])
    without = explained(frame, target, use="linear")
    assert explained(frame, target, use="linear", auto_features=("counts",)) > without


def test_the_kernel_learns_to_ignore_idle_columns():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(3000, 30))).add_prefix("x")
    target = np.sin(2 * frame.x0 + frame.x1).to_numpy()
    kernel = {"use": "kernel", "auto_features": ()}
    first = explained(frame, target, **kernel, params={"max_iter": 1, "max_samples": 1000})
    assert explained(frame, target, **kernel, params={"max_samples": 1000}) > first + 0.3
