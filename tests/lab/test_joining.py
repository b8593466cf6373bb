"""Members that are not trained: those of --oof and of --from-lab."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

OUTSIDE = "--oof oof --metric auc"


@pytest.fixture
def tables(batch):
    """The training and test rows, each with the predictions `good` and `fair`."""
    Path("oof").mkdir()
    return {
        half: pd.read_csv(f"data/{file}.csv").assign(
            good=lambda t: 1 / (1 + np.exp(t.b / 2 - t.a)), fair=lambda t: 1 / (1 + np.exp(-t.a))
        )
        for half, file in (("oof", "train"), ("test", "test"))
    }


def save(tables, name, column):
    for half, table in tables.items():
        np.save(f"oof/{name}_{half}.npy", table[column].to_numpy(float))


def sources(result):
    return {model["name"]: model["source"] for model in result["models"]}


def test_outside_members_of_any_format_and_row_order_are_stacked_alone(batch, tables):
    save(tables, "array", "good")
    for half, table in tables.items():
        shuffled = table.sample(frac=1, random_state=0)
        shuffled[["id", "fair"]].to_csv(f"oof/{half}_text.csv", index=False)
        shuffled[["id"]].assign(p=shuffled.good**2).to_parquet(
            f"oof/arrow_{half}.parquet", index=False
        )
    result = batch(f"{OUTSIDE} --combiner mean", "none")

    train, test = tables.values()
    good, fair = (roc_auc_score(train.y, train[column]) for column in ("good", "fair"))
    scores = {model["name"]: model["score"] for model in result["models"]}
    assert scores == pytest.approx({"array": good, "text": fair, "arrow": good})
    assert result["fits"] == {"trained": 0, "reused": 0, "failed": 0}
    mean = (test.good + test.fair + test.good**2) / 3
    np.testing.assert_allclose(pd.read_csv("submission.csv").y, mean, rtol=1e-9)


def test_outside_members_join_the_first_layer_and_feed_the_next(batch, tables):
    save(tables, "mine", "good")
    result = batch(f"{OUTSIDE} --layer tree")
    assert sources(result) == {"linear": "trained", "mine": "outside", "tree": "trained"}
    assert not any("mine" in note for note in result["notes"])
    save(tables, "mine", "fair")
    assert batch(f"{OUTSIDE} --layer tree")["fits"] == {"trained": 3, "reused": 6, "failed": 0}


def test_an_outside_member_named_like_a_model_gets_a_name_of_its_own(batch, tables):
    save(tables, "linear", "good")
    assert sorted(sources(batch(OUTSIDE)).values()) == ["outside", "trained"]


def test_an_outside_member_named_like_a_later_model_is_kept_apart_from_it(batch, stacklab, tables):
    save(tables, "tree@2", "good")  # as `export --layer 2 --oof` names it
    result = batch(f"{OUTSIDE} --layer tree")
    assert len(set(result["combined"])) == len(result["models"]) == 3
    assert sum(model["weight"] for model in result["models"]) == pytest.approx(1)
    assert stacklab("export", "--model", "tree@2").status == 0
    assert not np.allclose(pd.read_csv("submission.csv").y, tables["test"].good)


def test_a_duplicate_is_named_and_left_out(batch, tables):
    save(tables, "first", "good")
    save(tables, "second", "good")
    result = batch(OUTSIDE, "none")
    assert list(sources(result)) == ["first"]
    assert "second is a duplicate of first, and is left out." in result["notes"]


@pytest.mark.parametrize("models", ["none", "linear"])
def test_a_member_that_was_predicted_in_sample_gets_a_warning(batch, tables, models):
    save(tables, "honest", "good")
    save(tables, "leaky", "good")
    np.save("oof/leaky_oof.npy", 0.7 * tables["oof"].y + 0.3 * tables["oof"].good)
    warned = [note.split()[0] for note in batch(OUTSIDE, models)["notes"] if "in-sample" in note]
    assert warned == ["leaky"]


@pytest.mark.parametrize("values", [np.full(119, 0.5), np.r_[np.nan, np.full(119, 0.5)]])
def test_a_faulty_member_is_refused_by_name_before_any_training(stacklab, tables, values):
    save(tables, "mine", "good")
    np.save("oof/mine_oof.npy", values)
    refused = stacklab("data", "--batch", "--models", "linear", *OUTSIDE.split())
    assert refused.status == 2
    assert "mine_oof.npy" in refused.err.splitlines()[-1]
    assert not Path(".stacklab/fits").exists()


def test_from_lab_stacks_stored_models_whatever_their_features(batch):
    predictions = []
    for flags, model in (("--drop a", "linear"), ("--drop b", "linear"), ("", "tree")):
        batch(f"--metric auc {flags}", model)
        predictions.append(pd.read_csv("submission.csv").y)
    result = batch("--metric auc --from-lab --combiner mean", "none")
    assert list(sources(result).values()) == ["stored"] * 3
    assert result["fits"]["trained"] == 0
    np.testing.assert_allclose(pd.read_csv("submission.csv").y, sum(predictions) / 3, atol=1e-9)


def test_from_lab_takes_neither_later_layers_nor_a_model_of_the_run_twice(batch):
    batch("--layer tree")
    assert sources(batch("--from-lab")) == {"linear": "trained"}


@pytest.mark.parametrize("flags", ["--seed 1", "--mode holdout", "--mode naive", "--positive 0"])
def test_from_lab_leaves_out_models_of_other_folds_or_classes(batch, flags):
    batch(flags, "tree")
    result = batch("--from-lab")
    assert sources(result) == {"linear": "trained"}
    assert any("--from-lab found no stored model" in note for note in result["notes"])


@pytest.mark.parametrize(("file", "column"), [("train", "id"), ("train", "y"), ("test", "id")])
def test_from_lab_leaves_out_models_of_other_ids_or_targets(batch, file, column):
    batch("--id id", "tree")
    table = pd.read_csv(f"data/{file}.csv")
    table.loc[7, column] = 1 - table.loc[7, column]
    table.to_csv(f"data/{file}.csv", index=False)
    assert sources(batch("--id id --from-lab")) == {"linear": "trained"}


@pytest.mark.parametrize("column", ["a", "colour"])
def test_from_lab_leaves_out_models_that_predicted_another_test_file(batch, column):
    batch(models="tree")
    table = pd.read_csv("data/test.csv")
    table.assign(**{column: table[column].to_numpy()[::-1]}).to_csv("data/test.csv", index=False)
    result = batch("--from-lab")
    assert sources(result) == {"linear": "trained"}
    assert any("tree predicted another test file" in note for note in result["notes"])


def test_from_lab_keeps_models_of_a_column_that_was_reworked_in_both_files(batch, stacklab):
    batch(models="tree")
    for file in ("data/train.csv", "data/test.csv"):
        pd.read_csv(file).eval("a = a * a").to_csv(file, index=False)
    result = batch("--from-lab --combiner mean")
    assert sources(result) == {"linear": "trained", "tree": "stored"}
    assert "The stored tree was trained on other values of 'a'." in result["notes"]
    assert "one file cannot serve both" in stacklab("predict", "last", "data/test.csv").err


def test_from_lab_leaves_out_a_damaged_member_with_a_note(batch):
    batch(models="tree")
    [member] = Path(".stacklab/members").iterdir()
    member.write_bytes(member.read_bytes()[:-30])
    result = batch("--from-lab")
    assert sources(result) == {"linear": "trained"}
    assert any(member.name in note for note in result["notes"])


def test_stacking_an_empty_lab_alone_is_refused(stacklab, make_folder):
    refused = stacklab(make_folder(), "--batch", "--from-lab", "--models", "none")
    assert refused.status == 2
    assert "no stored model" in refused.err.splitlines()[-1]


@pytest.mark.parametrize(
    "flags", ["--drop leak", "--weight leak", "--id leak", "--test narrow.csv"]
)
def test_a_stored_model_stays_out_if_it_reads_a_column_that_is_no_feature(batch, stacklab, flags):
    for file, first in (("train", 1), ("test", 500)):
        table = pd.read_csv(f"data/{file}.csv")
        numbers = first + np.arange(len(table)) + 1000 * table.get("y", 0)
        table.drop(columns="id").assign(leak=numbers, id=numbers).to_csv(
            f"data/{file}.csv", index=False
        )
    pd.read_csv("data/test.csv").drop(columns="leak").to_csv("narrow.csv", index=False)
    Path("recipe.toml").write_text('[model.honest]\nuse = "linear"\ncolumns = "a,b"')
    leaking = batch("--config recipe.toml --id id --metric auc", "tree,honest")
    assert leaking["stack"]["score"] > 0.99
    result = batch(
        f"--from-lab --metric auc {flags}" + ("" if "--id" in flags else " --id id"), "none"
    )
    assert sources(result) == {"honest": "stored"}
    assert any(note.startswith("The stored tree reads 'leak'") for note in result["notes"])
    assert stacklab("predict", "last", "data/test.csv").status == 0


def test_models_from_differently_engineered_files_stack_together(batch):
    for column, model in (("ratio", "tree"), ("product", "linear")):
        for file in ("data/train.csv", "data/test.csv"):
            table = pd.read_csv(file).drop(columns="ratio", errors="ignore")
            table.assign(**{column: table.a * table.b}).to_csv(file, index=False)
        result = batch("--from-lab", model)
    assert sources(result) == {"linear": "trained", "tree": "stored"}
    assert any("reads 'ratio', which this run lacks" in note for note in result["notes"])


def test_a_run_with_no_stored_model_left_is_refused(batch, stacklab):
    batch()
    flags = ["--folds=3", "--models=none", "--from-lab", "--drop=a"]
    refused = stacklab("data", "--batch", *flags)
    assert refused.status == 2
    assert "reads 'a'" in refused.err.splitlines()[-1]


def test_a_model_whose_extra_rows_may_share_this_runs_groups_stays_out(batch, make_folder):
    make_folder(site=np.arange(150) % 6, part=np.arange(150) % 3)
    more = pd.read_csv("data/train.csv")[:30]
    more.assign(a=more.a + 1, b=-more.b, id=more.id + 500).to_csv("more.csv", index=False)
    batch("--fold-column part --drop site --extra more.csv", "tree")
    joined = batch("--fold-column part --drop site --from-lab")
    assert sources(joined)["tree"] == "stored"
    assert any("tree was trained with --extra" in note for note in joined["notes"])
    grouped = batch("--fold-column part --group site --from-lab", "knn")
    assert sources(grouped) == {"knn": "trained", "linear": "stored"}
