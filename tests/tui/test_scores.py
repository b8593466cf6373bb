"""What stands beside a score: nested fits, thresholds, and a mark where it is optimistic."""

from pathlib import Path

import pandas as pd
import pytest

from stacklab import events
from stacklab.recipe import Recipe
from stacklab.tui.state.progress import RunProgress
from tests.tui.driving import using

SHOP = Recipe(data=Path("shop"))


def test_a_running_mean_is_of_the_folds_until_the_final_scores_replace_them():
    progress = RunProgress(loaded=events.Loaded.model_construct(fits_threshold=True))
    progress.apply(events.ModelPlanned(name="m", layer=1, fits=4, nested=(2,)))
    for place, score in enumerate([0.2, 0.4, 0.9]):
        progress.apply(events.FitEnded(model="m", fit=place, status="done", score=score))
    member = progress.members["m"]
    assert member.score == pytest.approx(0.3) and progress.at_default_threshold(member)
    result = events.ModelResult(name="m", layer=1, status="done", fold_scores=[0.5, 0.7])
    progress.apply(events.ModelEnded(result=result))
    assert [fit.score for fit in member.folds] == [0.5, 0.7, None]
    assert not progress.at_default_threshold(member)


async def test_nested_fits_and_thresholds_are_shown_and_any_layer_can_be_left_out(home, stacklab):
    flags = "shop --metric f1 --models linear,tree --layer knn --folds 3 --batch --json"
    result = stacklab(*flags.split()).json
    linear = next(model for model in result["models"] if model["name"] == "linear")
    async with using(SHOP) as user:
        await user.sees("★ stack", "threshold")
        assert "+3/3" in user.line("■ ■ ■")
        assert f"{result['stack']['threshold']:.3f}" in user.line("★ stack")
        assert f"{linear['score']:.6f}" in user.line(f" {linear['threshold']:.3f}")
        assert "default threshold" not in user.text and "optimistic" not in user.text

        await user.press("2", "home", "enter")
        await user.sees("nested, not scored", f"threshold {linear['threshold']:.3g}")
        assert all(f"{score:.6f}" in user.text for score in linear["fold_scores"])
        await user.press("end")
        await user.sees("A nested fit")

        await user.press("escape", "3", "end", "space")
        await user.sees("left out")
        await user.until(lambda: user.app.session.run_view.restacked)
        assert len(user.app.session.run_view.restacked.weights) == 2


async def test_an_optimistic_score_is_marked_wherever_it_stands(home, stacklab):
    stacklab("shop", "--models", "knn", "--folds", 3, "--batch", "--lab", "other")
    stacklab("export", "--layer", 1, "--oof", "outside", "--lab", "other")
    flags = "shop --models linear --oof outside --layer tree --combiner mean --folds 3 --batch"
    stack = stacklab(*flags.split(), "--json").json["stack"]
    async with using(SHOP) as user:
        await user.sees("★ stack")
        assert "optimistic" in user.line("★ stack") and "optimistic" in user.line("✓ tree  ")
        await user.press("e")
        await user.sees("id,bought", f"{stack['score']:#.6g} optimistic")
        assert "optimistic" in user.line("tree@2")
        await user.press("escape", "h")
        await user.sees(f"{stack['score']:#.6g} optimistic")


async def test_a_labelled_test_files_score_shows_and_the_answers_can_be_set(home, stacklab):
    rows = pd.read_csv("shop/test.csv", dtype=str)
    rows.assign(bought=["yes", "no"] * 15).to_csv("shop/test.csv", index=False)
    test = stacklab("shop", "--models", "linear", "--folds", 2, "--batch", "--json").json["test"]
    async with using(SHOP) as user:
        await user.sees("On 30 labelled test rows", f"{test['score']:.6g}")
        await user.press("d")
        await user.sees("‹ bought ›")
        await user.press("tab", "end", "up", "left")
        await user.sees("probabilities")
        assert user.recipe.answers == "probabilities"
