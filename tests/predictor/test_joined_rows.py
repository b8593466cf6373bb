"""A run and its predictor file repeat its joins, without the side tables' files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stacklab as api
from stacklab.api.arguments import base_recipe, full_recipe
from stacklab.data.load import load
from stacklab.lab.runs import Lab

RUN = ["data", "--batch", "--models", "linear", "--folds", "2", "--json"]
JOINS = ["--join", "side/colours.csv:name=colour", "--join", "side/log.csv", "--time", "day"]


@pytest.fixture
def sides(make_folder, tmp_path):
    random = np.random.default_rng(1)
    make_folder("regression", day=np.arange(150) // 2, user=random.integers(0, 9, 150))
    colours = {"name": ["RED", "green", "blue"], "wave": [7.5, 5.5, 4.5], "w": [1, 5, 9]}
    log = {"user": random.integers(0, 9, 200), "day": random.integers(-5, 75, 200)}
    log |= {"x": random.normal(size=200), "item": random.choice(list("pqr"), 200)}
    tables = {"colours": pd.DataFrame(colours), "log": pd.DataFrame(log)}
    (tmp_path / "side").mkdir()
    for name, table in tables.items():
        table.to_csv(tmp_path / "side" / f"{name}.csv", index=False)
    return tables


def test_new_rows_are_joined_as_the_test_rows_were(stacklab, sides):
    stacklab(*RUN, *JOINS, "--weight", "w").json  # noqa: B018 (it asserts success)
    shutil.rmtree("side")
    assert stacklab("export", "--predictor", "p.stacklab").status == 0
    for source in ("last", "p.stacklab"):
        assert stacklab("predict", source, "data/test.csv").status == 0
        assert Path("predictions.csv").read_bytes() == Path("submission.csv").read_bytes()

    model, submitted = api.load("p.stacklab"), pd.read_csv("submission.csv")["y"]
    assert list(model.feature_names_in_) == ["a", "b", "colour", "day", "user"]
    row = pd.read_csv("data/test.csv").to_dict("records")[3]
    assert model.predict(row | {"wave": 99}) == pytest.approx([submitted[3]], rel=1e-5)
    with pytest.warns(UserWarning, match="pink|nothing") as caught:
        model.predict(row | {"colour": "pink"})
    assert any("colours.csv has nothing for 1 row" in str(one.message) for one in caught)
    with pytest.raises(ValueError, match=r"lacks 'user', by which log\.csv is joined"):
        model.predict({name: value for name, value in row.items() if name != "user"})

    train = pd.read_csv("data/train.csv")
    weights = train["colour"].map({"red": 1, "green": 5, "blue": 9})
    error = np.sqrt(np.average((model.predict(train) - train["y"]) ** 2, weights=weights))
    score = stacklab("evaluate", "p.stacklab", "data/train.csv", "--json").json["score"]
    assert score == pytest.approx(error, rel=1e-4)

    sides["log"].sample(frac=1, random_state=0).to_parquet("same.parquet")
    sides["log"].assign(x=3).to_csv("newer.csv", index=False)
    for file, is_same in (("same.parquet", True), ("newer.csv", False)):
        assert stacklab("predict", "p.stacklab", "data/test.csv", "--join", file).status == 0
        assert np.allclose(pd.read_csv("predictions.csv")["y"], submitted) == is_same
    sides["log"].drop(columns="x").to_csv("log.csv", index=False)
    refusals = {
        "lacks columns that log.csv had: 'x'": ["log.csv"],
        "Which side table": ["data/train.csv"],
        "is one of the input files": ["newer.csv", "--out", "newer.csv"],
    }
    for words, arguments in refusals.items():
        assert words in stacklab("predict", "last", "data/test.csv", "--join", *arguments).err


def test_a_run_keeps_track_of_its_side_tables(stacklab, sides):
    first = stacklab(*RUN, *JOINS).json["run"]
    for command in ([*RUN, *JOINS], ["export"], ["predict", "last", "data/test.csv"]):
        assert "one of the input files" in stacklab(*command, "--out", "side/log.csv").err
    stacklab("export", "--recipe", "kept/r.toml")
    assert '"../side/colours.csv:name=colour"' in Path("kept/r.toml").read_text()
    assert stacklab("--config", "kept/r.toml", "--batch", "--json").json["fits"]["trained"] == 0
    sides["log"][1:].to_csv("side/log.csv", index=False)
    assert stacklab(*RUN, *JOINS).json["fits"]["reused"] == 0
    second = stacklab(*RUN, *JOINS[2:]).json["run"]
    assert "colours.csv:name=colour" in stacklab("runs", first, second).out

    Path("moved").mkdir()
    for name in (".stacklab", "data", "side"):
        shutil.move(name, "moved")
    assert Lab(Path("moved/.stacklab")).find(second).recipe().join_files == [
        Path.cwd() / "moved/side/log.csv"
    ]


def test_python_takes_side_tables_as_frames_and_paths(sides, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = (pd.read_csv(f"data/{name}.csv") for name in ("train", "test"))
    train["y"] = pd.cut(train["y"], 3, labels=["low", "mid", "high"])
    test["a"] = test["a"].astype(str)  # which has to be converted

    def loaded(join):
        arguments = {"data": train, "test": test, "join": join, "metric": "qwk"}
        return load(full_recipe(arguments, base_recipe(arguments)))

    colours = (sides["colours"], "name=colour")
    data = loaded({"colours": colours, "visits": (sides["log"], "user:summary")})
    assert {"wave", "visits_count"} <= set(data.test)
    assert data.schema.classes == ("low", "mid", "high")
    assert "side2_count" in loaded([colours, (sides["log"], "user:summary")]).test
    assert "wave" in loaded(colours).test
    assert "wave" in loaded((Path("side/colours.csv"), "name=colour")).test
    assert "wave" in loaded(sides["colours"].rename(columns={"name": "colour"})).test
    with pytest.raises(ValueError, match="`join` must be a pandas or polars data frame or a path"):
        loaded([3])


def test_runs_share_their_side_tables_and_cleaning_keeps_them(stacklab, sides):
    for seed in "12":
        assert stacklab(*RUN, *JOINS, "--seed", seed).status == 0
    stacklab("clean", "last", "--yes")
    assert len(list(Path(".stacklab/runs").iterdir())) == 1
    stored = list(Path(".stacklab/rows").iterdir())
    assert len(stored) == 6  # keys and values of two, and the samples of training and test rows
    assert stacklab("predict", "last", "data/test.csv").status == 0
    for file in stored:
        file.unlink()
    assert "missing from the lab" in stacklab("predict", "last", "data/test.csv").err
