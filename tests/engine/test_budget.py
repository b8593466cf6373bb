"""Budgets, on a clock that moves only when it is read."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stacklab.core.targets import ProblemType
from stacklab.models.catalogue import entry_of, variant
from stacklab.models.entry import CatalogueEntry
from stacklab.models.portfolio import default_models, ranked
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from tests.catalogue import skip_unless_trainable

PROBLEMS = [ProblemType("binary", 2), ProblemType("multiclass", 3), ProblemType("regression")]
LATE = """
from sklearn.dummy import DummyClassifier
from stacklab.engine import budget

class Late(DummyClassifier):
    def fit(self, X, y):
        while budget.time.monotonic() < 8.5:
            pass
        return super().fit(X, y)
"""


@pytest.fixture
def clock(monkeypatch):
    """Every round of training reads it, so each takes `step` seconds or a few times that."""
    clock = SimpleNamespace(now=0.0, step=0.005)

    def monotonic():
        clock.now += clock.step
        return clock.now

    for module in ("engine.budget", "engine.fit", "engine.scheduler", "run.report"):
        monkeypatch.setattr(f"stacklab.{module}.time", SimpleNamespace(monotonic=monotonic))
    monkeypatch.setattr("stacklab.cli.commands.BEGAN", 0.0)
    return clock


def test_a_budget_is_spent_on_variants_and_its_recipe_repeats_it_without_a_clock(
    clock, stacklab, make_folder
):
    folder = make_folder("regression")
    result = stacklab(folder, "--batch", "--json", "--folds", 2, "--budget", 20).json
    assert result["seconds"] == pytest.approx(20, rel=0.1)
    assert any(model["name"].endswith("-2") for model in result["models"])
    submission = Path("submission.csv").read_bytes()

    assert stacklab("predict", "last", folder / "test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == submission

    assert stacklab("export", "--recipe", "again.toml").status == 0
    assert "also-refit = true" in Path("again.toml").read_text()
    clock.step = 1000
    again = stacklab("--config", "again.toml", "--batch", "--json", "--lab", "other").json
    assert again["fits"]["reused"] == 0
    assert Path("submission.csv").read_bytes() == submission


def test_a_fit_that_cannot_finish_is_cut_short_and_says_so(clock, run, stacklab, make_folder):
    slow = 'model.slow = { use = "lgbm", stopping = "off", params.n_estimators = 1000000 }'
    ran = run(make_folder(), "--budget 3 --folds 3", slow)
    assert "The budget cut short slow." in ran.notes
    assert ran.result["seconds"] < 3.3
    submission = Path("submission.csv").read_bytes()
    stacklab("export", "--recipe", "again.toml")
    assert stacklab("--config", "again.toml", "--batch", "--lab", "other").status == 0
    assert Path("submission.csv").read_bytes() == submission


def test_a_budget_that_is_over_at_the_start_still_gives_one_model(clock, stacklab, make_folder):
    clock.now = 100
    result = stacklab(make_folder(), "--batch", "--json", "--budget", 1).json
    assert [model["status"] for model in result["models"]] == ["done"]


def test_also_refit_predicts_halfway_between_the_fold_mean_and_the_refit(run, make_folder):
    folder, recipe = make_folder("regression"), 'model.m = {{ use = "tree", also-refit = {} }}'
    folds = run(folder, "", recipe.format("false"))
    refit = run(folder, "--refit", recipe.format("true"))
    both = run(folder, "", recipe.format("true"))
    assert not np.allclose(folds.submission, refit.submission)
    assert np.allclose(both.submission, (folds.submission + refit.submission) / 2)
    assert both.models["m"]["score"] == folds.models["m"]["score"]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.task)
def test_every_variant_is_a_valid_model_and_differs_from_the_others(problem):
    shape = DatasetStats(2000, 10, 3, problem, skewed=problem.task == "regression")
    for family in ranked(shape):
        models = [variant(family, number, shape, seed=1) for number in range(1, 12)]
        assert len({model.model_dump_json() for model in models}) == len(models)
        for spec in map(ModelSpec.of, models):
            spec.check(family, problem)
            spec.check_parameters(family, problem)


def test_with_many_classes_no_default_model_grows_a_tree_for_each():
    shape = DatasetStats(2000, 10, 3, ProblemType("multiclass", 100), skewed=False)
    assert not any(name.startswith("lgbm") for name in default_models(shape))


def test_a_name_in_two_layers_keeps_both_meanings_in_the_recipe(clock, stacklab, make_folder):
    flags = ["--folds", 2, "--budget", 4, "--layer", "lgbm-extra"]
    result = stacklab(make_folder("regression"), "--batch", "--json", *flags).json
    assert result["models"][-1]["layer"] == 2 and result["models"][-1]["status"] == "done"
    submission = Path("submission.csv").read_bytes()
    stacklab("export", "--recipe", "again.toml")
    assert stacklab("--config", "again.toml", "--batch", "--json").json["fits"]["trained"] == 0
    assert Path("submission.csv").read_bytes() == submission


def test_a_later_layer_gets_its_time_though_the_first_ran_late(clock, stacklab, make_folder):
    Path("mine.py").write_text(LATE)
    flags = ["--budget", 10, "--folds", 2, "--models", "linear,mine:Late", "--layer", "linear"]
    models = stacklab(make_folder(), "--batch", "--json", *flags).json["models"]
    assert (models[-1]["layer"], models[-1]["status"]) == (2, "done")


def test_a_model_whose_extra_refit_fails_predicts_by_its_folds(run, make_folder):
    code = """from sklearn.linear_model import Ridge
