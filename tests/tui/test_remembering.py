"""Settings that come back, undo, and results that say what they are of."""

import shutil
from pathlib import Path

import pytest

from stacklab.lab.app_settings import AppSettings
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe, parse
from stacklab.run.launch import launch
from stacklab.tui.messages import in_app_terms
from stacklab.tui.state.saved_keys import with_saved_keys
from tests.tui.driving import GATED, QUICK, ended, using

SHOP = Recipe(data=Path("shop"))


async def choose(user, setting, value):
    await user.press("ctrl+p", *f"Set {setting}".replace(" ", "").casefold())
    await user.until(lambda: f"Set {setting} " in user.lines[6] + user.lines[7])
    await user.press("enter")
    await user.sees(f"─ {setting} ─")
    await user.enter(value)


async def test_settings_and_the_theme_come_back_and_can_be_undone_after_a_restart(home):
    async with using(QUICK) as user:
        await user.sees("fits to train")
        user.app.theme = "stacklab-light"
        await choose(user, "metric", "auc")
        await user.until(lambda: user.recipe.metric == "auc")
    async with using(SHOP.replace(folds=4)) as user:
        await user.is_notified("Restored metric, models")
        assert user.recipe == QUICK.replace(metric="auc", folds=4)
        assert user.app.session.saved.theme() == "stacklab-light"
        await user.press("R")
        assert user.recipe == SHOP
        await user.press("z", "z", "z")
        assert user.recipe == QUICK
        await user.press("Z")
        assert user.recipe.metric == "auc"


async def test_opening_a_run_does_not_lose_the_settings(used_home):
    async with using(QUICK.replace(models="knn")) as user:
        user.app.session.edit(user.recipe.replace(drop=["size"]))
        await user.press("h")
        await user.sees("linear, tree, knn")
        await user.press("enter")
        await user.until(lambda: not user.recipe.drop)
    async with using(SHOP) as user:
        assert (user.recipe.drop, user.recipe.models) == (("size",), ("knn",))


@pytest.mark.parametrize(
    ("flags", "saved", "merged"),
    [
        ({"mode": "cv"}, {"layer": ["linear"], "seed": 1}, {"seed": 1}),
        ({"target": "b"}, {"target": "a", "metric": "auc", "drop": "b,c"}, {"drop": "c"}),
        ({"group": "g"}, {"time": "t", "gap": "2", "tune": 5}, {"tune": 5}),
        ({"drop": "w"}, {"weight": "w"}, {}),
        ({"folds": 5}, {"folds": 3}, {}),
    ],
)
def test_flags_win_over_saved_settings(flags, saved, merged):
    assert with_saved_keys(parse(flags), parse(saved)) == parse(flags | merged)


