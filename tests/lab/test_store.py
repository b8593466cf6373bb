"""What the lab reuses, and what it never does."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

MINE = """
from sklearn.linear_model import LogisticRegression
from settings import STRENGTH

class Mine(LogisticRegression):
    def fit(self, X, y):
        self.class_weight = {1: STRENGTH}
        return super().fit(X, y)
"""


def counts(result):
    return result["fits"]["trained"], result["fits"]["reused"]


def test_only_what_is_new_is_trained(batch):
    assert counts(batch()) == (3, 0)
    assert counts(batch(models="linear,tree")) == (3, 3)
    assert counts(batch("--combiner greedy --metric auc", "tree,linear")) == (0, 6)
    assert counts(batch("--refit", "linear,tree")) == (2, 6)
    assert counts(batch("--layer linear", "linear,tree")) == (6 + 3, 6)  # with nested fits
    assert counts(batch("--layer linear,tree", "linear,tree")) == (3, 15)


def test_a_later_layer_is_trained_again_when_the_one_below_changes(batch):
    batch("--layer linear")
    assert counts(batch("--layer linear", "linear,tree")) == (9, 6)


def test_the_names_of_folders_and_models_do_not_count(batch, stacklab):
    batch()
    shutil.move("data", "moved")
    shutil.move(".stacklab", "lab")
    Path("recipe.toml").write_text('folds = 3\n[model.renamed]\nuse = "linear"')
    again = stacklab("moved", "--batch", "--json", "--config", "recipe.toml", "--lab", "lab")
    assert counts(again.json) == (0, 3)


@pytest.mark.parametrize(("file", "column"), [("train", "a"), ("train", "y"), ("test", "a")])
def test_one_changed_cell_reuses_nothing(batch, file, column):
    batch()
    table = pd.read_csv(f"data/{file}.csv")
    table.loc[7, column] = 1 - table.loc[7, column]
    table.to_csv(f"data/{file}.csv", index=False)
    assert counts(batch()) == (3, 0)


@pytest.mark.parametrize("flags", ["--seed 1", "--drop b", "--positive 0", "--kind w=category"])
def test_other_folds_columns_or_classes_reuse_nothing(batch, make_folder, flags):
    make_folder(w=[1, 2, 3] * 50)
    batch()
    assert counts(batch(flags)) == (3, 0)


def test_other_weights_reuse_nothing(batch, make_folder):
    make_folder(w=[1, 2, 3] * 50)
    batch("--drop w")
    assert counts(batch("--weight w")) == (3, 0)


def test_another_parameter_reuses_nothing(batch):
    for depth in (2, 3):
        Path("recipe.toml").write_text(f'[model.t]\nuse = "tree"\nparams.max_depth = {depth}')
        assert counts(batch("--config recipe.toml", "t")) == (3, 0)


def test_another_library_version_reuses_nothing(batch, monkeypatch):
    batch()
    monkeypatch.setattr("stacklab.engine.cache_keys.versions", lambda *_: {"scikit-learn": "99"})
    assert counts(batch()) == (3, 0)


@pytest.mark.parametrize("edited", ["mine.py", "settings.py"])
def test_an_edit_to_a_users_model_or_to_what_it_imports_reuses_nothing(batch, edited):
    Path("mine.py").write_text(MINE)
    Path("settings.py").write_text("STRENGTH = 1.0\n")
    assert counts(batch(models="mine:Mine,linear")) == (6, 0)
    Path(edited).write_text(Path(edited).read_text() + "STRENGTH = 0.01\n")
    del sys.modules["mine"], sys.modules["settings"]
    assert counts(batch(models="mine:Mine,linear")) == (3, 3)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("shelf", ["fits", "models"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-30], flipped])
def test_a_damaged_entry_is_trained_again_with_a_note(batch, shelf, damage):
    batch("--metric logloss --out whole.csv")
    entry = min(Path(".stacklab", shelf).iterdir())
    entry.write_bytes(damage(entry.read_bytes()))
    mended = batch("--metric logloss")
    assert counts(mended) == (1, 2)
    assert "Some stored fits were damaged, and are trained again." in mended["notes"]
    assert Path("submission.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert counts(batch()) == (0, 3)


@pytest.mark.parametrize(
    "command",
    ["data --batch", "compare data", "runs", "clean --yes", "export", "predict last data/test.csv"],
)
def test_a_lab_of_a_newer_format_is_refused_and_left_alone(stacklab, make_folder, command):
    make_folder()
    (lab := Path(".stacklab")).mkdir()
    (lab / "lab.json").write_text('{"format": 2}')
    refused = stacklab(*command.split())
    assert refused.status == 2
    assert "newer format" in refused.err
    assert list(lab.iterdir()) == [lab / "lab.json"]
