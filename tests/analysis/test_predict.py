"""`stacklab predict`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

PREDICT = ("predict", "last", "data/test.csv")


def equals_the_submission():
    return Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("binary", "--metric auc --combiner rank"),
        ("binary", "--metric f1 --mode holdout"),
        ("binary", "--metric logloss --mode naive --combiner linear"),
        ("multiclass", "--metric logloss --layer linear,tree --passthrough"),
        ("multiclass", "--metric qwk --refit"),
        ("regression", "--metric rmsle --combiner greedy --repeats 2"),
        ("regression", "--time day --layer linear"),
    ],
)
def test_on_the_test_file_it_equals_the_submission_in_chunks_of_any_size(
    batch, stacklab, make_folder, monkeypatch, task, flags
):
    make_folder(task, day=range(150))
    batch(flags, "linear,tree")
    for rows in (1000, 13):
        monkeypatch.setattr("stacklab.predictor.pipeline._CHUNK_ROWS", rows)
        assert stacklab(*PREDICT).out == "Wrote predictions.csv: 30 rows.\n"
        assert equals_the_submission()


def test_the_test_files_rows_come_in_the_samples_order(batch, stacklab):
    sample = pd.DataFrame({"id": range(149, 119, -1), "y": 0.5})
    sample.to_csv("data/sample_submission.csv", index=False)
    batch()
    stacklab(*PREDICT)
    assert equals_the_submission()


def test_new_rows_keep_their_order_and_need_no_training_file(batch, stacklab):
    batch("--metric auc")
    pd.read_csv("data/test.csv").iloc[[9, 2, 5], ::-1].to_csv("new.csv", index=False)
    shutil.rmtree("data")
    stacklab("predict", "last", "new.csv", "--out", "out.csv")
    expected = pd.read_csv("submission.csv").iloc[[9, 2, 5]]
    assert pd.read_csv("out.csv").to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_model_from_the_lab_reads_its_own_columns(batch, stacklab):
    batch("--drop b --kind a=category")
    batch("--from-lab --combiner mean --metric auc")
    stacklab(*PREDICT)
    assert equals_the_submission()


def refusal(stacklab, *arguments):
    refused = stacklab(*arguments)
    assert (refused.status, refused.err.count("\n")) == (2, 1)
    assert not Path("predictions.csv").exists()
    return refused.err


def test_a_run_with_outside_members_says_why_it_cannot(batch, stacklab):
    batch(models="tree")
    stacklab("export", "--model", "tree", "--oof", "oof")
    batch("--oof oof")
    assert "tree came from --oof" in refusal(stacklab, *PREDICT)


def test_a_faulty_file_or_out_is_refused(batch, stacklab):
    batch()
    test = pd.read_csv("data/test.csv")
    test.drop(columns="colour").to_csv("narrow.csv", index=False)
    test[:0].to_csv("empty.csv", index=False)
    assert "colour" in refusal(stacklab, "predict", "last", "narrow.csv")
    assert "empty.csv" in refusal(stacklab, "predict", "last", "empty.csv")
    assert "Did you mean 'test.csv'?" in refusal(stacklab, "predict", "last", "data/tset.csv")
    assert "input" in refusal(stacklab, "predict", "last", "narrow.csv", "--out", "narrow.csv")
