"""An id of two columns, and labels in their own file, from a run through all that reads it."""

from pathlib import Path

import pandas as pd
import pytest

from stacklab import open_run

RUN = ("data", "--batch", "--folds", "2", "--metric", "mae")


def test_a_joint_id_reaches_every_output(stacklab, make_folder):
    data = make_folder("regression", week=range(150)).resolve()
    train, test = (
        pd.read_csv(data / f"{name}.csv").drop(columns="id") for name in ("train", "test")
    )
    for table in (train, test):
        table["week"], table["colour"] = divmod(table["week"], 3)
    train["y"] = (train["y"] - train["y"].min()).round().astype(int)
    train.drop(columns="y").to_csv(data / "train.csv", index=False)
    train[["week", "colour", "y"]][::-1].to_csv(data / "train_labels.csv", index=False)
    test.to_csv(data / "test.csv", index=False)
    sample = test[["colour", "week"]][::-1].assign(y=0).reset_index(drop=True)
    sample.to_csv(data / "submission_format.csv", index=False)

    assert stacklab(*RUN, "--models", "linear").status == 0
    run, submission = open_run("last"), pd.read_csv("submission.csv")
    assert submission.assign(y=submission["y"] * 0).equals(sample)
    assert run.submission.equals(submission)
    assert run.oof[["week", "colour", "truth"]].to_numpy().tolist() == (
        train[["week", "colour", "y"]].to_numpy().tolist()
    )
    assert run.oof["id"][1] == "1,0"

    assert stacklab("export", "--predictor", "m.stacklab", "--oof", "oof").status == 0
    assert stacklab("predict", "m.stacklab", "data/test.csv").status == 0
    assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()
    assert stacklab("predict", "last", "data/test.csv", "--interval", "0.8").status == 0
    assert list(pd.read_csv("predictions.csv")) == ["colour", "week", "y", "lower", "upper"]
    train[:20].to_csv("seen.csv", index=False)
    with pytest.warns(UserWarning, match="100% of the ids"):
        run.evaluate("seen.csv")

    for path in Path("oof").iterdir():
        pd.read_csv(path).sample(frac=1, random_state=0).to_csv(path, index=False)
    assert stacklab(*RUN, "--models", "none", "--oof", "oof").status == 0
    assert pd.read_csv("submission.csv").equals(submission)


def test_a_second_run_does_not_take_the_first_ones_file_for_a_sample(stacklab, make_folder):
    make_folder("multiclass", name=".")
    for metric, header in (("logloss", "id,y_0,y_1,y_2\n"), ("accuracy", "id,y\n")):
        flags = ("--models", "linear", "--folds", "2", "--metric", metric)
        assert stacklab(".", "--batch", *flags).status == 0
        assert Path("submission.csv").read_text().startswith(header)
