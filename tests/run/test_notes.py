"""A submission that is probably not what was meant does not go out in silence."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def notes(stacklab, *flags):
    return " ".join(stacklab("data", "--batch", "--json", "--models=linear", *flags).json["notes"])


@pytest.mark.parametrize(
    ("slip", "warned"),
    [(np.asarray, False), (lambda p: 1 - p, True), (np.flip, True), (lambda p: p / 100, True)],
    ids=["none", "other class", "other order", "other scale"],
)
def test_outside_test_predictions_are_held_against_their_oof_file(
    stacklab, make_folder, slip, warned
):
    make_folder()
    train, test = (pd.read_csv(f"data/{name}.csv") for name in ("train", "test"))
    own, new = (1 / (1 + np.exp(t.b / 2 - t.a).to_numpy()) for t in (train, test))
    Path("oof").mkdir()
    np.save("oof/mine_oof.npy", own)
    np.save("oof/mine_test.npy", slip(new))
    assert ("do not look like its OOF" in notes(stacklab, "--oof", "oof")) == warned


def test_a_target_that_the_sample_does_not_ask_for_gets_a_warning(stacklab, make_folder):
    make_folder("regression")
    pd.read_csv("data/test.csv")[["id"]].assign(y=0).to_csv(
        "data/sample_submission.csv", index=False
    )
    assert "asks for" not in notes(stacklab)
    assert "asks for 'y', but that column of the submission" in notes(stacklab, "--target", "a")


def test_negative_predictions_of_a_count_get_a_note(stacklab, make_folder):
    make_folder("regression")
    train = pd.read_csv("data/train.csv")
    train.assign(y=np.exp(2 * train.a)).to_csv("data/train.csv", index=False)
    assert "No training target is negative" in notes(stacklab)


def test_predict_says_when_it_meets_categories_that_training_lacks(stacklab, make_folder):
    make_folder()
    notes(stacklab)
    pd.read_csv("data/test.csv").assign(colour="R").to_csv("new.csv", index=False)
    assert "'R' is in no training row" in stacklab("predict", "last", "new.csv").err


@pytest.mark.parametrize("flags", ["--out sub.zip", "--out sub.csv.gz", "--recipe submission.csv"])
def test_export_writes_no_file_whose_name_belies_its_content(stacklab, make_folder, flags):
    make_folder()
    notes(stacklab)
    before = {path: path.read_bytes() for path in Path().glob("sub*")}
    assert stacklab("export", *flags.split()).status == 2
    assert {path: path.read_bytes() for path in Path().glob("sub*")} == before
