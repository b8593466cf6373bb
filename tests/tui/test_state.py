"""What the app works out by itself, with no screen."""

import os
import shlex
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args, get_type_hints

import pytest

from stacklab import events
from stacklab.analysis.results import Plan, StoredMember
from stacklab.errors import InputError, StacklabError
from stacklab.recipe import Model, Recipe
from stacklab.tui import format as fmt
from stacklab.tui.state import jobs, settings, sharing
from stacklab.tui.state.backend import Backend
from stacklab.tui.state.progress import RunProgress
from stacklab.tui.state.recipe_editor import RecipeEditor

PLAN = Plan([["lgbm", "linear"]], {}, ["cnn"], [StoredMember("a1", "old")], train=10, reuse=0)


def test_the_batch_command_reaches_the_shell_word_for_word():
    hard = Recipe(data=Path("-my data"), target="it's $(x)", drop=("-a", "b c"), refit=True)
    assert shlex.split(sharing.command(hard, Path("r.toml"))) == [
        *("stacklab", "./-my data", "--target", "it's $(x)", "--drop=-a,b c", "--refit", "--batch")
    ]


def test_a_column_that_flags_cannot_name_asks_for_a_recipe_file():
    hard = Recipe(data=Path("d"), drop=("a,b",))
    assert sharing.command(hard, Path("my r.toml")) == "stacklab --config 'my r.toml' --batch"


def test_picking_starts_from_the_default_models():
    assert RecipeEditor(Recipe(), PLAN).toggle("knn", 1).models == ("lgbm", "linear", "knn")


def test_a_stored_member_joins_layer_1_beside_the_outside_ones():
    picked = RecipeEditor(Recipe(), PLAN).toggle_stored("a1")
    assert picked.from_lab == ("a1",)
    assert RecipeEditor(picked, PLAN).external_count == 2


def test_the_last_model_of_layer_1_stays():
    with pytest.raises(InputError, match="needs a model"):
        RecipeEditor(Recipe(models=("knn",)), None).toggle("knn", 1)


def test_a_variant_of_a_preset_is_merged_with_it_as_a_run_merges_it():
    mine = Model(use="lgbm-extra", params={"min_data_in_leaf": 9})
    params = RecipeEditor(Recipe(model={"mine": mine}), PLAN).resolved("mine").params
    assert params["extra_trees"] and params["min_data_in_leaf"] == 9
    assert "min_child_samples" not in params  # the preset's name for the same parameter


def test_a_variant_of_an_unknown_model_can_still_be_opened():
    editor = RecipeEditor(Recipe(model={"mine": Model(use="tre")}), None)
    assert (editor.resolved("mine").use, editor.space("mine")) == ("tre", {})


def test_a_column_has_one_role():
    moved = settings.with_role(Recipe(group="shop", drop=("shop", "x")), "shop", "weight")
    assert (moved.group, moved.weight, moved.drop) == (None, "shop", ("x",))


def test_the_time_left_is_shared_among_the_workers():
    progress = RunProgress(loaded=events.Loaded.model_construct(workers=2))
    progress.apply(events.ModelPlanned(name="m", layer=1, fits=5))
    progress.apply(events.FitEnded(model="m", fit=0, status="done", seconds=10))
    progress.apply(events.FitStarted(model="m", fit=1, at=100))
    assert progress.seconds_left(now=104) == (6 + 3 * 10) / 2


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.83456, "0.834560"), (28123.456, "28123.5"), (3e-9, "3.00000e-09"), (float("nan"), "")],
)
def test_a_score_of_any_size_has_six_digits(value: float, shown: str):
    assert fmt.score(value) == shown


async def test_the_child_keeps_its_prints_to_itself_and_starts_again_after_dying(capfd):
    backend = Backend()
    try:
        await backend.call(print, "noise")
        with pytest.raises(StacklabError, match="died"):
            await backend.call(os._exit, 1)
        assert await backend.call(os.getppid) == os.getpid()
    finally:
        backend.close()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("name", "declared"), get_type_hints(jobs).items())
def test_a_job_is_declared_as_its_function_is_written(name, declared):
    [reference] = getattr(jobs, name).args
    function, (arguments, returned) = signature(resolve_name(reference)), get_args(declared)
    function.bind(*arguments)
    assert function.return_annotation == returned
