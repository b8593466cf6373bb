"""`stacklab compare` as a command. Its statistics are tested with the engine's combiners."""

from pathlib import Path

import pytest

COMPARE = ("compare", "data", "--models", "linear,tree", "--folds", 2, "--metric", "auc")


@pytest.fixture(autouse=True)
def _data(make_folder):
    make_folder()


def test_the_table_holds_what_the_json_does_and_progress_is_no_note(stacklab):
    shown, found = stacklab(*COMPARE), stacklab(*COMPARE, "--json").json
    header, *lines = shown.out.splitlines()
    assert header.split("  ")[0] == "method (auc)"
    assert header.endswith("on 30 outer rows")
    names = ["vote", "mean", "naive", "holdout", "cv, fold mean", "cv, refit", "multilayer"]
    assert [row["name"] for row in found["rows"]] == ["best single (linear)", *names]
    for line, row in zip(lines[:-2], found["rows"], strict=True):
        name, *figures = line.rsplit(maxsplit=2)
        assert name == row["name"]
        assert [*map(float, figures)] == pytest.approx([row["estimate"], row["score"]], abs=1e-4)
    assert "holdout: tree done" in shown.err.splitlines()
    assert "note:" not in shown.err


def test_it_leaves_no_run_no_submission_and_no_member_for_from_lab(stacklab):
    assert stacklab(*COMPARE).status == 0
    assert stacklab("runs", "--json").json == []
    assert not Path("submission.csv").exists()
    assert not Path(".stacklab/members").exists()


def test_it_passes_on_the_warnings_about_the_data(stacklab, make_folder):
    make_folder(c=["1"] * 100 + ["inf"] + ["2"] * 49)
    notes = stacklab("data", "--batch", "--json", "--models", "linear").json["notes"]
    assert f"note: {notes[0]}" in stacklab(*COMPARE).err.splitlines()


def test_it_refuses_predictions_that_have_seen_the_outer_rows(stacklab):
    refused = stacklab(*COMPARE, "--from-lab")
    assert refused.status == 2
    assert "cannot use --oof or --from-lab" in refused.err
