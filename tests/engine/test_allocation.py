"""The scheduler on made-up machines, with fits that take made-up times."""

from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from stacklab import events
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.engine.allocation import Demand, Machine
from stacklab.engine.context import TrainingContext
from stacklab.engine.demand import demand_of
from stacklab.engine.estimate import estimate
from stacklab.engine.fit import FitError, FitJob, FitResult, LayerData
from stacklab.engine.members import LayerState
from stacklab.engine.scheduler import Scheduler
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData
from stacklab.recipe import Model

TARGETS = Targets(np.arange(60.0))
OBJECTIVE = Objective("regression", 0, METRICS["rmse"])
TABLE = TrainingData(FeatureTable.of(pd.DataFrame({"x": TARGETS.target})), TARGETS)
LONG = DatasetStats(750_000, 30, 0, OBJECTIVE.problem, skewed=False)
THREADED = Demand(10, most_threads=64, can_grow=True)


@dataclass
class Running:
    job: FitJob
    machine: str
    left: float


class Simulated:
    """Each call of `progress` lets one fit end. `moments` has the fits that ran together."""

    def __init__(self, machines, demands, outcome):
        self.machines, self.demands, self.outcome = machines, demands, outcome
        self.running, self.moments, self.started = {}, [], []

    def submit(self, layer_data, job, machine):
        self.data, future = layer_data, Future()
        self.running[future] = Running(job, machine, self.demands[job.label].seconds + job.index)
        self.started.append(job)
        return future

    def set_threads(self, future, threads):
        assert threads > self.running[future].job.threads
        self.running[future].job = replace(self.running[future].job, threads=threads)

    def cancel(self, future):
        self.running.pop(future, None)

    def progress(self):
        self.is_due = not getattr(self, "is_due", False)  # it is asked twice for each wait
        if self.is_due and self.running:
            self.moments.append(list(map(replace, self.running.values())))
            first = min(
                self.running, key=lambda f: self.running[f].left / self.running[f].job.threads
            )
            ended, beside = self.running.pop(first), len(self.running)
            for fit in self.running.values():
                fit.left -= ended.left / ended.job.threads * fit.job.threads
            rows = self.data.splits[ended.job.index].validation
            sound = FitResult(TARGETS.target[rows], None, 1.0), b""
            first.set_result(self.outcome(ended.job, beside) or sound)
        return []


@pytest.fixture
def schedule(monkeypatch):
    def run(machines, folds=3, outcome=lambda *_: None, **demands):
        specs = {name: ModelSpec(Model(use="linear", features=name)) for name in demands}
        monkeypatch.setattr(
            "stacklab.engine.scheduler.demand_of", lambda spec, _: demands[spec.model.features]
        )
        machines = machines if isinstance(machines, dict) else {"": machines}
        executor, notes = Simulated(machines, demands, outcome), []
        layer = LayerState(1, LayerData(TABLE, None, TARGETS.splits(folds, 0), OBJECTIVE), False)
        Scheduler(TrainingContext(executor, note=notes.append), layer).train(specs)
        executor.notes, executor.states = notes, {state.name: state for state in layer.models}
        return executor

    return run


def threads(moment, machine=""):
    return sum(fit.job.threads for fit in moment if fit.machine == machine)


@pytest.mark.parametrize("cores", [1, 2, 5, 32])
def test_every_core_is_used_to_the_end_and_never_one_more(schedule, cores):
    run = schedule(Machine(cores), a=THREADED, b=replace(THREADED, seconds=30))
    assert [threads(moment) for moment in run.moments] == [cores] * 6


def test_long_fits_start_first_and_get_more_threads(schedule):
    demands = {"short": THREADED, "long": replace(THREADED, seconds=30)}
    assert [job.label for job in schedule(Machine(1), **demands).started[:3]] == ["long"] * 3
    started = schedule(Machine(24), **demands).started
    assert {(job.label, job.threads) for job in started} == {("long", 6), ("short", 2)}


def test_a_fit_gets_no_more_threads_than_it_can_use(schedule):
    run = schedule(Machine(32), one=Demand(50), fixed=Demand(10, most_threads=4))
    seen = {(fit.job.label, fit.job.threads) for moment in run.moments for fit in moment}
    assert seen == {("one", 1), ("fixed", 4)}


def test_threads_that_a_recipe_fixes_count_against_the_cores(schedule):
    run = schedule(Machine(8), own=Demand(10, least_threads=3), huge=Demand(5, least_threads=99))
    assert max(map(threads, run.moments)) == 8
    assert max(map(len, run.moments)) == 2


def test_where_memory_holds_two_fits_they_share_all_the_cores(schedule):
    run = schedule(Machine(16, memory=25), folds=5, a=replace(THREADED, memory=10))
    assert max(map(len, run.moments)) == 2
    assert {threads(moment) for moment in run.moments} == {16}


