"""No row has a say in its own prediction, and neither has its group or a later time."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import TimeSeriesSplit

from stacklab import StackClassifier
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.engine import fit
from stacklab.engine.ensemble.evaluation import Evaluator
from stacklab.engine.folds import CVConfig, make_folds
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.models.catalogue import model_definition
from stacklab.models.preprocess import features
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Recipe
from stacklab.run.model_specs import make_combiner

# The last 12 rows are the --extra file's. They share groups and times with the others.
SCORED = 96
ROW = np.arange(SCORED + 12)
SITE = np.random.default_rng(0).permutation(ROW % 24)
DAY = np.random.default_rng(1).permutation(ROW // 2)

SCHEMES = {
    "shuffled": "--folds 3 --drop site,day,part",
    "repeats": "--folds 3 --repeats 2 --drop site,day,part",
    "group": "--folds 3 --group site --drop day,part",
    "group repeats": "--folds 3 --group site --repeats 2 --drop day,part",
    "time": "--folds 3 --time day --drop site,part",
    "time gap": "--folds 3 --time day --gap 2units --drop site,part",
    "fold column": "--fold-column part --drop site,day",
    "fold column group": "--fold-column part --group site --drop day",
}

SPIES = '''
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin

TRAINED = []  # the rows of each training; a row's target is its number
ASKED = []  # (the rows that a training saw, the rows that it was then asked about)

class Spy(RegressorMixin, BaseEstimator):
    """Predicts the number of its own training."""

    def __init__(self, knob=0):
        self.knob = knob

    def fit(self, X, y):
        self.number_ = len(TRAINED)
        TRAINED.append(y.astype(int))
        return self

    def predict(self, X):
        return np.full(len(X), self.number_)

class Watcher(TransformerMixin, BaseEstimator):
    def fit_transform(self, X, y):
        self.rows_ = y.astype(int)
        TRAINED.append(self.rows_)
        return X

    def transform(self, X):
        ASKED.append((self.rows_, X["row"].to_numpy(int)))
        return X
'''
RECIPE = """
[model.spy]
use = "mine:Spy"
features = "mine:Watcher"
tune = 2
space = { knob = [1, 2] }

[model.stopped]
use = "lgbm"
features = "mine:Watcher"
stopping = "inner"
params = { n_estimators = 3 }

[model.top]
use = "mine:Spy"
"""


def assert_apart(trained, predicted, scheme):
    assert len(trained) and len(predicted)
    assert not set(trained) & set(predicted)
    if "group" in scheme:
        assert not set(SITE[trained]) & set(SITE[predicted])
    if "time" in scheme:
        assert DAY[trained].max() < DAY[predicted].min() - 2 * ("gap" in scheme)


@pytest.fixture
def spied(run, write_folder, monkeypatch):
    """Run the spies. Gives the run, and each fit's held rows with its trainings' rows."""
    table = pd.DataFrame({"row": ROW, "site": SITE, "day": DAY, "part": SITE % 3, "y": ROW})
    folder, fits, attempt = write_folder(table[:SCORED]), [], fit.try_fit
    table[SCORED:].to_csv("more.csv", index=False)
    # A run without a test file ends by predicting a few training rows, which nothing scores.
    monkeypatch.setattr("stacklab.run.saving.save_check_rows", lambda *_: None)

    def watched(table, job, *more):
        trained = sys.modules["mine"].TRAINED
        before = len(trained)
        outcome = attempt(table, job, *more)
        if job.index < len(table.splits):
            fits.append((job.label, table.splits[job.index].validation, trained[before:]))
        return outcome

    monkeypatch.setattr(fit, "try_fit", watched)
    usual = "--target y --task regression --extra more.csv --models spy,stopped --combiner top"
    return lambda flags: (run(folder, f"{usual} {flags}", RECIPE, SPIES), fits)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("mode", ["--mode holdout", "--mode cv", "--layer spy --passthrough"])
def test_no_training_sees_the_rows_that_it_is_judged_on(spied, mode, scheme):
    ran, fits = spied(f"{mode} {SCHEMES[scheme]}")
    spies = sys.modules["mine"]
    assert ("spy@2" in {label for label, _, _ in fits}) == ("--layer" in mode)
    for _, validation, trainings in fits:
        assert len(trainings) > 1 and validation.max() < SCORED  # the search or the stopping, too
        for trained in trainings:
            assert_apart(trained, validation, scheme)
    assert len(spies.ASKED) > len(fits)
    for trained, asked in spies.ASKED:
        if len(trained) < len(ROW):  # a refit is not scored, and is checked on its own rows
            assert_apart(trained, asked, scheme)
    combined = ran.oof("stack")
    for number in np.unique(combined[ran.artifacts.scored]):
        assert_apart(spies.TRAINED[int(number)], np.flatnonzero(combined == number), scheme)


def test_the_spy_catches_the_naive_mode(spied):
    _, fits = spied("--mode naive --drop site,day,part")
    assert all(set(validation) <= set(trainings[-1]) for _, validation, trainings in fits)


def test_extra_rows_train_in_every_fold_of_the_first_layer_and_in_no_later_one(spied):
    _, fits = spied(f"--layer spy --refit {SCHEMES['shuffled']}")
    for label, _, trainings in fits:
        assert (trainings[-1] >= SCORED).sum() == (0 if "@" in label else 12)
    *_, later_refit, _, _, _, combiner = sys.modules["mine"].TRAINED
    assert list(later_refit) == list(combiner) == list(range(SCORED))


class Margin(ClassifierMixin, BaseEstimator):
    """It has no probabilities, so it is calibrated. Its one feature is the row's number."""

    asked = ()

    def fit(self, X, y):
        self.rows_, self.classes_ = X[:, 0], np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0] % 2

    def decision_function(self, X):
        self.asked.append((self.rows_, X[:, 0]))
        return np.sin(X[:, 0])


