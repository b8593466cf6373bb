"""Results belong to their data, and nothing that the app writes destroys a file."""

import shutil
from pathlib import Path

import pytest

from stacklab.lab.runs import Lab
from stacklab.run.launch import launch
from tests.tui.driving import GATED, QUICK, ended, using


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


async def test_a_run_does_not_follow_the_user_to_other_data(home):
    shutil.copytree("shop", "other")
    run = launch(GATED)
    async with using(GATED) as user:
        await user.sees("▸")
        user.app.session.open_data(Path("other"))
        await user.is_notified("The run on shop goes on")
        user.app.session.open_data(Path("shop"))
        await user.sees("▸")
        user.app.session.open_data(Path("other"))
        Path("gate").touch()
        assert ended(run).result()
        for key in "ep":
            user.app.last_message = ""
            await user.press(key)
            await user.is_notified("no result yet")
        assert "★ stack" not in user.text

        await user.press("h")
        await user.sees("linear, slow")
        await user.press("enter")
        await user.sees("★ stack")
        assert user.recipe.data == Path("shop")


@pytest.mark.parametrize("key", ["data", "test", "sample"])
async def test_results_are_shown_only_for_the_files_that_they_came_from(used_home, tmp_path, key):
    shutil.copytree("shop", tmp_path / "shop")
    name = {"data": "", "test": "test.csv", "sample": "sample_submission.csv"}[key]
    other = QUICK.replace(**{key: tmp_path / "shop" / name})
    async with using(QUICK) as user:
        await user.sees("★ stack")
        user.app.session.load_recipe(other)
        await user.press("e")
        await user.is_notified("no result yet")
    async with using(other) as user:
        await user.press("e")
        await user.is_notified("no result yet")


async def test_export_says_so_when_the_test_file_was_replaced_after_the_run(home, stacklab):
    stacklab("shop", "--models", "tree", "--out", "batch.csv", "--batch")
    test, older = Path("shop/test.csv"), Path("older.csv")
    older.write_bytes(test.read_bytes().replace(b",a,", b",b,"))
    test.write_bytes(test.read_bytes())  # saved again, as it was
    async with using(QUICK) as user:
        await user.sees("★ stack")
        await user.press("e")
        await user.sees("id,bought", "30 rows")
        assert "has changed" not in user.text
        older.replace(test)
        await user.press("escape", "e")
        await user.sees("The data has changed")
        assert "✓" not in user.text
        await user.press("enter")
        await user.is_notified("Wrote submission.csv. The data has changed")


async def test_no_input_lab_file_or_code_can_be_replaced(used_home):
    run = Lab(QUICK.lab).runs()[0]
    Path("pyproject.toml").write_text("[project]\nname = 'mine'\n")
    Path("link.toml").symlink_to("shop/train.csv")
    before = contents()
    async with using(QUICK.replace(out="shop/test.csv")) as user:

        async def refuses(path, why):
            user.app.screen.show_error("")
            await user.enter(str(path))
            await user.sees("✗")
            assert why in " ".join(user.text.replace("│", " ").split())

        await user.sees("★ stack")
        await user.press("e")
        await user.sees("id,bought")
        await user.press("enter")
        await user.sees("one of the input files")
        await user.press("f")
        await refuses("shop/../shop/sample_submission.csv", "input files")
        await refuses(".stacklab/lab.json", "lab's own files")
        await refuses("mine.py", "code or a recipe")

        await user.press("escape", "escape", "m", "s")
        for path in ("shop/train.csv", "link.toml", "pyproject.toml", "mine.py"):
            await refuses(path, "not a recipe")
        await refuses(run.folder / "recipe.toml", "lab's own files")
    assert contents() == before
