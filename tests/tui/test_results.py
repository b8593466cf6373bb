"""What can be done with finished runs: results, plots, export and history."""

from pathlib import Path

import stacklab
from stacklab.lab.runs import Annotations, Lab
from stacklab.recipe import Recipe
from tests.tui.driving import QUICK, User, using


def order(user: User) -> list[str]:
    below = user.text.split("3 Results")[1].splitlines()
    names = ("knn", "linear", "tree")
    return [name for line in below for name in names if f"✓ {name}" in line[24:]]


async def test_members_are_sorted_left_out_and_exported_without_training(
    used_home: Path, tmp_path: Path
):
    lab = Lab(QUICK.lab)
    scores = {model.name: model.score for model in lab.runs()[1].result().models}
    runs, out = lab.runs(), tmp_path / "out.csv"
    out.write_text("mine")
    async with using(QUICK.replace(out=out)) as user:
        await user.sees("★ stack")
        assert [scores[name] for name in order(user)] == sorted(scores.values(), reverse=True)
        await user.click("model   ")
        assert order(user) == ["knn", "linear", "tree"]
        await user.press("home", "down", "space", "down", "space", "down", "space")
        await user.is_notified("at least one member")
        await user.sees("left out", "1.00 ━━━━━")
        assert f"{scores['tree']:.6f}" in user.line("★ stack")

        await user.press("e")
        await user.sees("stack of 1", "id,bought", "already exists")
        await user.press("enter")
        await user.sees("Replace")
        await user.press("n")
        assert out.read_text() == "mine"
        await user.press("end", "enter", "y")
        await user.is_notified("Wrote")
        assert out.read_text().startswith("id,bought\n090,")
        assert runs[1].annotations().note.startswith("exported: ")

        train = Path("shop/train.csv").read_bytes()
        await user.press("e", "f")
        await user.enter("shop/train.csv")
        await user.sees("one of the input files")
        await user.press("escape", "p")
        await user.enter("shop/train.csv")
        await user.sees("Predictor", "one of the input files")
        assert Path("shop/train.csv").read_bytes() == train

        await user.enter(str(predictor := tmp_path / "shop.stacklab"))
        await user.sees("✓ Wrote", "--trust")
        assert len(stacklab.load(predictor, trust=True).predict("shop/test.csv")) == 30
    assert lab.runs() == runs


async def test_every_plot_of_a_binary_run_is_drawn(used_home: Path):
    async with using(QUICK) as user:
        await user.sees("★ stack")
        await user.press("2", "enter")
        await user.sees("■ done", "no learning curve")
        await user.press("escape", "p")
        await user.sees("Correlation", "1.00")
        for texts in (
            ("The score as", "●"),
            ("false positive", "1.0"),
            ("observed frequency", "●"),
        ):
            await user.press("down")
            await user.sees(*texts)
        await user.press("down")
        await user.sees("true class")
        await user.until(lambda: "yes" in user.lines[5])
        counts = [line.split("│")[-2].split()[1:] for line in user.lines[4:6]]
        assert sum(int(number) for row in counts for number in row) == 90
        await user.press("end", "enter")
        await user.sees("estimate", "holdout", "naive")


async def test_history_keeps_annotations_compares_two_runs_and_opens_one(used_home: Path):
    first, second = Lab(QUICK.lab).runs()[:2]
    async with using(Recipe()) as user:
        await user.sees("recent runs", "shop")
        await user.press("h")
        await user.sees("linear, tree, knn")
        await user.press("n")
        await user.enter("[/b]")
        await user.sees("note    [/b]")
        await user.press("l")
        await user.enter("high")
        await user.sees("Give a number")
        await user.enter("0.75")
        await user.sees("0.75")
        assert second.annotations() == Annotations(note="[/b]", leaderboard=0.75)
        await user.press("space", "down")
        await user.sees("Difference", '→ ["tree"]')
        await user.press("enter")
        await user.sees("3/3 · done")
        assert user.app.session.run_view.run.id == first.id
        assert user.recipe.models == ("tree",)
