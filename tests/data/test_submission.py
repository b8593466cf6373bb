import numpy as np
import pytest

from stacklab.data.sources import find_sources
from stacklab.errors import RunError

BINARY = {"id": range(6), "x": [3, 1, 4, 1, 5, 9], "y": [0, 1] * 3}
THREE = BINARY | {"y": ["C", "CL", "D"] * 2}
REGRESSION = BINARY | {"y": [0.5, 1, 2, 3, 4, 5]}
TEST = {"id": [30, 10, 20], "x": [3, 1, 2]}


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "07", "7"],
        ["9007199254740993", "9007199254740992", "1"],
        ["1.10", "1.1", "1e3"],
        ["0013_01", "0013_02", "NA"],
        ["a", "A", "東京"],
    ],
)
@pytest.mark.parametrize("with_sample", [False, True])
def test_ids_are_written_back_unchanged(loaded, submitted, ids, with_sample):
    step = -1 if with_sample else 1
    sample = {"id": ids[::step], "y": [0] * 3} if with_sample else None
    data = loaded(REGRESSION, TEST | {"id": ids}, sample)
    rows = [f"{ids[0]},1.5", f"{ids[1]},2.5", f"{ids[2]},3.5"]
    assert submitted(data, [1.5, 2.5, 3.5]).splitlines() == ["id,y", *rows[::step]]


def test_each_id_keeps_its_prediction_in_the_samples_order(loaded, submitted):
    data = loaded(REGRESSION, TEST, "id,y\n20,0\n30,0\n10,0\n")
    assert submitted(data, data.test["x"]) == "id,y\n20,2.0\n30,3.0\n10,1.0\n"


def test_the_probability_of_the_positive_class_is_written(loaded, submitted):
    data = loaded(BINARY, TEST, "id,y\n30,0\n10,1\n20,0\n", metric="auc")
    assert submitted(data, [0.05, 0.5, 1]) == "id,y\n30,0.05\n10,0.5\n20,1.0\n"


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("30\t0\n10\t1\n20\t0\n", "30\t1\n10\t0\n20\t0\n"),
        ("10,0\n20,1\n30,0\n", "10,0\n20,0\n30,1\n"),
        ("ID;Answer\r\n30;0\r\n10;0\r\n20;0\r\n", "ID;Answer\n30;1\n10;0\n20;0\n"),
        ("y,id\n0,10\n0,20\n0,30\n", "y,id\n0,10\n0,20\n1,30\n"),
        ("key,y\n10,0\n20,0\n30,0\n", "key,y\n10,0\n20,0\n30,1\n"),
        ("y\n0\n0\n0\n", "y\n1\n0\n0\n"),
    ],
)
def test_the_sample_decides_header_separator_and_columns(loaded, submitted, sample, expected):
    assert submitted(loaded(BINARY, TEST, sample, metric="accuracy"), [1, 0, 0]) == expected


def test_a_sample_may_number_the_rows_of_a_test_file_without_ids(loaded, submitted):
    data = loaded("x,y\n5,0\n5,1\n", "x\n8\n8\n", "ImageId,Label\n1,0\n2,0\n")
    assert submitted(data, [1, 0]) == "ImageId,Label\n1,1\n2,0\n"


@pytest.mark.parametrize("form", ["{}", "y_{}", "{}_proba", "prob {}"])
def test_class_columns_are_filled_by_name(loaded, submitted, form):
    names = [form.format(label) for label in ("D", "C", "CL")]
    data = loaded(THREE, TEST, {"id": TEST["id"], **dict.fromkeys(names, (0.3,) * 3)})
    lines = submitted(data, [[0.5, 0.125, 0.375]] * 3).splitlines()
    assert lines[:2] == [",".join(["id", *names]), "30,0.375,0.5,0.125"]


def test_two_class_columns_are_filled_whichever_class_is_positive(loaded, submitted):
    sample = {"id": TEST["id"], "y_0": [0.5] * 3, "y_1": [0.5] * 3}
    data = loaded(BINARY, TEST, sample, positive="0")
    assert submitted(data, [0.9] * 3).splitlines()[1] == "30,0.9,0.1"


def test_a_ranking_is_its_labels_with_spaces_between(loaded, submitted):
    data = loaded(THREE, TEST, metric="map@2")
    assert submitted(data, [[2, 0], [0, 1], [1, 2]]) == "id,y\n30,D C\n10,C CL\n20,CL D\n"


def test_without_a_test_file_there_is_nothing_to_submit(loaded):
    data = loaded(BINARY)
    assert (data.test, data.test_ids, data.submission_format, data.order) == (None,) * 4


@pytest.mark.parametrize(
    ("sample", "said"),
    [
        ("id,y\n30,0\n10,0\n", "lacks the id '20'"),
        ("id,y\n30,0\n10,0\n99,0\n", "column 'id': '99' is not in test.csv"),
        ("id,y\n30,0\n10,0\n20,0\n10,0\n", "repeats the id '10'"),
        ("id\n30\n10\n20\n", "no prediction column"),
        ("y\n0\n0\n0\n0\n", "has 4 rows and test.csv has 3"),
    ],
)
def test_a_sample_of_other_rows_is_refused(refusal, sample, said):
    assert said in refusal(BINARY, TEST, sample)


@pytest.mark.parametrize(("ids", "said"), [([7, 8, 7], "also in row 1"), ([7, "", 9], "is blank")])
def test_test_ids_must_tell_rows_apart(refusal, ids, said):
    assert said in refusal(BINARY, TEST | {"id": ids}, id="id")


def test_probabilities_of_three_classes_do_not_fit_one_column(refusal):
    sample = {"id": TEST["id"], "y": ["C"] * 3}
    assert "a column for each of the 3 classes" in refusal(THREE, TEST, sample, metric="logloss")


@pytest.mark.parametrize(
    ("train", "metric", "answer", "said"),
    [
        (REGRESSION, "rmse", [1, np.nan, 2], "'10' has no finite"),
        (REGRESSION, "rmse", [1, 2, np.inf], "'20' has no finite"),
        (REGRESSION, "rmsle", [-0.1, 1, 2], "'30' has a negative"),
        (BINARY, "auc", [0, 1.1, 1], "'10' has a probability outside"),
        (BINARY, "accuracy", [0, 2, 1], "'10' has a class that training lacks"),
        (BINARY, "accuracy", [0, 0.5, 1], "'10' has a class that training lacks"),
        (THREE, "logloss", [[0.5, 0.5, 0.5]] * 3, "do not sum to 1"),
        (THREE, "logloss", [0.5] * 3, "shape"),
        (THREE, "map@2", [[0, 1], [1, 1], [0, 1]], "'10' has one label twice"),
    ],
)
def test_a_wrong_answer_is_never_written(loaded, submitted, train, metric, answer, said):
    with pytest.raises(RunError, match=said):
        submitted(loaded(train, TEST, metric=metric), answer)


def test_every_input_is_known_so_that_no_output_replaces_it(recipe_of):
    recipe = recipe_of(BINARY, TEST, {"id": TEST["id"], "y": [0] * 3}, BINARY)
    assert set(find_sources(recipe).paths) == set(recipe.data.iterdir())
