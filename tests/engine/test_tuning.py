"""The search inside each fold."""

import numpy as np
import pytest

from stacklab import events
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.engine.tuning import tune
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.catalogue import CATALOGUE
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData
from stacklab.recipe import Model

GOAL = Objective("regression", 0, METRICS["rmse"])
SAMPLE = TrainingData(FeatureTable.of(np.arange(30.0)[:, None]), Targets(np.tile([6.9, 7.1], 15)))


def guesser(trials, space, seed=0):
    """A spec whose model predicts its one parameter, and the list of those that were trained."""
    tried = []

    class Guess:
        def __init__(self, value):
            self.value = value

        def fit(self, X, y):
            tried.append(self.value)
            if self.value < 0:
                raise ValueError(f"no guess can be {self.value}")

        def predict(self, X):
            return np.full(len(X), self.value)

    model = Model(use="mine:Guess", tune=trials, space={"value": space}, seed=seed)
    return ModelSpec(model, code={"mine:Guess": Guess}), tried


def search(spec):
    return tune(spec, GOAL, SAMPLE, lambda _: True)[1]


def test_the_search_finds_the_best_value_and_prunes_poor_ones():
    spec, tried = guesser(30, {"low": 0, "high": 12})
    assert search(spec) == {"value": 7}
    assert 30 < len(tried) < 30 * 3


def test_the_seed_decides_the_trials():
    runs = [guesser(4, {"low": 0.0, "high": 12.0}, seed) for seed in (1, 1, 2)]
    for spec, _ in runs:
        search(spec)
    assert runs[0][1] == runs[1][1] != runs[2][1]


def test_a_trial_that_fails_does_not_end_the_search():
    spec, tried = guesser(8, [-1, 5])
    assert search(spec) == {"value": 5} and -1 in tried


def test_when_every_trial_fails_the_first_real_error_is_shown(stacklab, make_folder, tmp_path):
    recipe = 'model.bad = { use = "tree", tune = 3, space = { max_depth = [-2] } }'
    (tmp_path / "bad.toml").write_text(recipe)
    outcome = stacklab(make_folder(), "--batch", "--config", "bad.toml")
    assert outcome.status == 1
    assert "'max_depth' parameter of DecisionTreeClassifier" in outcome.err


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.parametrize("problem", [ProblemType("binary", 2), ProblemType("regression")], ids=str)
def test_every_catalogue_model_has_a_space_of_parameters_that_it_takes(name, problem):
    if not CATALOGUE[name].installed():
        pytest.skip(f"{name} is not installed")
    spec = ModelSpec.of(Model(use=name))
    assert spec.space and set(spec.space) <= set(spec.learner().parameters(problem))


def test_a_run_shows_its_trials_and_keeps_what_each_fold_chose(run, make_folder):
    recipe = 'model.small = { use = "tree", params = { max_depth = 12 } }'
    ran = run(make_folder(), "--tune 4 --folds 2 --metric logloss", recipe)
    lines = (ran.artifacts.run.folder / "events.jsonl").read_bytes().splitlines()
    told = [events.parse(line) for line in lines]
    assert {e.fit for e in told if isinstance(e, events.FitProgressed) and e.unit == "trial"} == {
        0,
        1,
    }
    chosen = [set(event.chosen) for event in told if isinstance(event, events.FitEnded)]
    assert chosen == [{"min_samples_leaf"}] * 2  # what the recipe fixes is not searched
