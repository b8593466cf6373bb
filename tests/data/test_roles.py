"""Finding the files, the target and the id, and the columns that flags name."""

import numpy as np
import pytest

from stacklab.data.load import column_named, load, read_rows
from stacklab.data.sources import find_sources, samples
from stacklab.errors import InputError
from stacklab.recipe import Recipe

TRAIN = {"id": [1, 2, 3, 4], "x": [5, 6, 5, 7], "k": ["b", "a", "b", "c"], "y": [0, 1, 0, 1]}


@pytest.mark.parametrize(
    "names",
    [
        ("train.csv", "test.csv", "gender_submission.csv"),
        ("Train.CSV", "Test.CSV", "sampleSubmission.csv"),
        ("train.tsv", "test.tsv", "sample_submit.csv"),
        ("train.csv.zip", "test.parquet", "sample_submission (1).csv"),
        ("application_train.csv", "application_test.csv", "submission_format.csv"),
    ],
)
def test_files_are_found_by_their_usual_names(tmp_path, names):
    for name in (*names, "answers.csv", "submission.csv", "._train.csv"):
        (tmp_path / name).touch()
    found = find_sources(Recipe(data=tmp_path))
    assert (found.train.name, found.test.name, found.sample.name) == names


def test_two_training_files_are_not_guessed_between(tmp_path):
    for name in ("a_train.csv", "b_train.csv"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"a_train\.csv and b_train\.csv"):
        find_sources(Recipe(data=tmp_path))


@pytest.mark.parametrize(
    ("name", "target", "task", "rows"),
    [
        ("titanic", "survived", "binary", (981, 328)),
        ("wine", "cultivar", "multiclass", (133, 45)),
        ("diabetes", "progression", "regression", (331, 111)),
    ],
)
def test_the_bundled_samples_need_no_flag(name, target, task, rows):
    data = load(Recipe(data=samples()[name]))
    assert (data.schema.target, data.schema.id, data.schema.task) == (target, "id", task)
    assert (len(data.features), len(data.test)) == rows


@pytest.mark.parametrize("test", ["id,x\n3,1\n", "id,price,x\n3,,1\n"])
def test_the_target_is_the_column_that_the_test_file_does_not_give(loaded, test):
    data = loaded("id,price,x\n1,2.5,1\n2,3.5,1\n", test)
    assert (data.schema.target, list(data.features)) == ("price", ["x"])


def test_an_unclear_target_is_asked_for(refusal):
    assert "Pass --target: 'a', 'b'" in refusal("a,b\n1,2\n3,4\n")


@pytest.mark.parametrize("flag", ["target", "id", "drop", "weight", "group", "time"])
def test_a_mistyped_column_gets_a_suggestion(refusal, flag):
    message = refusal(TRAIN | {"price": [1, 2, 3, 4]}, **{flag: "prize"})
    assert f"--{flag}" in message
    assert "Did you mean 'price'?" in message


def test_a_first_column_of_measurements_is_not_the_id(loaded):
    data = loaded("age,x,y\n31,1,0\n45,1,1\n27,2,0\n")
    assert (data.schema.id, data.ids.tolist()) == (None, ["0", "1", "2"])
    assert list(data.features) == ["age", "x"]


def test_an_id_that_is_a_date_is_a_feature_too(loaded):
    train = "when,x,count\n2011-01-01 00:00,1,5\n2011-01-01 01:00,1,6\n"
    data = loaded(train, "when,x\n2011-01-20 03:00,1\n", "when,count\n2011-01-20 03:00,0\n")
    assert data.test_ids.tolist() == ["2011-01-20 03:00"]
    assert data.test["when"].dt.hour.tolist() == [3]


def test_the_row_numbers_that_pandas_saves_are_no_feature(loaded):
    assert list(loaded(",id,x,y\n0,7,1,0\n1,9,1,1\n").features) == ["x"]