@pytest.mark.parametrize("scheme", ["shuffled", "group", "time"])
def test_calibration_reads_only_rows_that_the_model_has_not_seen(scheme, monkeypatch):
    monkeypatch.setattr(Margin, "asked", [])
    rows = np.argsort(DAY)[::2] if scheme == "time" else ROW
    stack = StackClassifier([("spy", Margin())], cv=TimeSeriesSplit(3) if scheme == "time" else 3)
    groups = SITE if scheme == "group" else None
    stack.fit(rows[:, None], np.arange(len(rows)) % 2, groups=groups)
    assert len(Margin.asked) > 3
    for trained, asked in Margin.asked:
        assert_apart(trained, asked, scheme)


def rows_under(scheme, target):
    return Targets(
        target, None, SITE if scheme == "group" else None, DAY if scheme == "time" else None
    )


def kin_of(row, scheme):
    """The rows whose targets may have no say in this row's prediction."""
    return {"shuffled": row == ROW, "group": SITE[row] == SITE, "time": DAY[row] <= DAY}[scheme]


@pytest.mark.parametrize("scheme", ["shuffled", "group", "time"])
def test_a_training_rows_target_mean_comes_from_other_rows(scheme):
    def encoded(target):
        columns = FeatureTable.of(pd.DataFrame({"shop": pd.Categorical(ROW % 3)}))
        shop = features.Category.fitted(features.CategoryColumn("shop"), columns)
        rows = rows_under(scheme, target)
        [means] = features.target_means([shop], columns, rows, ProblemType("regression"), 0)
        return means(columns)

    target = np.random.default_rng(0).normal(size=len(ROW))
    row = np.flatnonzero(DAY == 30)[0]
    changed = target + 5 * kin_of(row, scheme)
    # The overall mean, toward which all is smoothed, is put back by a row of another shop.
    changed[(row + 1) % len(ROW)] -= (changed - target).sum()
    assert encoded(changed)[row] == pytest.approx(encoded(target)[row], abs=1e-6)
    assert not np.allclose(encoded(changed), encoded(target))


@pytest.mark.parametrize("scheme", ["shuffled", "group", "time"])
@pytest.mark.parametrize("name", ["lgbm", "lgbm-extra", "mlp", "gam"])
def test_flipping_a_rows_target_leaves_its_own_prediction_unchanged(name, scheme):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, len(ROW)))
    columns = FeatureTable.of(pd.DataFrame({"a": a, "b": b, "shop": pd.Categorical(ROW % 7)}))
    target = (a + random.normal(size=len(ROW)) > 0).astype(int)
    validation = np.flatnonzero(DAY >= 46 if scheme == "time" else SITE < 4)
    others = np.setdiff1d(ROW, validation)

    def predicted(target):
        sample = TrainingData(columns, rows_under(scheme, target))
        spec = ModelSpec.of(model_definition(name, {}))
        return train(spec, ProblemType("binary", 2), sample[others], sample[validation]).validation

    usual, moved = predicted(target), False
    for place in range(0, len(validation), 4):
        flipped = predicted(target ^ kin_of(validation[place], scheme))
        assert flipped[place] == usual[place]
        moved |= (flipped != usual).any()
    assert moved == (scheme != "time")  # those targets do stop the other rows' training


@pytest.mark.parametrize("metric", ["f1", "qwk"])
@pytest.mark.parametrize("combiner", ["auto", "greedy", "linear"])
def test_a_folds_targets_have_no_say_in_its_combiner_or_threshold(metric, combiner):

    random, objective = np.random.default_rng(0), Objective("binary", 2, METRICS[metric])
    members = random.random((2, len(ROW)))
    rows = Targets(objective.learned(random.random(len(ROW)) < members[0]))
    evaluator = Evaluator(
        objective, rows, make_folds(CVConfig(folds=3), rows, len(rows)).scoring_splits
    )
    own = np.isin(ROW, evaluator.splits[0].validation)
    flipped = replace(evaluator, targets=Targets(np.where(own, 1 - rows.target, rows.target)))
    blend = make_combiner(Recipe(combiner=combiner), objective)
    before, after = (
        j.cross_fit(blend, MetaFeatures(list(members))).answers for j in (evaluator, flipped)
    )
    assert (before == after)[own].all() and (before != after)[~own].any()
    before, after = (j.answers(members[0]) for j in (evaluator, flipped))
    assert (before == after)[own].all()
