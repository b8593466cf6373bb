"""`stacklab runs` and `stacklab clean`."""

import errno
import io
from pathlib import Path

import numpy as np
import pytest

from stacklab.analysis.compare import compare
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe

LAB = Path(".stacklab")


def stored(shelf="*"):
    return sorted(path for path in LAB.glob(f"{shelf}/**/*") if path.is_file())


def ids(stacklab):
    return [run["run"] for run in stacklab("runs", "--json").json]


def test_an_empty_lab_is_listed_and_not_made(stacklab):
    assert stacklab("runs").out == "There are no runs in .stacklab yet.\n"
    assert not LAB.exists()


def test_a_run_keeps_its_note_and_its_leaderboard_score(batch, stacklab):
    result = batch()
    stacklab("runs", "last", "--note", "[/x] 初回 \x1b[2J")
    stacklab("runs", result["run"][-7:], "--leaderboard", "-0.25")
    [listed] = stacklab("runs", "--json").json
    assert (listed["note"], listed["leaderboard"]) == ("[/x] 初回 \x1b[2J", -0.25)
    assert (listed["state"], listed["result"]["stack"]) == ("finished", result["stack"])
    for shown in (stacklab("runs").out, stacklab("runs", "last").out):
        assert r"[/x] 初回 \x1b[2J" in shown
        assert "-0.25" in shown


def test_the_list_shows_how_cv_tracks_the_leaderboard(batch, stacklab):
    own, board = [], [0.7, 0.6, 0.9]
    for column, score in zip(("a", "b", "colour"), board, strict=True):
        own.append(batch(f"--metric auc --drop {column}")["stack"]["score"])
        stacklab("runs", "last", "--leaderboard", score)
    batch("--metric auc --mode naive", "tree")  # whose score says nothing
    stacklab("runs", "last", "--leaderboard", 0.5)
    assert stacklab("runs").out.splitlines()[-1] == (
        f"auc: on average, the leaderboard score is {np.mean(own) - np.mean(board):.3g} below "
        f"the CV score. Their correlation over 3 runs is {np.corrcoef(own, board)[0, 1]:.2f}."
    )


def test_two_runs_are_compared_by_recipe_and_by_gain(batch, stacklab):
    first, second = batch("--metric auc --drop a,b"), batch("--metric auc")
    lines = stacklab("runs", first["run"], "last").out.splitlines()
    assert lines[1].split() == ["drop", '["a",', '"b"]', "(default)"]
    gain = second["stack"]["score"] - first["stack"]["score"]
    assert f" is {gain:#.2g} higher than the first run's (95%: " in lines[-2]
    assert lines[-2].endswith("): clear gain.")
    assert lines[-1].startswith("Their test probabilities differ by")


def test_runs_under_different_metrics_get_no_gain(batch, stacklab):
    shown = stacklab("runs", batch()["run"], batch("--metric auc")["run"]).out
    assert shown.endswith("Scores not comparable: their metrics differ.\n")


def test_a_failed_run_says_why_and_is_never_the_last(batch, stacklab):
    finished = batch()["run"]
    Path("recipe.toml").write_text('[model.bad]\nuse = "tree"\nparams.max_depth = -3')
    assert stacklab("data", "--batch", "--config", "recipe.toml").status == 1
    assert "No model finished" in stacklab("runs", ids(stacklab)[-1]).out
    assert stacklab("runs", "last", "--json").json[0]["run"] == finished


@pytest.mark.parametrize(
    "command",
    [
        "runs --note lonely",
        "runs last --leaderboard nan",
        "runs 1999-",
        "clean --keep -1 --yes",
        "clean 1999- --yes",
        "clean --lab data --yes",
    ],
)
def test_a_faulty_request_changes_nothing(batch, stacklab, command):
    batch()
    before, refused = stored(), stacklab(*command.split())
    assert (refused.status, refused.err.count("\n")) == (2, 1)
    assert stored() == before


@pytest.mark.parametrize(
    ("terminal", "typed", "left"),
    [(True, "y\n", 0), (True, "\n", 1), (True, "", 1), (False, "y", 1)],
)
def test_clean_asks_first(batch, stacklab, monkeypatch, terminal, typed, left):
    batch()
    keyboard = io.StringIO(typed)
    keyboard.isatty = lambda: terminal
    monkeypatch.setattr("sys.stdin", keyboard)
    assert "To remove: 1 run and 9 stored files" in stacklab("clean", "last").out
    assert (len(ids(stacklab)), len(stored("fits"))) == (left, 3 * left)


