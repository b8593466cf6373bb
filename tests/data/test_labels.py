"""The target: its labels, task, positive class and metric."""

import numpy as np
import pytest

TEST = {"id": [101, 102], "x": [1, 2]}


def train(labels, name="y"):
    return {"id": range(len(labels)), "x": range(len(labels)), name: labels}


@pytest.mark.parametrize(
    "labels",
    [
        ("-1", "1"),
        ("1", "2"),
        ("3", "7", "20"),
        ("False", "True"),
        ("FALSE", "TRUE"),
        ("no", "yes"),
        ("0.0", "1.0"),
        ("01", "02", "10"),
        ("いいえ", "はい"),
        ("High", "NA", "None"),
    ],
)
def test_the_submission_spells_labels_as_training_does(loaded, submitted, labels):
    data = loaded(train(labels[::-1] * 6), TEST)
    assert data.schema.classes == labels
    assert submitted(data, [len(labels) - 1, 0]) == f"id,y\n101,{labels[-1]}\n102,{labels[0]}\n"


@pytest.mark.parametrize("metric", ["f1", "auc"])
def test_no_and_yes_are_scored_as_0_and_1(loaded, metric):
    data = loaded(train(["yes", "no", "no", "yes"]), metric=metric)
    assert data.target.tolist() == [1, 0, 0, 1]
    assert "The positive class is 'yes'" in " ".join(data.inferred)


def test_the_positive_class_can_be_set(loaded, submitted):
    data = loaded(train(["yes", "no", "no", "yes"]), TEST, positive="no")
    assert data.target.tolist() == [0, 1, 1, 0]
    assert submitted(data, [1, 0]) == "id,y\n101,no\n102,yes\n"


def test_an_unknown_positive_class_is_refused_with_the_choices(refusal):
    assert "'no', 'yes'" in refusal(train(["yes", "no"] * 3), positive="maybe")


def test_a_rare_class_keeps_its_column_and_is_named(loaded, submitted):
    data = loaded(train(["a"] * 20 + ["c"] * 20 + ["b"]), TEST, metric="logloss")
    assert any("Rare classes" in note and "'b'" in note for note in data.notes)
    text = submitted(data, [[0.5, 0.125, 0.375], [1, 0, 0]])
    assert text == "id,y_a,y_b,y_c\n101,0.5,0.125,0.375\n102,1.0,0.0,0.0\n"


@pytest.mark.parametrize("bad", ["", "inf", "-Infinity", "NaN", "NA", "?", "1e300"])
@pytest.mark.parametrize("values", [[1.5, 2.5, 3.5, 4.5], [0, 1, 0, 1]])
def test_a_row_without_a_target_is_refused_or_dropped_on_request(loaded, refusal, bad, values):
    table = train([*values[:2], bad, *values[2:]])
    message = refusal(table)
    assert "train.csv, row 3" in message
    assert "--drop-unlabelled" in message
    data = loaded(table, drop_unlabelled=True)
    assert data.target.tolist() == values
    assert data.ids.tolist() == ["0", "1", "3", "4"]
    assert data.features["x"].tolist() == [0, 1, 3, 4]


def test_a_blank_among_word_labels_is_refused(refusal):
    assert "row 2" in refusal(train(["cat", "", "dog", "cat"]))


@pytest.mark.parametrize(
    ("labels", "options", "task"),
    [
        ([1, 2, 3, 4, 5] * 4, {"metric": "rmse"}, "regression"),
        ([1, 2, 3, 4, 5] * 4, {"metric": "qwk"}, "multiclass"),
        ([1, 2, 3, 4, 5] * 4, {"task": "regression"}, "regression"),
        ([1, 2, 3, 4, 5] * 4, {}, "multiclass"),
        ([0, 1] * 4, {"metric": "mae"}, "regression"),
        ([0.5, 1.5, 2.25] * 4, {}, "regression"),
        (list(range(30)) * 3, {}, "regression"),
        (list(range(30)) * 3, {"metric": "accuracy"}, "multiclass"),
    ],
)
def test_the_task_follows_the_flags_and_then_the_values(loaded, labels, options, task):
    data = loaded(train(labels), **options)
    assert data.schema.task == task
    assert data.target.dtype == (np.float64 if task == "regression" else np.int64)


@pytest.mark.parametrize(
    ("labels", "answers", "metric"),
    [
        (["0", "1"], {"y": [0, 1]}, "accuracy"),
        (["0", "1"], {"y": [0.5, 0.5]}, "auc"),
        (["a", "b", "c"], {"a": [1, 1], "b": [0, 0], "c": [0, 0]}, "logloss"),
        (["a", "b", "c"], {"y": ["a b c", "a b c"]}, "map@3"),
        (["a a", "b b", "c c"], {"y": ["a a", "a a"]}, "accuracy"),
        (["1", "2", "3"], {"y": [1.5, 1.5]}, "rmse"),
    ],
)
def test_without_a_flag_the_sample_picks_the_metric(loaded, labels, answers, metric):
    data = loaded(train(labels * 6), TEST, {"id": TEST["id"], **answers})
    assert data.metric.name == metric
    assert f"The metric is {metric}" in " ".join(data.inferred)


def test_labels_in_another_letter_case_are_one_class(loaded):
    data = loaded(train(["yes", "no", "Yes", "yes", "no", "NO"]))
    assert data.schema.classes == ("no", "yes")
    assert data.target.tolist() == [1, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("labels", "options", "said"),
    [
        ([1, 1, 1], {}, "nothing to learn"),
        ([1.5, -2, 3], {"metric": "rmsle"}, "row 2"),
        ([1.5, 2, "high", 3], {"metric": "rmse"}, "'high'"),
        (["a", "b", "c"] * 2, {"task": "binary"}, "needs two classes"),
        (["a", "b", "c"] * 2, {"positive": "a"}, "--positive is for binary"),
        ([0, 1] * 2, {"task": "regression", "metric": "auc"}, "--metric or --task"),
    ],
)
def test_a_target_that_does_not_suit_the_flags_is_refused(refusal, labels, options, said):
    assert said in refusal(train(labels), **options)


@pytest.mark.parametrize("odd", ["", "n/a", "about 1"])
@pytest.mark.parametrize(("value", "metric"), [("0.5", "auc"), ("1", "accuracy")])
def test_one_odd_cell_in_the_sample_does_not_change_the_metric(loaded, odd, value, metric):
    train = {"id": range(4), "x": [1, 2, 3, 5], "y": [0, 1, 0, 1]}
    test = {"id": [7, 8, 9], "x": [1, 2, 4]}
    assert loaded(train, test, {"id": test["id"], "y": [odd, value, value]}).metric.name == metric
