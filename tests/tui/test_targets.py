"""Several targets in the app."""

from pathlib import Path

import pytest

from stacklab.tui.state.settings import with_role
from tests.tui.driving import QUICK, using


def test_a_column_joins_the_targets_and_leaves_them():
    recipe = with_role(QUICK, "size", "another target", ["bought"])
    assert recipe.target == "bought,size"
    recipe = with_role(recipe, "bought", "dropped", ["bought", "size"])
    assert (recipe.target, recipe.drop) == ("size", ("bought",))


@pytest.mark.slow
async def test_several_targets_are_run_shown_and_exported(home: Path):
    (home / "shop" / "sample_submission.csv").unlink()
    async with using(QUICK.replace(target="bought,size", folds=2)) as user:
        await user.sees("2 targets", "for the first target")
        await user.press("r")
        await user.sees("Results for size (2/2)", "2 targets  (T)")
        await user.press("T")
        await user.sees("accuracy", "rmse")
        await user.press("home", "enter")
        await user.sees("Results for bought (1/2)", "accuracy ↑")
        await user.press("e")
        await user.sees("id,bought,size")