def test_clean_removes_only_what_no_kept_run_needs(batch, stacklab):
    first, second = batch(models="linear,tree"), batch()
    (own := LAB / "models" / "mine.pkl").write_text("not the lab's")
    before = stored()
    assert "Nothing is unused." in stacklab("clean", "--yes").out
    assert stored() == before
    stacklab("clean", first["run"], "--yes")
    assert ids(stacklab) == [second["run"]]
    assert own.exists()
    assert stacklab("predict", "last", "data/test.csv").status == 0
    assert batch(models="linear,tree")["fits"] == {"trained": 3, "reused": 3, "failed": 0}


def test_keep_spares_the_latest_runs_and_those_with_annotations(batch, stacklab):
    noted, _, latest = (batch()["run"] for _ in range(3))
    stacklab("runs", noted, "--note", "keep me")
    stacklab("clean", "--keep", 1, "--yes")
    assert ids(stacklab) == [noted, latest]


def test_clean_spares_what_a_kept_run_took_from_the_lab(batch, stacklab):
    batch(models="tree")
    batch("--from-lab --combiner mean --metric auc")
    stacklab("clean", "--keep", 1, "--yes")
    assert stacklab("predict", "last", "data/test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_without_the_fitted_models_all_but_predict_still_works(batch, stacklab):
    batch()
    stacklab("clean", "--models", "--yes")
    assert stored("models") == []
    stacklab("export", "--out", "again.csv")
    assert Path("again.csv").read_bytes() == Path("submission.csv").read_bytes()
    refused = stacklab("predict", "last", "data/test.csv")
    assert refused.status == 2
    assert "cleaned away" in refused.err
    assert batch("--from-lab", "none")["fits"]["trained"] == 0


def test_the_same_run_again_trains_the_models_that_were_cleaned_away(batch, stacklab):
    first = batch("--metric auc")["run"]
    stacklab("clean", "--models", "--yes")
    assert batch("--metric auc")["fits"]["trained"] == 3
    for run in ("last", first):
        assert stacklab("predict", run, "data/test.csv").status == 0
        assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_clean_waits_for_a_run_that_is_going(stacklab):
    with Lab(LAB).new_run(Recipe()) as (run, _):
        refused = stacklab("clean", "--keep", 0, "--yes")
    assert refused.status == 2
    assert f"{run.id} is still going" in refused.err
    assert run.folder.exists()


def test_clean_waits_for_a_comparison(batch, stacklab):
    refusals = []

    def clean(_):
        refusals.append(stacklab("clean", "--yes"))

    compare(Recipe(data=Path("data"), models=("linear",), folds=2), clean)
    assert (refusals[-1].status, "still going" in refusals[-1].err) == (2, True)
    assert stacklab("clean", "--yes").status == 0


@pytest.mark.parametrize("kept", [None, 0, 40])
def test_a_damaged_list_of_fits_costs_a_finished_run_nothing(batch, stacklab, kept):
    uses = Lab(LAB).find(batch("--layer linear", "linear,tree")["run"]).uses
    before = stored("fits"), stored("members"), stored("models")
    if kept is None:
        uses.unlink()
    else:
        uses.write_text(uses.read_text()[:kept])
    assert stacklab("clean", "--yes").status == 0
    assert (stored("fits"), stored("members"), stored("models")) == before


def test_clean_refuses_if_nothing_tells_what_an_unfinished_run_needs(batch, stacklab):
    run = Lab(LAB).find(batch()["run"])
    for name in ("result.json", "archive.npz"):
        (run.folder / name).unlink()
    assert "Nothing is unused." in stacklab("clean", "--yes").out
    run.uses.write_text(run.uses.read_text()[:40])
    refused = stacklab("clean", "--yes")
    assert (refused.status, "uses.txt" in refused.err, len(stored("fits"))) == (2, True, 3)
    assert stacklab("clean", run.id, "--yes").status == 0


def test_where_files_cannot_be_locked_finished_runs_work_and_new_ones_say_why(
    batch, stacklab, monkeypatch
):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    finished = batch()["run"]
    monkeypatch.setattr("fcntl.flock", flock)
    refused = stacklab("data", "--batch", "--models", "linear")
    assert (refused.status, refused.err.count("\n")) == (1, 1)
    assert "cannot lock files" in refused.err and "--lab" in refused.err
    assert ids(stacklab) == [finished]
    assert stacklab("predict", "last", "data/test.csv").status == 0
