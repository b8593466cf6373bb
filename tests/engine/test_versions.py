"""Stored fits are reused until a version is raised, so a change in predictions must raise one.

After raising it, store the predictions anew: python -m tests.engine.test_versions
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Split, Targets
from stacklab.engine import cache_keys
from stacklab.engine.fit import FitJob, LayerData, train_fit
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.catalogue import CATALOGUE, PRESETS, model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData
from tests.catalogue import can_train, skip_unless_trainable

STORED = Path(__file__).with_name("stored_predictions.json")
STORE = "python -m tests.engine.test_versions"
OBJECTIVES = {
    "binary": Objective("binary", 2, METRICS["logloss"]),
    "multiclass": Objective("multiclass", 3, METRICS["logloss"]),
    "regression": Objective("regression", 0, METRICS["rmse"]),
}
CASES = [*CATALOGUE, *PRESETS, "linear tuned", "gam text"]
# The mean difference that noise may make between machines, or between the releases of a library.
NOISE = 2e-3
# These also draw other samples or settle ties otherwise from one release of a library to the next.
BETWEEN_RELEASES = {
    **dict.fromkeys(["forest", "extra-trees", "extra-trees-ratios", "adaboost", "bagging"], 0.02),
    **dict.fromkeys(["xgboost", "catboost", "tabm", "tabm-focus"], 0.15),
}


def table_for(objective, remarks):
    """Every kind of column. Only the regression has weights, and only the multiclass has groups."""
    random, rows = np.random.RandomState(0), 160  # unlike a Generator, its stream never changes
    a, b, noise = random.normal(size=(3, rows))
    colour = random.choice(["red", "green", "blue"], rows)
    frame = {
        "a": a,
        "b": np.where(np.arange(rows) % 9, b, np.nan),
        "colour": pd.Categorical(colour),
        "shop": pd.Categorical(random.randint(30, size=rows).astype(str)),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(400, size=rows), "D"),
        "remark": [f"a {word} thing, number {n % remarks}" for n, word in enumerate(colour)],
    }
    signal = a - b * a / 2 + (colour == "red") + noise / 2
    target = {
        "binary": Targets((signal > 0.3).astype(int)),
        "multiclass": Targets(np.digitize(signal, [-0.3, 0.9]), groups=np.arange(rows) // 2),
        "regression": Targets(5 + signal / 3, weights=1.0 + np.arange(rows) % 3),
    }[objective.task]
    split = Split(np.arange(120), np.arange(120, rows))
    return LayerData(
        TrainingData(FeatureTable.of(pd.DataFrame(frame)), target), None, [split], objective
    )


def spec_of(case):
    name, tuned = case.partition(" ")[0], case.endswith("tuned")
    model = model_definition(name, {})
    params = model.params | ({"iterations": 40} if name == "catboost" else {})
    return ModelSpec.of(
        model.model_copy(update={"seed": 0, "tune": 3 if tuned else 0, "params": params})
    )


def record_of(case):
    """For a few rows of each task: what is scored, and what the stored model predicts."""
    spec, predictions = spec_of(case), []
    for task in ["regression"] if spec.model.log_target else OBJECTIVES:
        table = table_for(OBJECTIVES[task], 40 if "text" in case else 5)  # few are a category
        trained, _ = train_fit(table, FitJob(case, spec, 0))
        again = trained.fitted(table.data.features[np.arange(128, 132)])
        predictions += [*trained.validation[:4].ravel(), *again.ravel()]
    return {
        "code": cache_keys.code_versions(spec),
        "libraries": cache_keys.versions(spec),
        "predictions": [round(float(value), 5) for value in predictions],
    }


def complaint(case, now, then):
    """What to do if the predictions have changed under the same versions of our code."""
    noise = NOISE if now["libraries"] == then["libraries"] else BETWEEN_RELEASES.get(case, NOISE)
    difference = np.abs(np.subtract(now["predictions"], then["predictions"])).mean()
    if now["code"] != then["code"] or difference <= noise:
        return None
    return (
        f"{case} predicts differently, by {difference:.4f} on average. "
        f"Raise the version of {spec_of(case).model.use!r} on its catalogue entry, or "
        f"TRAINING_VERSION if the change is to code that learners share. Then run: {STORE}"
    )


@pytest.mark.parametrize("case", CASES)
def test_a_model_predicts_what_its_version_did(case):
    skip_unless_trainable(case.split()[0])
    now, then = record_of(case), json.loads(STORED.read_text()).get(case)
    assert then and now["code"] == then["code"], f"{case} has a new version. Run: {STORE}"
    assert not (said := complaint(case, now, then)), said


@pytest.mark.parametrize(
    ("case", "name", "value"),
    [
        ("lgbm", "learners.lightgbm.default_leaves", lambda _: 7),
        ("mlp", "learners.mlp.mlp_batch_size", lambda _: 30),
        ("gam", "learners.gam._PENALTIES", 3.3 ** np.arange(6, -7, -1)),
        ("lgbm-extra", "preprocess.features._SMOOTHING", 4.0),
    ],
)
def test_a_small_change_to_a_default_is_noticed(monkeypatch, case, name, value):
    before = record_of(case)
    monkeypatch.setattr(f"stacklab.models.{name}", value)
    assert "Raise the version" in complaint(case, record_of(case), before)


if __name__ == "__main__":
    stored = json.loads(STORED.read_text()) if STORED.exists() else {}
    with threadpool_limits(1):
        records = {case: record_of(case) for case in CASES if can_train(case.split()[0])}
    for case in stored.keys() & records.keys():
        if said := complaint(case, records[case], stored[case]):
            sys.exit(said)
    records = {case: (stored | records).get(case) for case in CASES}
    lines = (f"{json.dumps(case)}: {json.dumps(record)}" for case, record in records.items())
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