def test_a_fit_that_seems_too_large_is_tried_alone(schedule):
    run = schedule(Machine(4, memory=5), huge=Demand(9, memory=10), small=Demand(2, memory=1))
    assert [state.status for state in run.states.values()] == ["done", "done"]
    assert all(len(m) == 1 for m in run.moments if any(f.job.label == "huge" for f in m))


def test_threads_stay_within_each_machine_of_a_cluster(schedule):
    run = schedule({"x": Machine(8), "y": Machine(3)}, folds=5, a=THREADED)
    assert (threads(run.moments[0], "x"), threads(run.moments[0], "y")) == (8, 3)
    assert all(threads(m, "x") <= 8 and threads(m, "y") <= 3 for m in run.moments)


def test_each_gpu_has_one_fit_at_a_time_while_the_other_cores_go_on(schedule):
    run = schedule(Machine(4, gpus=2), folds=5, gpu=Demand(10, gpu=True), cpu=Demand(40))
    devices = [sorted(f.job.gpu for f in m if f.job.label == "gpu") for m in run.moments]
    assert devices[0] == [0, 1] and len(run.moments[0]) == 4
    assert all(len(set(each)) == len(each) for each in devices)
    assert {job.gpu for job in run.started if job.label == "cpu"} == {None}


def test_a_fit_killed_for_memory_is_tried_with_fewer_beside_it(schedule):
    def killed_in_a_crowd(job, beside):
        return FitError("killed", lacks_memory=True) if job.label == "big" and beside > 1 else None

    run = schedule(Machine(8), 5, killed_in_a_crowd, big=Demand(10), small=Demand(20))
    assert [state.status for state in run.states.values()] == ["done", "done"]
    assert "big may have run out of memory" in run.notes[0]


def test_a_fit_that_is_killed_alone_fails_and_holds_up_no_other(schedule):
    def killed(job, beside):
        return FitError("killed", lacks_memory=True) if job.label == "big" else None

    run = schedule(Machine(4), 5, killed, big=Demand(10), small=Demand(2))
    assert (run.states["big"].reason, run.states["small"].status) == ("killed", "done")
    assert ["small"] * 4 in [[fit.job.label for fit in moment] for moment in run.moments]


def test_a_fit_that_a_cluster_keeps_losing_fails(schedule):
    run = schedule(Machine(1), 3, lambda *_: FitError("gone", is_lost=True), a=Demand())
    assert run.states["a"].reason == "The cluster lost it 3 times: gone"
    assert len(run.started) == 3


@pytest.mark.parametrize(
    ("use", "params", "is_threaded"),
    [
        ("lgbm", {}, True),
        ("lgbm", {"extra_trees": True, "deterministic": True}, True),
        ("lgbm", {"boosting_type": "goss"}, False),
        ("lgbm", {"linear_tree": True}, False),
        ("lgbm", {"force_row_wise": True}, False),
        ("lgbm", {"n_jobs": 2}, False),
        ("lgbm", {"n_jobs": -1}, True),
        ("forest", {}, True),
        ("catboost", {}, True),
        ("xgboost", {}, False),
        ("mlp", {}, False),
    ],
)
def test_only_a_library_whose_results_stay_the_same_gets_threads(use, params, is_threaded):
    spec = ModelSpec(Model(use=use, params=params))
    assert (demand_of(spec, LONG).most_threads > 1) == is_threaded
    assert demand_of(spec, replace(LONG, rows=1000)).most_threads == 1


def test_an_estimate_allows_for_the_cores_the_longest_fit_and_the_memory():
    fits = [Demand(100, memory=1e9)] * 8
    assert estimate(fits, {"": Machine(2)}).seconds == 400
    assert estimate(fits, {"": Machine(64)}).seconds == 100
    crowded = estimate(fits, {"": Machine(8, memory=2.5e9)})
    assert (crowded.seconds, crowded.most_fits) == (400, 2)


def test_an_estimate_reads_as_a_sentence():
    found = events.Estimated(seconds=400, memory=2.34e9, cores=8, most_fits=2)
    assert found.sentence() == (
        "Training on 8 cores should take 3 min to 20 min and about 2.3 GB. "
        "Memory allows 2 of the fits at once."
    )
    assert found.within(300, uses_all=False).brief() == "up to 5 min and about 2.3 GB"
    assert found.within(900, uses_all=False) == found


def test_a_boosters_guess_follows_its_rounds():
    def seconds(**params):
        return demand_of(ModelSpec(Model(use="lgbm", params=params)), LONG).seconds

    assert seconds(n_estimators=10) < seconds(eta=0.3) < seconds() == seconds(n_estimators=9999)
