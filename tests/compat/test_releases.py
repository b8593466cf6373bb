"""What earlier releases stored or offered keeps working. Their folders are never edited."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

FLAGS = """--test --sample --extra --target --id --drop --weight --task --positive --metric --kind
--drop-unlabelled --sep --encoding --decimal --date-order --header-row --sheet --mode --models
--layer --combiner --passthrough --refit --tune --oof --from-lab --folds --repeats --group --time
--fold-column --seed --budget --fit-timeout --jobs --cluster --config --lab --out --json --demo
--batch --version"""


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.[0-9]/")), ids=lambda path: path.name)
def then(request, tmp_path, stacklab):
    """A release's folder. A copy of it is the working folder."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return request.param


def within(old, new):
    """Every key of the old JSON is in the new, with a value of the same type."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return all(map(within, old, new))
    return old is None or type(old) is type(new)  # null stands for a figure that a run lacks


def test_a_stored_run_is_listed_with_its_result_and_remarks(then, stacklab):
    [run] = stacklab("runs", "--json", "--lab", "lab").json
    assert (run["state"], run["note"], run["leaderboard"]) == ("finished", "kept", 0.75)
    old = json.loads((then / "result.json").read_text())
    assert old["stack"].items() <= run["result"]["stack"].items()


def test_a_stored_run_exports_the_same_bytes(then, stacklab):
    assert stacklab("export", "--lab", "lab", "--out", "now.csv").status == 0
    assert Path("now.csv").read_bytes() == (then / "submission.csv").read_bytes()
    assert stacklab("export", "--lab", "lab", "--layer", 1, "--oof", "now").status == 0
    for file in (then / "exported").iterdir():
        assert Path("now", file.name).read_bytes() == file.read_bytes()


def test_stored_models_predict(then, predicts):
    if predicts("last"):
        new, old = (
            [float(line.split(",")[1]) for line in path.read_text().splitlines()[1:]]
            for path in (Path("predictions.csv"), then / "submission.csv")
        )
        assert new == pytest.approx(old)


@pytest.mark.parametrize("source", [["--from-lab", "--lab", "lab"], ["--oof", "exported"]])
def test_stored_and_exported_members_join_a_new_stack(then, stacklab, source):
    flags = ["--models", "none", "--mode", "cv", *source]
    new = stacklab("--config", "recipe.toml", "--batch", "--json", *flags).json
    old = json.loads((then / "result.json").read_text())
    scores = {model["name"]: model["score"] for model in old["models"] if model["layer"] == 1}
    assert {model["name"]: model["score"] for model in new["models"]} == pytest.approx(scores)


def test_a_stored_run_is_compared_with_a_new_one_by_its_columns(then, stacklab):
    [old] = Path("lab/runs").iterdir()
    Path("more.py").write_text("def columns(rows): return rows.assign(new=1.5, age=rows.age + 1)")
    flags = ["--models", "linear", "--mode", "cv", "--features", "more:columns", "--lab", "lab"]
    assert stacklab("--config", "recipe.toml", "--batch", *flags).status == 0
    printed = stacklab("runs", old.name, "last", "--lab", "lab").out
    assert "\nColumns added: 'new' (number).\nColumns with other values: 'age'.\n\n" in printed


def test_members_that_0_1_trained_with_extra_rows_stay_out(stacklab, tmp_path):
    shutil.copytree(Path(__file__).parent / "0.1", tmp_path, dirs_exist_ok=True)
    [recipe] = Path("lab/runs").glob("*/recipe.toml")
    recipe.write_text(f'extra = "original.csv"\n{recipe.read_text()}')
    flags = ["--models", "none", "--mode", "cv", "--from-lab", "--lab", "lab"]
    refused = stacklab("--config", "recipe.toml", "--batch", *flags)
    assert refused.status == 2
    assert "release 0.1 with --extra" in refused.err.splitlines()[-1]


def test_a_later_layer_of_0_1_gets_no_verdict_beside_a_new_run(stacklab, tmp_path):
    shutil.copytree(Path(__file__).parent / "0.1", tmp_path, dirs_exist_ok=True)
    old = json.loads(Path("result.json").read_text())["run"]
    flags = ["--models", "bayes", "--mode", "cv", "--lab", "lab"]
    new = stacklab("--config", "recipe.toml", "--batch", "--json", *flags).json["run"]
    assert "a run's score is optimistic" in stacklab("runs", old, new, "--lab", "lab").out


def test_a_recipe_runs_and_the_json_keeps_its_keys(then, stacklab):
    new = stacklab("--config", "recipe.toml", "--batch", "--json").json
    assert within(json.loads((then / "result.json").read_text()), new)
    assert {model["status"] for model in new["models"]} == {"done"}


def test_a_program_runs(then):
    assert "stack" in runpy.run_path("program.py")


def test_the_flags_are_all_there(stacklab):
    assert set(FLAGS.split()) <= set(stacklab("--help").out.replace(",", " ").split())
