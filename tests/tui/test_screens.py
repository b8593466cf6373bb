"""Choosing data, setting its columns and writing a recipe, before anything is trained."""

from contextlib import chdir
from pathlib import Path

import pytest
from rich.cells import cell_len

from stacklab import recipe
from stacklab.recipe import Model, Recipe
from tests.tui.driving import QUICK, using


async def test_a_bad_file_shows_its_error_and_another_can_be_chosen(home: Path):
    Path("empty.csv").touch()
    async with using(Recipe()) as user:
        await user.sees("nearby", "shop", "samples", "titanic")
        await user.press("f")
        await user.enter("emp")
        await user.sees("✗ empty.csv", "samples")
        await user.press("f")
        await user.enter("sho")
        await user.sees("this folder", "train.csv")
        await user.press("enter")
        await user.sees("90 rows · bought · binary", "fits to train")


async def test_a_competition_in_the_current_folder_opens_at_once(home: Path):
    with chdir("shop"):
        async with using(Recipe()) as user:
            assert user.recipe.data == Path()
            await user.sees("1 Models")


async def test_columns_are_shown_as_text_and_their_roles_can_be_changed(home: Path):
    async with using(QUICK) as user:
        await user.press("d")
        await user.sees("[/x]", r"red\x1b[31m", "年齢", "‹ bought ›", "positive", "yes")
        assert {cell_len(line) for line in user.lines} == {80}
        starts = {cell_len(user.line(name).split("number")[0]) for name in ("年齢", "size")}
        assert len(starts) == 1
        await user.press("v")
        await user.sees("First rows", "000", "[/x]")
        await user.press("escape", "down", "down", "enter")
        await user.enter("wei")
        await user.until(lambda: user.recipe.weight == "年齢")
        await user.press("down", "space", "down", "K")
        await user.enter("cat")
        await user.until(lambda: "category" in user.line("red"))
        assert "dropped" in user.line("[/x]")
        await user.press("tab", "down", "down", "enter")
        await user.enter("aux")
        await user.sees("✗", "Did you mean 'auc'?")
        await user.press("enter")
        await user.enter("auc")
        await user.sees("binary · auc")
        assert (user.recipe.drop, user.recipe.kind) == (("[/x]",), {"red\x1b[31m": "category"})


async def test_a_recipe_is_written_in_the_picker_saved_and_loaded(home: Path):
    async with using(QUICK) as user:
        await user.sees("6 fits to train")
        await user.press("m", "slash")
        await user.enter("neigh")
        await user.press("v")
        await user.enter("near")
        await user.sees("search space")
        await user.press("plus")
        await user.enter("n_neighbours=3")
        await user.sees("Did you mean", "'n_neighbors'?")
        await user.enter("n_neighbors=3")
        await user.sees("search space")
        await user.press("home", "enter")
        await user.enter("4")
        await user.sees("search space")
        await user.press("escape", "escape", "plus")
        await user.sees("Layer 2", "layer 1  3 members", "layer 2  1 member", "21 fits to train")
        await user.press("b")
        await user.sees("stacklab --config recipe.toml --batch", "Save it")
        await user.press("escape", "s", "enter")
        await user.is_notified("Saved recipe.toml")
        saved = recipe.load(Path("recipe.toml"))
        assert saved.model == {"near": Model(use="knn", params={"n_neighbors": 3}, tune=4)}
        assert (saved.models, saved.layer) == (("linear", "tree", "near"), (("linear",),))
        await user.press("minus")
        assert user.recipe.mode == "cv"
        await user.press("l", "enter")
        await user.sees("layer 2  1 member")


async def test_help_the_palette_and_the_bar_all_press_keys(home: Path):
    async with using(QUICK) as user:
        await user.press("question_mark")
        await user.sees("Pick or unpick", "≡ reused")
        await user.press("enter")
        await user.until(lambda: user.recipe.models == ("tree",))
        user.app.theme = "stacklab-dark"
        await user.press("ctrl+p", *"light")
        await user.until(lambda: "Switch between" in user.lines[5] + user.lines[6] + user.lines[7])
        await user.press("enter")
        await user.until(lambda: user.app.theme == "stacklab-light")
        await user.click("h history")
        await user.sees("There are no runs")


@pytest.mark.slow
async def test_every_screen_outlives_a_window_that_shrinks_and_grows_back(used_home: Path):
    async with using(QUICK, size=(160, 48)) as user:
        await user.sees("★ stack", "90 rows")
        for keys in ("1", "d", "m", "h", "p j j", "e", "question_mark", "o"):
            await user.press(*keys.split())
            await user.pilot.resize_terminal(20, 5)
            await user.press("down", "tab")
            await user.pilot.resize_terminal(80, 24)
            await user.press("escape")
            await user.sees("1 Models", "★ stack", "q quit")
