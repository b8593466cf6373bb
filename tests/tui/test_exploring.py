"""Explanations, outputs, the history as a table of experiments, and a large window."""

from pathlib import Path

import pytest

from stacklab.lab.runs import Annotations, Lab
from stacklab.models.catalogue import CATALOGUE, PRESETS, describe
from stacklab.recipe import Model, Recipe
from stacklab.run.launch import launch
from stacklab.tui.screens.history.leaderboard import agreement
from stacklab.tui.state import settings
from stacklab.tui.widgets.chart import CompactFormatter
from tests.tui.driving import QUICK, ended, using


async def open_plot(user, name):
    user.app.screen.menu.go_to(name)
    await user.until(lambda: user.app.screen.menu.key == name)
    await user.press()


async def test_a_run_is_explained_down_to_a_column_and_a_row(used_home):
    async with using(QUICK) as user:
        await user.sees("★ stack")
        await user.press("p")
        await open_plot(user, "importance")
        await user.sees("computes this")
        await user.press("enter")
        await user.sees("is shuffled", "may be chance")
        await user.press("enter", "enter")
        await user.sees("Prediction by size", "→ size")
        await user.press("escape", "escape")
        await open_plot(user, "worst rows")
        await user.sees("P(truth)")
        await user.press("enter", "enter")
        await user.sees("Why row", "The shares take P(yes)", "[/x]")
        await user.press("escape", "escape")
        await open_plot(user, "drift")
        await user.sees("30 test rows")
        await open_plot(user, "thresholds")
        await user.sees("precision")
        await user.press("c")
        await user.enter("5")
        await user.sees("a miss costs 5", "precision")


async def test_the_export_dialog_writes_a_report_predictions_and_more(used_home, tmp_path):
    async def make(name, text):
        await user.press("m")
        await user.enter(name)
        await user.sees("accept")
        await user.until(lambda: type(user.app.screen).__name__ == "OutputDialog")
        await user.enter(text)

    async with using(QUICK) as user:
        await user.sees("★ stack")
        await user.press("e")
        await make("evaluation", "shop/train.csv")
        await user.sees("Accuracy is", "on 90 labelled rows")
        await user.press("escape")
        await make("report", str(tmp_path / "r.html"))
        await user.is_notified("r.html")
        await user.press("e")
        await make("predictions", "shop/test.csv")
        await user.until(Path("predictions.csv").exists)
    assert "<html" in (tmp_path / "r.html").read_text()
    submission = Lab(QUICK.lab).find("last").submission
    assert Path("predictions.csv").read_text() == submission.read_text()
    Path("predictions.csv").unlink()


async def test_the_history_sorts_filters_plots_and_deletes_with_an_undo(home, stacklab):
    runs = [
        ended(launch(QUICK.replace(models=name, metric="logloss"))) for name in ("linear", "tree")
    ]
    for run, note, score in zip(runs, ("plain", "bushy"), (0.5, 0.7), strict=True):
        run.save_annotations(Annotations(note=note, leaderboard=score))
    lab = Lab(QUICK.lab)
    async with using(Recipe()) as user:
        await user.press("h")
        await user.sees("shop · 2 runs")
        assert "bushy" in user.lines[4]
        assert "★" in user.line("plain")
        await user.press("s")
        assert "plain" in user.lines[4]
        await user.press("c")
        await user.sees("ranks 1 of 1 pairs")
        await user.press("escape", "slash")
        await user.enter("bush")
        await user.sees("/bush  1 of 2")
        await user.press("delete")
        assert [run.id for run in lab.runs()] == [runs[0].id]
        await user.press("z")
        await user.sees("bushy", "1 of 2")
        await user.press("delete")
    assert stacklab("clean", "--yes").status == 0
    assert list(lab.deleted_runs.iterdir()) == []
    assert stacklab("predict", "last", "shop/test.csv").status == 0


def test_tied_runs_are_not_counted_as_ranked():
    assert "ranks 1 of 2 pairs" in agreement([(1, 2), (2, 3), (2, 1)])


@pytest.mark.slow
async def test_a_stored_member_is_named_by_its_runs_note(home):
    shallow = {"tree": Model(use="tree", params={"max_depth": 1})}
    ended(launch(QUICK.replace(models="tree", model=shallow, note="one split")))
    run = ended(launch(QUICK.replace(models="tree", from_lab=True)))
    assert [model.name for model in run.result().models] == ["tree", "tree.one-split"]
    async with using(QUICK) as user:
        await user.press("m", "slash")
        await user.enter("split")
        await user.sees("stored members", "one split")


async def test_a_large_window_shows_the_run_as_it_goes_and_the_stack(home):
    async with using(QUICK.replace(models="lgbm,linear"), (160, 45)) as user:
        await user.press("r")
        await user.sees("done in", "Best score", "lgbm, by", "Machine")
        weight = user.app.session.watched.progress.result.models[0].weight
        await user.sees(f"{weight:.2f} lgbm")
        await user.press("2", "down")
        await user.sees("linear has none")


async def test_columns_and_parameters_show_their_real_values(home):
    async with using(QUICK.replace(models="lgbm"), (160, 45)) as user:
        await user.press("d")
        await user.sees("median", "✓ 年齢")
        ages = sorted(
            int(line.split(",")[2]) for line in Path("shop/train.csv").read_text().split()[1:]
        )
        median = (ages[44] + ages[45]) / 2
        assert f" {ages[0]} {median:g} {ages[-1]} " in " ".join(user.line("✓ 年齢").split())
        await user.press("m", "enter")
        await user.until(lambda: "0.06" in user.line("learning_rate"))
        assert "default" not in user.text


@pytest.mark.slow
async def test_the_methods_plot_outlives_a_model_that_fails(home):
    recipe = QUICK.replace(models="linear,bad", model={"bad": Model(use="mine:Broken")})
    ended(launch(recipe))
    async with using(recipe) as user:
        await user.sees("★ stack")
        await user.press("p", "end", "enter")
        await user.sees("best single (linear)", "multilayer")


def test_every_choice_is_described_and_every_recipe_key_can_be_set():
    assert all(describe(name) for name in (*CATALOGUE, *PRESETS))
    listed = [*settings.STACK, *settings.roles([], None), *settings.files(Recipe())]
    described = [one for one in listed if one.key in ("mode", "combiner", "metric", "task")]
    assert all(all(one.descriptions[name] for name in one.choices) for one in described)
    by_other_means = {"data", "drop", "kind", "models", "layer", "model", "oof", "from_lab", "out"}
    at_the_start = {"lab", "json_", "code", "per_target", "all_targets"}
    assert {one.key for one in listed} == Recipe.model_fields.keys() - by_other_means - at_the_start


@pytest.mark.parametrize("ticks", [(28123.2, 28123.4, 28123.6), (1.231e-4, 1.232e-4, 1.233e-4)])
def test_ticks_that_are_close_together_have_distinct_labels(ticks):
    assert len(set(CompactFormatter().get_labels_for_ticks(ticks))) == 3
