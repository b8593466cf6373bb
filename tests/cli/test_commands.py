"""What the command line prints, and how flags and a recipe make one run."""

import io
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pyte
import pytest

from stacklab.cli.flags import Flags
from stacklab.lab.runs import Lab

RUN = ("data", "--batch", "--models", "linear,tree", "--folds", 2, "--metric", "rmse")


@pytest.fixture(autouse=True)
def _data(make_folder):
    make_folder("regression")


def test_json_is_one_object_of_the_promised_shape(stacklab):
    result = stacklab(*RUN, "--json").json
    assert (result["task"], result["metric"]) == ("regression", "rmse")
    assert (result["submission"], result["notes"]) == ("submission.csv", [])
    assert result["fits"] == {"trained": 4, "reused": 0, "failed": 0}
    assert Path(".stacklab/runs", result["run"]).is_dir()
    linear, tree = result["models"]
    assert (linear["name"], linear["layer"], linear["status"]) == ("linear", 1, "done")
    assert 0 < linear["score"] < tree["score"]
    assert linear["seconds"] > 0
    stack = result["stack"]
    assert (stack["combiner"], stack["best_single"]) == ("auto", "linear")
    assert stack["gain"] == pytest.approx(linear["score"] - stack["score"])  # positive is better
    assert stack["gain_interval"][0] < stack["gain"] < stack["gain_interval"][1]


def test_a_folder_named_like_a_command_does_not_hide_it(stacklab, monkeypatch):
    monkeypatch.setattr("stacklab.cli.at_terminal", lambda: True)
    Path("models").mkdir()
    assert "lgbm" in stacklab("models").out


def test_a_log_gets_plain_lines_and_stdout_the_result(stacklab):
    done = stacklab(*RUN)
    assert "\x1b" not in done.out + done.err
    assert done.err.startswith("data: 120 rows, regression, rmse, cv, 2 folds\n")
    assert len(re.findall(r"^  \w+ fit \d/2: ", done.err, re.MULTILINE)) == 4
    lines = done.out.splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["model", "stack", "linear", "tree"]
    assert lines[-2].endswith("4 fits trained, 0 reused, 0 failed.")
    assert lines[-1] == "Wrote submission.csv."


def test_a_run_of_one_model_has_nothing_to_compare(stacklab):
    flags = ("data", "--batch", "--models", "linear", "--folds", 2)
    assert "There is one model, so there is nothing to compare." in stacklab(*flags).out
    assert stacklab(*flags, "--json").json["stack"]["verdict"] == "no clear gain"
    assert "optimistic: naive mode" in stacklab(*flags, "--mode", "naive").out


def test_the_list_of_runs_marks_an_optimistic_score_and_sets_it_against_no_leaderboard(stacklab):
    stacklab(*RUN)
    stacklab("export", "--model", "tree", "--oof", "outside")
    flags = "data --batch --folds 2 --models linear --oof outside --layer tree --combiner mean"
    assert stacklab(*flags.split(), "--json").json["stack"]["optimistic"]
    stacklab("runs", "last", "--leaderboard", 1)
    _header, clean, optimistic = stacklab("runs").out.splitlines()
    assert "(optimistic)" in optimistic and "optimistic" not in clean


@pytest.fixture
def terminal(monkeypatch):
    """Takes the place of stderr for a run's progress."""
    stream = io.StringIO()
    stream.isatty, stream.close = lambda: True, lambda: None
    monkeypatch.setattr("stacklab.run.progress._stderr_copy", lambda: stream)
    for name, value in {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)
    return stream


def test_a_terminal_gets_bars_that_leave_only_the_scores_behind(stacklab, terminal):
    assert stacklab(*RUN).status == 0
    pyte.Stream(screen := pyte.Screen(80, 24)).feed(terminal.getvalue().replace("\n", "\r\n"))
    assert "all fits" in terminal.getvalue()
    left = [line.split()[0] for line in screen.display if line.strip()]
    assert left[-2:] == ["linear:", "tree:"]
    assert not screen.cursor.hidden


def test_names_that_look_like_markup_or_escapes_are_shown_as_text(stacklab, terminal):
    name = "[bold]\x1b[2J"
    train = pd.read_csv("data/train.csv").rename(columns={"y": "[/x]"})
    train.to_csv("data/train.csv", index=False)
    Path("oof").mkdir()
    for half, rows in (("oof", 120), ("test", 30)):
        np.save(f"oof/{name}_{half}.npy", np.linspace(9, 11, rows))
    out = stacklab(*RUN, "--oof", "oof").out
    assert "'[/x]'" in terminal.getvalue()
    for shown in (out, terminal.getvalue()):
        assert r"[bold]\x1b[2J" in shown
        assert name not in shown


def asked(stacklab, *flags):
    Path("recipes").mkdir()
    Path("recipes/mine.toml").write_text(
        'data = "../data"\nout = "own.csv"\nmodels = "tree"\nlayer = ["linear"]\nfolds = 2\n'
        'seed = 7\nrefit = true\nkind = { b = "category" }'
    )
    assert stacklab("--batch", "--config", "recipes/mine.toml", *flags).status == 0
    return Lab(Path(".stacklab")).find("last").recipe()


def test_a_recipes_paths_are_relative_to_it(stacklab):
    assert asked(stacklab).layer == (("linear",),)
    assert Path("recipes/own.csv").exists()


def test_flags_override_the_recipe_and_leave_the_rest(stacklab):
    flags = "--models linear --seed 0 --refit=false --kind a=category --out here.csv"
    recipe = asked(stacklab, *flags.split())
    assert (recipe.models, recipe.seed, recipe.refit, recipe.folds) == (("linear",), 0, False, 2)
    assert recipe.kind == {"a": "category", "b": "category"}
    assert Path("here.csv").exists()


@pytest.mark.parametrize(("mode", "layers"), [("holdout", 0), ("cv", 0), ("Multilayer", 1)])
def test_another_mode_sets_the_recipes_layers_aside(stacklab, mode, layers):
    recipe = asked(stacklab, "--mode", mode)
    assert (recipe.mode, len(recipe.layer)) == (mode.lower(), layers)


def test_models_lists_the_catalogue_and_the_combiners(stacklab):
    lines = stacklab("models").out.splitlines()
    promised = "lgbm forest extra-trees tree svm linear gam knn mlp adaboost bagging xgboost "
    promised += "catboost auto greedy mean rank vote"
    assert set(promised.split()) <= {line.split()[0] for line in lines if line}


def test_help_as_a_word_is_not_taken_for_data(stacklab):
    assert stacklab("help", "export").out.startswith("Usage: stacklab export")


def test_help_names_every_flag_and_loads_no_heavy_library():
    script = (
        "import sys, stacklab, stacklab.cli\n"
        "assert stacklab.cli.main(['--help']) == stacklab.cli.main(['models']) == 0\n"
        "sys.exit(' '.join({'pandas', 'sklearn', 'lightgbm', 'textual'} & {*sys.modules}) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    flags = {f"--{field.name.replace('_', '-')}" for field in fields(Flags)}
    assert flags <= set(re.findall(r"--[\w-]+", done.stdout))