def test_columns_that_weigh_or_split_rows_are_no_features(loaded):
    train = TRAIN | {"w": [1, 0, 2.5, 1], "part": [10, 9, 9, 10], "junk": [1, 2, 3, 4]}
    data = loaded(train, weight="w", group="k", fold_column="part", drop="junk")
    assert list(data.features) == ["x"]
    assert data.weights.tolist() == [1, 0, 2.5, 1]
    assert data.groups.tolist() == [1, 0, 1, 2]
    assert data.fold_codes.tolist() == [1, 0, 0, 1]


def test_times_are_ranked_as_dates(loaded):
    train = TRAIN | {"t": ["13/02/2024", "14/01/2024", "13/02/2024", "01/03/2023"]}
    assert loaded(train, time="t").times.tolist() == [2, 1, 2, 0]


@pytest.mark.parametrize(("flag", "bad"), [("weight", -1), ("weight", ""), ("time", "")])
def test_an_unusable_weight_or_time_is_refused_by_row(refusal, flag, bad):
    assert "row 3" in refusal(TRAIN | {"c": [1, 2, bad, 4]}, **{flag: "c"})


def test_a_column_that_gives_the_target_away_gets_a_warning(loaded):
    random = np.random.default_rng(0)
    y = np.sort(random.integers(0, 2, 300))
    noise = {"x": random.random(300), "flat": [1] * 300, "name": [f"n{n}" for n in range(300)]}
    data = loaded(noise | {"boat": np.array(["none", "yes"])[y], "y": y})
    assert [note for note in data.notes if "leak" in note] == [
        "Possible leak: the target can be predicted almost perfectly from 'boat'. "
        "If a column is not known at prediction time, leave it out with --drop."
    ]


def test_extra_rows_stand_last_and_are_not_scored(loaded):
    data = loaded(TRAIN, extra="Y,K,X\n1,d,9\n0,b,5\n")
    assert data.ids.tolist() == ["1", "2", "3", "4"]
    assert data.target.tolist() == [0, 1, 0, 1, 1]
    assert data.features.iloc[-1].tolist() == [9, "d"]
    assert any("1 row of extra.csv: copies" in note for note in data.notes)


def test_extra_rows_with_other_labels_are_refused(refusal):
    assert "Use the same labels" in refusal(TRAIN, extra="x,k,y\n1,a,yes\n2,a,no\n")


def test_new_rows_are_read_in_chunks_as_the_test_file_is(recipe_of):
    recipe = recipe_of(TRAIN, {"k": ["c", "z", "a"], "x": [1, "", 3], "id": ["07", "8", "9"]})
    data = load(recipe)
    chunks = list(read_rows(recipe.data / "test.csv", data.schema, recipe, chunk_rows=2))
    assert [ids.tolist() for ids, _ in chunks] == [["07", "8"], ["9"]]
    assert chunks[0][1].equals(data.test[:2])
    assert chunks[1][1].to_dict("list") == {"x": [3], "k": ["a"]}


def test_new_rows_without_a_feature_are_refused(recipe_of, tmp_path):
    recipe, path = recipe_of(TRAIN), tmp_path / "new.csv"
    path.write_text("id,x\n1,2\n")
    with pytest.raises(InputError, match=r"new\.csv lacks .*'k'"):
        list(read_rows(path, load(recipe).schema, recipe))


def test_a_model_may_name_features_but_not_the_target(loaded):
    schema = loaded(TRAIN).schema
    assert column_named("X", schema) == "x"
    with pytest.raises(InputError, match="is the target"):
        column_named("y", schema)


def test_a_coordinate_does_not_pass_for_the_target_by_its_name(loaded, refusal):
    points = {"X": [1, 2, 3, 4], "Y": [0.5, 1.5, 2.5, 3.5]}
    assert loaded(points).schema.target == "Y"
    assert "Pass --target" in refusal(points | {"target_2015": [0, 1, 0, 1]})