class Small(Ridge):
    def fit(self, X, y):
        assert len(y) < 120
        return super().fit(X, y)
"""
    folder, recipe = make_folder("regression"), 'model.m = {{ use = "mine:Small", {} }}'
    spared = run(folder, "", recipe.format("also-refit = true"), code)
    assert "m predicts without its refit" in spared.notes
    plain = run(folder, "", recipe.format("also-refit = false"))
    assert plain.result["fits"]["trained"] == 0
    assert plain.submission.equals(spared.submission)


def test_probes_that_are_not_continued_stay_out_of_the_stack_and_the_recipe(
    clock, stacklab, make_folder, monkeypatch
):
    monkeypatch.setattr("stacklab.engine.model_search._PROBED_SHARE", 0)
    monkeypatch.setattr("stacklab.engine.model_search._PROBE_ROWS", 0)
    result = stacklab(make_folder("regression"), "--batch", "--json", "--budget", 8).json
    probes = [m["name"] for m in result["models"] if "first fold" in (m["reason"] or "")]
    assert probes and set(probes).isdisjoint(result["combined"])
    assert sum("first fold" in note for note in result["notes"]) == 1
    submission = Path("submission.csv").read_bytes()
    stacklab("export", "--recipe", "again.toml")
    assert stacklab("--config", "again.toml", "--batch", "--json").json["fits"]["trained"] == 0
    assert Path("submission.csv").read_bytes() == submission


def test_catboost_is_cut_short_and_its_recipe_repeats_that(clock, run, stacklab, make_folder):
    skip_unless_trainable("catboost")
    slow = 'model.slow = { use = "catboost", params.n_estimators = 1000000 }'
    assert "The budget cut short slow." in run(make_folder(), "--budget 3 --folds 2", slow).notes
    submission = Path("submission.csv").read_bytes()
    stacklab("export", "--recipe", "again.toml")
    assert stacklab("--config", "again.toml", "--batch", "--lab", "other").status == 0
    assert Path("submission.csv").read_bytes() == submission


@pytest.mark.parametrize("installed", [False, True])
def test_an_extra_joins_a_budget_if_it_is_installed_and_is_named_if_not(
    clock, stacklab, make_folder, monkeypatch, installed
):
    monkeypatch.setattr(CatalogueEntry, "installed", lambda entry: installed or not entry.extra)
    shape = DatasetStats(20_000, 10, 3, PROBLEMS[0], skewed=False)
    extras = {entry_of(name).extra for name in ranked(shape)} - {None}
    assert extras == ({"catboost", "xgboost", "torch"} if installed else set())
    assert not any(entry_of(name).extra for name in default_models(shape))
    clock.now = 100
    notes = stacklab(make_folder(), "--batch", "--json", "--budget", 1).json["notes"]
    assert any("pip install 'stacklab[" in note for note in notes) != installed
