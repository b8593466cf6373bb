"""Training one model on a frame, or running it from a recipe."""

import numpy as np
import pandas as pd
import pytest

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Model
from tests.catalogue import skip_unless_trainable

FEW = {"n_estimators": 15}
QUICK = {"forest": FEW, "extra-trees": FEW, "adaboost": FEW, "bagging": FEW}
QUICK |= {"catboost": {"n_estimators": 60}, "xgboost": {"n_estimators": 80}}
QUICK |= {name: {"max_iter": 30} for name in ("mlp", "mlp-focus", "mlp-crosses")}
QUICK |= {"extra-trees-ratios": FEW, "tabm": {"max_iter": 15}, "tabm-focus": {"max_iter": 15}}


@pytest.fixture
def fit():
    """Train on the first three quarters of the rows, and hold out the rest."""

    def fit(frame, target, use, params=None, transformer=None, classes=0, **settings):
        skip_unless_trainable(use)
        own = Model(use=use, params=QUICK.get(use, {}) | (params or {}), **settings)
        spec = ModelSpec.of(model_definition("own", {"own": own}))
        if transformer:
            spec = ModelSpec(
                spec.model.model_copy(update={"features": "f"}), code={"f": transformer}
            )
        problem = ProblemType({0: "regression", 2: "binary"}.get(classes, "multiclass"), classes)
        spec.check_parameters("own", problem)
        sample = TrainingData(FeatureTable.of(frame), Targets(np.asarray(target)))
        first, rest = np.split(np.arange(len(frame)), [len(frame) * 3 // 4])
        return train(spec, problem, sample[first], sample[rest])

    return fit


@pytest.fixture
def run_model(stacklab, tmp_path):
    """Run one model on a frame with the target y. The outcome's `submission` is a frame."""

    def run(frame, use, settings="", flags="", test=None):
        skip_unless_trainable(use)
        frame.to_csv("train.csv", index_label="id")
        test = frame.drop(columns="y") if test is None else test
        test.set_axis(test.index + len(frame)).to_csv("test.csv", index_label="id")
        text = f'[model.own]\nuse = "{use}"\n{settings}'
        (tmp_path / "recipe.toml").write_text(text, encoding="utf-8")
        usual = "train.csv --test test.csv --target y --config recipe.toml --folds 2 --batch --json"
        outcome = stacklab(*usual.split(), *flags.split())
        if not outcome.status:
            outcome.submission = pd.read_csv("submission.csv", index_col=0)
        return outcome

    return run
