"""Runs whose predictions a test can read back."""

from pathlib import Path

import pandas as pd
import pytest

from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import Lab


class Ran:
    def __init__(self, result):
        self.result, self.notes = result, " ".join(result["notes"])
        self.models = {model["name"]: model for model in result["models"] if model["layer"] == 1}
        self.artifacts = RunArtifacts(Lab(Path(".stacklab").absolute()).find(result["run"]))
        self.oof = self.artifacts.oof
        if result["submission"]:
            self.submission = pd.read_csv(result["submission"], index_col=0)


@pytest.fixture
def run(stacklab, tmp_path):
    """Run a folder with some flags and a recipe's text. `code` becomes the module `mine`."""

    def run(folder, flags="", recipe="", code=None):
        if code:
            (tmp_path / "mine.py").write_text(code, encoding="utf-8")
        (tmp_path / "recipe.toml").write_text(recipe, encoding="utf-8")
        outcome = stacklab(folder, "--batch", "--json", "--config", "recipe.toml", *flags.split())
        ran = Ran(outcome.json)
        assert [model["reason"] for model in ran.result["models"] if model["reason"]] == []
        return ran

    return run


@pytest.fixture
def write_folder(tmp_path):
    """Write frames as a competition folder, and number their rows in the column id."""

    def write(train, test=None, name="data"):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        for side, columns, first in (("train", train, 0), ("test", test, 100_000)):
            if columns is not None:
                frame = pd.DataFrame(columns)
                if "id" not in frame:
                    frame.insert(0, "id", range(first, first + len(frame)))
                frame.to_csv(folder / f"{side}.csv", index=False)
        return folder

    return write
