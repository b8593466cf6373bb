"""Neither more threads nor another fit's preparation may change a prediction."""

from dataclasses import replace
from itertools import count

import lightgbm
import numpy as np
import pandas as pd
import pytest

from stacklab.core import mapped
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.engine.fit import FitJob, LayerData, try_fit
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models import fit_inputs, shared_work
from stacklab.models.catalogue import model_definition, with_params
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData
from tests.catalogue import skip_unless_trainable

SHORT = {"n_estimators": 6, "num_leaves": 15}


def layer(rows):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows))
    rare = {f"rare{i}": random.normal(size=rows) * (random.random(rows) < 0.1) for i in range(4)}
    shop = pd.Categorical(random.integers(0, 400, rows).astype(str))
    table = FeatureTable.of(pd.DataFrame({"a": a, "b": b, "shop": shop, **rare}))
    targets = Targets(a * b + shop.codes % 3 + rare["rare0"] + random.normal(size=rows))
    objective = Objective("regression", 0, METRICS["rmse"])
    return LayerData(
        TrainingData(table, targets), table[np.arange(50)], targets.splits(5, 0), objective
    )


LONG, SMALL = layer(65_000), layer(600)


@pytest.fixture(autouse=True)
def _any_disk_has_room(monkeypatch):
    monkeypatch.setattr(shared_work, "_has_room", lambda _: True)


def predictions(data, name, params, folder=None, threads=lambda: 1, fold=0, **settings):
    model = with_params(model_definition(name, {}), params).model_copy(update=settings)
    job = FitJob(name, ModelSpec.of(model), fold, shares_matrix=folder is not None)
    outcome = try_fit(data, job, lambda _: None, folder, threads)
    assert isinstance(outcome, tuple), outcome.traceback
    return np.r_[outcome[0].validation, outcome[0].test].tobytes()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lgbm", SHORT),
        ("lgbm-extra", SHORT | {"objective": "l1", "subsample": 0.4}),
        ("extra-trees", {"n_estimators": 3, "min_samples_leaf": 50}),
        ("catboost", {"iterations": 5}),
    ],
)
def test_threads_change_no_bit_even_when_more_arrive_during_the_fit(name, params):
    skip_unless_trainable(name.removesuffix("-extra"))
    asked = count()
    growing = predictions(LONG, name, params, threads=lambda: 2 + (next(asked) > 6))
    assert next(asked) > 1
    assert growing == predictions(LONG, name, params)


def test_models_with_the_same_features_prepare_each_fold_once(tmp_path, monkeypatch):
    cases = [("lgbm", SHORT), ("lgbm-deep", SHORT), ("lgbm", SHORT | {"max_bin": 15})]
    alone = [predictions(LONG, *case) for case in cases]
    calls, usual = [], fit_inputs.fit_preprocessor
    monkeypatch.setattr(fit_inputs, "fit_preprocessor", lambda *a: calls.append(1) or usual(*a))
    assert [predictions(LONG, *case, tmp_path) for case in cases] == alone
    assert len(calls) == 1
    assert len([path for path in tmp_path.iterdir() if not path.suffix]) == 1 + 2  # and the bins


@pytest.mark.parametrize(
    "change",
    [
        {"fold": 1},
        {"seed": 7},
        {"columns": ("a", "shop")},
        {"auto_features": ("counts",)},
        {"fill": {"a": ("shop",)}},
        {"max_rows": 200},
        {"stopping": "inner"},
    ],
    ids=str,
)
def test_a_fit_that_reads_anything_else_does_not_get_the_shared_matrix(tmp_path, change):
    predictions(SMALL, "lgbm-extra", SHORT, tmp_path)
    shared = predictions(SMALL, "lgbm-extra", SHORT, tmp_path, **change)
    assert shared == predictions(SMALL, "lgbm-extra", SHORT, **change)


def test_no_held_out_target_reaches_a_shared_file(tmp_path):
    def files_after(data, folder):
        folder.mkdir()
        predictions(data, "lgbm-extra", SHORT, folder)
        return {path.name: path.read_bytes() for path in folder.iterdir() if not path.suffix}

    def with_targets_reversed(rows):
        target = SMALL.data.targets.target.copy()
        target[rows] = target[rows[::-1]]
        return replace(SMALL, data=replace(SMALL.data, targets=Targets(target)))

    usual, split = files_after(SMALL, tmp_path / "usual"), SMALL.splits[0]
    assert len(usual) == 2  # the ranking and the matrices
    assert files_after(with_targets_reversed(split.validation), tmp_path / "held") == usual
    assert (
        not files_after(with_targets_reversed(split.train), tmp_path / "train").keys()
        & usual.keys()
    )


def test_a_fit_goes_on_where_nothing_can_be_written(tmp_path):
    assert predictions(SMALL, "gam", {}, tmp_path / "gone") == predictions(SMALL, "gam", {})


def test_a_large_table_reaches_the_workers_without_a_copy(tmp_path):
    block = mapped.empty(3, 400_000)
    block[:] = np.arange(3)[:, None]
    with (tmp_path / "table").open("w+b") as file:
        loaded = mapped.load(mapped.dump([block[2], np.ones(5)], file, by_reference=True))
    assert (loaded[0] == 2).all() and loaded[1].sum() == 5
    assert (tmp_path / "table").stat().st_size < 1000 or block.base is None  # as outside Linux


@pytest.mark.parametrize(("asked", "given"), [(32, 3), (-1, 1)])
def test_a_recipes_own_threads_are_those_that_the_scheduler_gave(monkeypatch, asked, given):
    seen, usual = [], lightgbm.Booster
    monkeypatch.setattr(lightgbm, "Booster", lambda *a, **k: seen.extend(a[:1]) or usual(*a, **k))
    predictions(SMALL, "lgbm", SHORT | {"n_jobs": asked}, threads=lambda: 3)
    assert [params["num_threads"] for params in seen] == [given]