def test_saved_settings_move_with_their_project_and_damage_is_harmless(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    recipe = Recipe(data=old / "train.csv", join=(f"{old}/shops.csv",), note="this run only")
    AppSettings(Lab(old / ".stacklab")).add_recipe(recipe.data, recipe)
    shutil.move(old, new)
    saved = AppSettings(Lab(new / ".stacklab"))
    moved = Recipe(data=new / "train.csv", join=(f"{new}/shops.csv",))
    assert saved.recipes(moved.data) == [moved]
    with next(new.glob(".stacklab/app/*.jsonl")).open("a") as file:
        file.write('\n{"unknown": 1}\n{"torn')
    saved.add_recipe(moved.data, moved.replace(seed=1))
    assert saved.recipes(moved.data) == [moved, moved.replace(seed=1)]


async def test_each_data_set_keeps_its_own_settings_and_flags_outlast_an_undo(home):
    for name in ("other", "third"):
        shutil.copytree("shop", name)
    saved = AppSettings(Lab(SHOP.lab))
    saved.add_recipe(SHOP.data, SHOP.replace(seed=7))
    saved.add_recipe(SHOP.data, SHOP.replace(out="shop.csv", drop="size"))
    saved.add_recipe(Path("other"), Recipe(data=Path("other"), out=Path("other.csv")))
    async with using(Recipe(data=home / "shop", note="today")) as user:
        session = user.app.session
        await user.press("z")
        assert user.recipe == Recipe(data=home / "shop", seed=7, note="today")
        await user.press("Z")
        session.open_data(Path("third"))
        assert user.recipe == Recipe(data=Path("third"), note="today")
        session.open_data(Path("other"))
        assert user.recipe.out == Path("other.csv")
        session.open_data(Path("shop"))
        assert (user.recipe.out, user.recipe.drop) == (Path("shop.csv"), ("size",))


async def test_layer_2_comes_back_with_its_mode(home):
    async with using(QUICK.replace(layer=["knn"])) as user:
        await user.sees("layer 2")
        await user.press("tab", "left", "left")
        assert (user.recipe.mode, user.recipe.layer) == ("holdout", ())
        await user.press("right", "right")
        assert user.recipe.layer == (("knn",),)


async def test_results_of_other_settings_are_marked_in_export_too(used_home):
    async with using(QUICK.replace(models="linear,tree,knn", metric="accuracy", jobs=2)) as user:
        await user.sees("★ stack", "90 rows")
        assert "out of date" not in user.text
        await choose(user, "metric", "auc")
        await user.sees("out of date: metric")
        await user.press("e")
        await user.sees("Out of date: you changed metric")


@pytest.mark.slow
async def test_a_stopped_run_says_so_and_resumes(home):
    async with using(GATED) as user:
        await user.press("r")
        await user.until(lambda: (view := user.app.session.watched) and view.finished_members)
        await user.press("x")
        await user.sees("3/6 · stopped")
        (home / "gate").touch()
        await user.press("h")
        await user.until(lambda: "stopped" in user.line("★"))
        await user.press("escape", "u")
        await user.sees("6/6 · done")


@pytest.mark.slow
async def test_probabilities_for_a_sample_of_labels_get_a_warning_and_a_switch(home):
    ended(launch(recipe := QUICK.replace(metric="auc", models="linear")))
    async with using(recipe) as user:
        await user.sees("★ stack")
        await user.press("e")
        await user.sees("has the label 'no'", "090,0.")
        await user.press("a", "enter")
        await user.is_notified("Wrote")
    lines = Path("submission.csv").read_text().split()[1:]
    assert {line.partition(",")[2] for line in lines} == {"yes", "no"}


async def test_after_a_clear_loss_the_best_member_is_starred_and_exported(used_home):
    async with using(QUICK) as user:
        await user.sees("★ stack")
        progress = user.app.session.watched.progress
        stack = progress.result.stack.model_copy(
            update={"verdict": "clear loss", "best_single": "knn"}
        )
        progress.result = progress.result.model_copy(update={"stack": stack})
        user.app.session.changed()
        await user.sees("★ knn")
        assert "★ stack" not in user.text
        await user.press("e")
        await user.until(lambda: user.app.focused.key == "knn")


async def test_a_lone_file_asks_for_its_target_and_bad_values_are_refused(home):
    rows = "".join(f"{i % 7},{i % 3},{'ab'[i % 2]}x\n" for i in range(40))
    Path("alone.csv").write_text(f"height,width,word\n{rows}")
    async with using(Recipe(data=Path("alone.csv"))) as user:
        await user.sees("The column to predict", "height")
        assert "--target" not in user.app.screen_stack[0].query_one("#error").render().plain
        await user.enter("height")
        await user.sees("fits to train")
        await choose(user, "folds", "abc")
        await user.sees("give a whole number, not 'abc'")
        await user.press("escape")
        await choose(user, "extra", "nowhere.csv")
        await user.sees("There is no file or folder nowhere.csv")
        await user.press("escape", "d", "end", "K")
        await user.enter("number")
        await user.sees("✗", "Read it as")
        assert user.recipe == Recipe(data=Path("alone.csv"), target="height")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Pass --target COL.", "Set target (d)."),
        ("If so, pass --mode cv or --folds 3.", "If so, set mode to cv (m) or folds 3 (m)."),
        (
            "'a--time' and '--time' differ (--kind).",
            "'a--time' and '--time' differ (kind: d, then K).",
        ),
        ("Run stacklab --batch --folds 3", "Run stacklab --batch --folds 3"),
    ],
)
def test_messages_name_settings_and_keys(message, shown):
    assert in_app_terms(message) == shown
