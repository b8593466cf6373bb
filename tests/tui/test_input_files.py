"""Side tables and the user's features, chosen in the app."""

from pathlib import Path

from tests.tui.driving import QUICK, using


async def test_a_side_table_is_joined_and_taken_out_again(home: Path):
    (home / "shop" / "kinds.csv").write_text("kind,rating\na,1\nb,2\n")
    async with using(QUICK) as user:
        await user.sees("90 rows")
        await user.press("d", "f")
        await user.sees("sample_submission.csv")
        await user.press("down", "down", "down", "enter")
        await user.enter("kinds.csv:kind=[/x]")
        await user.until(lambda: "rating" in user.app.session.columns)
        await user.press("enter")
        await user.enter("kinds.csv:kind=[/x]")
        await user.until(lambda: "rating" not in user.app.session.columns)


async def test_the_columns_of_a_features_function_are_listed(home: Path):
    (home / "made.py").write_text(
        "def add(frame):\n    return frame.assign(twice=frame['size'] * 2)\n"
    )
    async with using(QUICK.replace(features="made:add")) as user:
        await user.until(lambda: "twice" in user.app.session.columns)
