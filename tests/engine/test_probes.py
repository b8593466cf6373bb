"""A budget's search, on fits whose predictions and seconds the tests set."""

import numpy as np
import pandas as pd
import pytest

from stacklab import events
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Split, Targets
from stacklab.engine.fit import FitResult, LayerData
from stacklab.engine.members import ModelState
from stacklab.engine.model_search import Candidate, ModelSearch, Seconds
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData
from stacklab.tui.state.progress import RunProgress

ROWS = 20_000
seen, unseen, noise = np.random.default_rng(0).normal(size=(3, ROWS))
TARGET = seen + unseen + noise
SPLITS = [Split(np.flatnonzero(np.arange(ROWS) % 5 != f), np.arange(f, ROWS, 5)) for f in range(5)]
OBJECTIVE = Objective("regression", 0, METRICS["rmse"])
TABLE = TrainingData(FeatureTable.of(pd.DataFrame({"x": seen})), Targets(TARGET))
DATA = LayerData(TABLE, None, SPLITS, OBJECTIVE)
STATS = DatasetStats(ROWS, 10, 0, OBJECTIVE.problem, skewed=False)


def spend(useful, total=20.0, slots=2, failing=()):
    """Each fit takes a second. Only the `useful` family sees the second half of the signal."""
    search, states, spent = ModelSearch(STATS, 0, DATA), [], 0
    while found := search.next(states, Seconds(total, *[total - spent / 5] * 2), slots):
        if isinstance(state := found, Candidate):
            state = ModelState(found.name, 1, ModelSpec.of(found.model), 5, [""])
            states.append(state)
        state.held = [state.job(0, 1)] if found is not state and found.is_probe else []
        family = search.chosen[state.name].family
        if family in failing:
            state.status = "failed"
            continue
        predicted = seen + unseen * (family == useful)
        for index in range(len(state.fits), 1 if state.held else 5):
            state.fits[index] = FitResult(predicted[SPLITS[index].validation], None, 1.0)
            state.keys[index], spent = "", spent + 1
        if not state.held:
            state.status = "done"
            state.assemble(DATA, refit=False)
    return {state.name: len(state.fits) for state in states}


@pytest.mark.parametrize("useful", ["extra-trees-ratios", "local-kernel-focus", "lgbm-crosses"])
def test_the_time_goes_to_the_family_whose_probe_adds_to_the_stack(useful):
    fits = spend(useful)
    assert fits[useful] == 5 and fits[f"{useful}-2"] == 5
    assert sum(count for name, count in fits.items() if name.startswith(useful)) > 40
    assert 1 in fits.values()


def test_the_first_model_is_never_a_probe():
    assert next(iter(spend(None, total=1.0).values())) == 5


def test_with_cores_to_spare_nothing_is_probed():
    assert set(spend("lgbm-crosses", slots=5).values()) == {5}


def test_when_the_first_model_fails_another_is_trained_whole():
    assert 5 in spend(None, total=0.01, failing=["lgbm-extra"]).values()


def test_the_app_marks_a_probe_until_its_second_fold_starts():
    progress = RunProgress()
    progress.apply(events.ModelPlanned(name="m", layer=1, fits=5, probe=True))
    progress.apply(events.FitEnded(model="m", fit=0, status="done"))
    assert progress.members["m"].is_on_hold
    progress.apply(events.FitStarted(model="m", fit=1))
    assert not progress.members["m"].is_on_hold
