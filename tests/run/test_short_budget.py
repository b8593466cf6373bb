"""A budget that is short for its table. The limits are lowered, so that a small table will do."""

import time
from pathlib import Path

import numpy as np
import pytest

from stacklab import recipe
from stacklab.data.load import load
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe
from stacklab.run import short_budget

ROWS = 2000


@pytest.fixture(autouse=True)
def folder(make_folder, monkeypatch):
    limits = {"_FEWEST_ROWS": 1000, "_ROWS": 200, "_RARER_ROWS": 20, "_GROUPS": 10}
    for name, value in (limits | {"_FOLDS_SHARE": 0}).items():
        monkeypatch.setattr(short_budget, name, value)
    monkeypatch.setattr("stacklab.engine.model_search._MEMBERS", (2, 2))
    monkeypatch.setattr("stacklab.cli.commands.BEGAN", time.monotonic())
    rows = np.arange(ROWS + 30)
    return make_folder(rows=ROWS, site=rows % 8, shop=rows % 50, rare=(rows % 100 == 0) * 1)


@pytest.mark.parametrize(
    ("keys", "share"),
    [
        ({}, 0.1),
        ({"holdout_share": 0.3}, 0.3),
        ({"group": "shop"}, 0.2),
        ({"group": "site"}, None),
        ({"target": "rare", "drop": "y"}, None),
        ({"folds": 5}, None),
        ({"mode": "cv"}, None),
        ({"models": "lgbm"}, None),
        ({"from_lab": True}, None),
        ({"budget": None}, None),
    ],
    ids=str,
)
def test_rows_are_held_out_only_if_the_folds_are_open_and_so_few_can_score(
    folder, tmp_path, keys, share
):
    asked = Recipe(**{"data": folder, "budget": 5, "jobs": 2} | keys)
    (tmp_path / "stored.toml").write_text(asked.replace(seed=1).to_toml())  # as the app passes it
    used = short_budget.with_suited_folds(recipe.load(tmp_path / "stored.toml"), load(asked), 5)
    assert (used.holdout_share if used.mode == "holdout" else None) == share


def test_the_run_says_so_and_its_recipe_repeats_it(stacklab):
    result = stacklab("data", "--batch", "--json", "--budget", 600, "--jobs", 1).json
    assert any("10% of them are held out" in note for note in result["notes"])
    assert Lab(Path(".stacklab")).find("last").recipe().mode == "holdout"
    stacklab("export", "--recipe", "again.toml")
    stacklab("--config", "again.toml", "--batch", "--lab", "other", "--out", "again.csv")
    assert Path("again.csv").read_bytes() == Path("submission.csv").read_bytes()


def test_a_budget_that_cannot_be_met_says_so_first_and_trains_on_a_sample(stacklab, monkeypatch):
    monkeypatch.setattr("stacklab.run.preflight._MOST_BYTES_A_SECOND", 1000)
    monkeypatch.setattr("stacklab.engine.model_search._FEWEST_SAMPLED", 1000)
    outcome = stacklab("data", "--batch", "--budget", 0.01, "--jobs", 1)
    assert outcome.err.startswith("note: A budget of 0.01 s is unlikely to be met")
    assert outcome.err.index("cannot be met") < outcome.err.index("fit 1/1")
    [model] = Lab(Path(".stacklab")).find("last").replay_recipe().model.values()
    assert model.max_rows == 1000
