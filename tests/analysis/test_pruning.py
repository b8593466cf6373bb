"""A smaller stack: which members it keeps, and whether its score can be trusted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from stacklab import load
from stacklab.analysis.pruning import smaller_predictor
from stacklab.core.targets import Targets
from stacklab.engine.ensemble.combiners import auto, mean
from stacklab.engine.ensemble.evaluation import Evaluator
from stacklab.engine.ensemble.subset import SubsetCombiner
from stacklab.engine.meta_features import MetaFeatures
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import Lab
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

MODELS = "linear,tree,knn"
RMSE = Objective("regression", 0, METRICS["rmse"])


def pruned(max_models):
    artifacts, notes = RunArtifacts(Lab(Path(".stacklab")).find("last")), []
    return *smaller_predictor(artifacts, max_models, notes), artifacts, notes


def predicted(predictor):
    rows = predictor.pipeline.read_frame(pd.read_csv("data/test.csv"), [])
    return predictor.pipeline.predict(rows)


def test_on_noise_the_best_of_many_members_scores_as_chance_does():
    objective, scores, flattered = Objective("binary", 2, METRICS["auc"]), [], []
    for seed in range(8):
        random = np.random.default_rng(seed)
        targets = Targets(random.integers(2, size=300))
        inputs = MetaFeatures(list(random.uniform(0.3, 0.7, (40, 300))))
        evaluator = Evaluator(objective, targets, targets.splits(5, seed))
        fit = evaluator.cross_fit(SubsetCombiner(mean, 3, [1] * 40, False), inputs)
        scores.append(roc_auc_score(targets.target, fit.answers))
        flattered.append(roc_auc_score(targets.target, fit.in_sample_answers))
    assert np.mean(scores) < 0.53  # its standard error is about 0.015
    assert np.mean(flattered) > 0.58  # what picking them once, on all rows, would report


def test_the_members_that_complete_each_other_are_picked_over_the_best_two():
    target, error, other = np.random.default_rng(0).normal(size=(3, 500))
    members = [target + error, target + 1.01 * error, target - 1.2 * error, target + 2 * other]
    subset = SubsetCombiner(auto, 2, [1] * 4, False)(MetaFeatures(members), Targets(target), RMSE)
    assert subset.kept == [0, 2]


@pytest.mark.parametrize(("limit", "kept", "combined"), [(2, [0, 1], [0, 1]), (3, [0, 1, 2], [2])])
def test_a_later_member_counts_with_the_layer_that_it_reads(limit, kept, combined):
    target, *errors = np.random.default_rng(0).normal(size=(3, 200))
    inputs = MetaFeatures([*(target + errors), target])
    subset = SubsetCombiner(mean, limit, [1, 1, 2], False)(inputs, Targets(target), RMSE)
    assert (subset.kept, subset.combined) == (kept, combined)


def test_one_model_predicts_as_that_model_and_has_its_score_and_threshold(batch):
    full = batch("--combiner mean --metric f1", MODELS)
    predictor, report, artifacts, _ = pruned(1)
    [name] = report.members
    [alone] = [model for model in full["models"] if model["name"] == name]
    np.testing.assert_allclose(predicted(predictor), artifacts.test(name), atol=1e-6)
    assert predictor.result.combined == [name]
    assert predictor.result.stack.threshold == alone["threshold"]
    assert report.score == predictor.result.stack.score != full["stack"]["score"]
    assert report.gain == pytest.approx(report.score - full["stack"]["score"])
    assert (report.full_members, report.timed_rows) == (3, 30)
    assert "Kept 1 of 3 models" in report.lines()[0]

    whole, report, _, _ = pruned(3)
    assert report.is_full and whole.result.stack == artifacts.result.stack
    with pytest.raises(InputError, match="at least 1"):
        pruned(0)


def test_export_writes_the_smaller_stack_and_says_what_it_costs_and_saves(batch, stacklab):
    full = batch("--combiner mean", "linear,tree")
    done = stacklab("export", "--predictor", "one.stacklab", "--max-models", 1)
    kept, score, _, time, _ = done.out.splitlines()
    assert kept == "Kept 1 of 2 models: linear."
    assert f"{full['stack']['score']:#.6g} for the full stack" in score
    assert time.startswith("Predicting 30 rows takes")
    stacklab("export", "--model", "linear", "--out", "linear.csv", "--answers", "probabilities")
    found = load("one.stacklab").predict_proba("data/test.csv")[:, 1]
    np.testing.assert_allclose(found, pd.read_csv("linear.csv")["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("multiclass", "--metric qwk --layer linear"),
        ("regression", "--metric rmsle --combiner linear --passthrough"),
        ("binary", "--time a --combiner rank --layer linear"),
        ("multiclass", "--mode holdout --metric map@2 --combiner vote"),
    ],
)
def test_any_kind_of_run_can_be_cut_down(batch, make_folder, task, flags):
    make_folder(task)
    batch(f"--task {task} {flags}", MODELS)
    predictor, report, _, _ = pruned(2)
    assert 1 <= len(report.members) <= 2
    assert set(report.members) <= set(MODELS.split(","))
    assert np.isfinite(predicted(predictor)).all()
    assert report.score == predictor.result.stack.score is not None


def test_a_run_with_outside_predictions_keeps_the_models_that_it_has(batch, stacklab):
    batch(models="linear")
    stacklab("export", "--model", "linear", "--oof", "theirs")
    batch("--oof theirs", "knn")
    predictor, report, artifacts, notes = pruned(5)
    assert report.members == ["knn"] and report.seconds is None
    assert any("no model for linear" in note for note in notes)
    np.testing.assert_allclose(predicted(predictor), artifacts.test("knn"), atol=1e-6)
