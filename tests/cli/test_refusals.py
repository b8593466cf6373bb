"""Bad input gets one line on stderr and exit status 2."""

import random
from pathlib import Path

import pytest
import tomli_w

from stacklab.recipe import Model, Recipe


@pytest.fixture(autouse=True)
def _data(make_folder):
    make_folder(rows=40)


def refusal(outcome):
    assert (outcome.status, outcome.out) == (2, "")
    [line] = outcome.err.splitlines()
    assert line.startswith("stacklab: ")
    assert not Path(".stacklab").exists()
    return line


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ("dta", "data"),
        ("data --test data/tset.csv", "test.csv"),
        ("data --models linear,lgmb", "lgbm"),
        ("data --layer forrest", "forest"),
        ("data --combiner gredy", "greedy"),
        ("data --metric acuracy", "accuracy"),
        ("data --mode holdot", "holdout"),
        ("data --task binery", "binary"),
        ("data --kind a=numbr", "number"),
        *((f"data --{f} color", "colour") for f in ("target", "id", "drop", "group", "weight")),
        ("data --metrc auc", "--metric"),
        ("exprot", "export"),
    ],
)
def test_a_typo_gets_a_suggestion(stacklab, command, meant):
    line = refusal(stacklab(*command.split(), "--batch", "--json"))
    assert meant in line.partition("Did you mean")[2]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("", "--demo"),
        ("data --demo", "not both"),
        ("data --folds 1", "folds"),
        ("data --folds many", "--folds"),
        ("data --models linear tree", "commas"),
        ("data --models none", "--oof"),
        ("data --kind a", "COL=KIND"),
        ("data --time a --repeats 2", "--time cannot go with --repeats"),
        ("data --out data", "is a folder"),
        ("data --lab data/train.csv", "--lab"),
        ("data --config none.toml", "There is no recipe none.toml"),
        ("data --target \x1b[2J", r"\x1b[2J"),
    ],
)
def test_bad_usage_says_what_to_change(stacklab, command, said):
    assert said in refusal(stacklab(*command.split(), "--batch"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("folds = ", "recipe.toml cannot be read as a TOML recipe"),
        ('metrik = "auc"', "recipe.toml: Unknown key 'metrik'. Did you mean 'metric'?"),
        ('folds = "five"', "recipe.toml: folds: "),
        ("[model.a]\nparams = {}", "recipe.toml: model.a.use: "),
        ('[model.a]\nuse = "tree"\ncolums = "a"', "Did you mean 'columns'?"),
        ('[model.a]\nuse = "tre"', "Did you mean 'tree'?"),
        ('[model.a]\nuse = "tree"\nparams.max_dept = 1', "Did you mean 'max_depth'?"),
        ('[model.a]\nuse = "absent:Model"', "Cannot load 'absent:Model'"),
    ],
)
def test_a_broken_recipe_says_where(stacklab, text, said):
    Path("recipe.toml").write_text(text)
    assert said in refusal(stacklab("data", "--batch", "--config", "recipe.toml"))


def test_a_faulty_flag_is_not_blamed_on_the_recipe(stacklab):
    Path("recipe.toml").write_text("folds = 3")
    line = refusal(stacklab("data", "--batch", "--config", "recipe.toml", "--mode", "holdot"))
    assert line == "stacklab: Unknown mode 'holdot'. Did you mean 'holdout'?"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_without_a_terminal_it_says_to_pass_batch(stacklab, flags):
    assert "Pass --batch" in refusal(stacklab("data", *flags))


@pytest.mark.parametrize("out", ["data/train.csv", "data/../data/test.csv", "link", "recipe.toml"])
def test_out_never_overwrites_an_input(stacklab, out):
    Path("link").symlink_to("data/train.csv")
    Path("recipe.toml").write_text("folds = 3")
    before = Path(out).read_bytes()
    line = refusal(stacklab("data", "--batch", "--config", "recipe.toml", "--out", out))
    assert "is one of the input files" in line
    assert Path(out).read_bytes() == before


ODD = [
    *("", " ", ",", ":", "a", "y", "id", "none", "a:b", "é\n\x1b", "\0", "x" * 300, "data"),
    *(0, -1, 2, 2**63 - 1, 0.5, float("nan"), float("inf"), True),
    *([], [""], ["a", "a"], [[]], [["m"]], [1, "b"], [-1]),
    *({}, {"a": 1}, {"a": []}, {"": "a"}, {"a": {"low": 1}}, {"max_depth": {"low": 2, "high": 1}}),
]


def malformed(chance):
    """A sound recipe with odd values for a key or two. It names no cluster to connect to."""
    model = {"use": "tree"}
    keys = {"data": "data", "folds": 2, "model": {"m": model}}
    places = [(keys, key) for key in Recipe.model_fields if key != "cluster"]
    places += [(model, key) for key in Model.model_fields]
    for section, key in chance.sample(places, chance.randint(1, 2)):
        section[key] = chance.choice(ODD)
    return tomli_w.dumps(keys)


def test_no_malformed_recipe_gets_a_traceback(stacklab):
    chance = random.Random(0)
    for _ in range(80):
        Path("recipe.toml").write_text(text := malformed(chance), encoding="utf-8")
        outcome = stacklab("--batch", "--config", "recipe.toml")
        assert "Traceback" not in outcome.err, text
        assert "The run failed with" not in outcome.err, text
        assert outcome.status == 0 or outcome.err.splitlines()[-1].startswith("stacklab: "), text
