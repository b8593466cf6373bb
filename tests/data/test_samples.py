"""Samples of every shape that hosts hand out, and ids of several columns."""

import pytest

from stacklab.data.inputs import open_inputs
from stacklab.data.load import load
from stacklab.data.submission.oof import predictions_table, read_external

TRAIN = {"shop": [*"aabb"], "week": [1, 2, 1, 2], "x": [5, 6, 5, 7], "y": [1.5, 2, 3, 4]}
TEST = {"shop": [*"aabb"], "week": [3, 4, 3, 4], "x": [1, 2, 3, 4]}
WITH_ID = TRAIN | {"id": [11, 12, 13, 14]}, TEST | {"id": [21, 22, 23, 24]}


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def classes(*labels):
    return {"x": range(6), "y": labels * (6 // len(labels))}, {"x": [1, 2]}


@pytest.mark.parametrize(
    ("tables", "sample", "expected"),
    [
        (
            (TRAIN, TEST),
            "y,week,shop / 0,4,b / 0,3,a / 0,03,B / 0,4,a",
            "y,week,shop / 4.0,4,b / 1.0,3,a / 3.0,03,B / 2.0,4,a",
        ),
        (
            (TRAIN, TEST),
            "Id,y / b_4,0 / a_3,0 / b_3,0 / a_4,0",
            "Id,y / b_4,4.0 / a_3,1.0 / b_3,3.0 / a_4,2.0",
        ),
        (
            (TRAIN, TEST),
            "week,y / 1 x a,0 / 4 x b,0 / 3 x a,0 / 3 x b,0 / 4 x a,0 / 2 x b,0",
            "week,y / 4 x b,4.0 / 3 x a,1.0 / 3 x b,3.0 / 4 x a,2.0",
        ),
        (
            (TRAIN, TEST),
            "key,y / b4,0 / a3,0 / b3,0 / a4,0",
            "key,y / b4,4.0 / a3,1.0 / b3,3.0 / a4,2.0",
        ),
        (
            (TRAIN, TEST),
            "shop,y / a,0 / a,0 / b,0 / b,0",
            "shop,y / a,1.0 / a,2.0 / b,3.0 / b,4.0",
        ),
        (
            (TRAIN | {"shop": [1, 1, 2, 2]}, TEST | {"shop": [3, 3, 4, 4]}),
            "week_shop,y / 3_3,0 / 3_4,0 / 4_3,0 / 4_4,0",
            "week_shop,y / 3_3,1.0 / 3_4,3.0 / 4_3,2.0 / 4_4,4.0",
        ),
        (
            (TRAIN | {"shop": [1, 1, 2, 2]}, TEST | {"shop": [3, 3, 4, 4]}),
            "Id,y / 3_3,0 / 4_3,0 / 3_4,0 / 4_4,0",
            "Id,y / 3_3,1.0 / 4_3,2.0 / 3_4,3.0 / 4_4,4.0",
        ),
        (
            (TRAIN, TEST),
            "b,4,0 / a,3,0 / b,3,0 / a,4,0",
            "b,4,4.0 / a,3,1.0 / b,3,3.0 / a,4,2.0",
        ),
        (
            (TRAIN, TEST),
            "when,where,y / 4,b,0 / 3,a,0 / 3,b,0 / 4,a,0",
            "when,where,y / 4,b,4.0 / 3,a,1.0 / 3,b,3.0 / 4,a,2.0",
        ),
        ((TRAIN, TEST), "n,y / 6,0 / 5,0 / 7,0 / 8,0", "n,y / 6,2.0 / 5,1.0 / 7,3.0 / 8,4.0"),
        (
            (TRAIN, TEST),
            "shop,week,y / a,1,7",
            "shop,week,y / a,3,1.0 / a,4,2.0 / b,3,3.0 / b,4,4.0",
        ),
        (
            WITH_ID,
            "id,shop,y / 24,b, / 21,a, / 22,a, / 23,b,",
            "id,shop,y / 24,b,4.0 / 21,a,1.0 / 22,a,2.0 / 23,b,3.0",
        ),
        (
            WITH_ID,
            ",id,y / 0,24,0 / 1,21,0 / 2,22,0 / 3,23,0",
            ",id,y / 0,24,4.0 / 1,21,1.0 / 2,22,2.0 / 3,23,3.0",
        ),
        (WITH_ID, "id,y / 11,7 / 12,8", "id,y / 21,1.0 / 22,2.0 / 23,3.0 / 24,4.0"),
        (WITH_ID, "key,y / 21,7 / 22,8", "key,y / 21,1.0 / 22,2.0 / 23,3.0 / 24,4.0"),
        (WITH_ID, "21,7 / 22,8", "21,1.0 / 22,2.0 / 23,3.0 / 24,4.0"),
        ((TRAIN, TEST), "shop;week;y", "shop;week;y / a;3;1.0 / a;4;2.0 / b;3;3.0 / b;4;4.0"),
        ((TRAIN, {"x": [1, 2, 3]}), "y / 7 / 7 / 7 / 7", "y / 1.0 / 2.0 / 3.0"),
        (WITH_ID, "7 / 7 / 7 / 7", "1.0 / 2.0 / 3.0 / 4.0"),
        (WITH_ID, "y / 7", "y / 1.0 / 2.0 / 3.0 / 4.0"),
        (WITH_ID, "0 / 7 / 7 / 7 / 7", "0 / 1.0 / 2.0 / 3.0 / 4.0"),
        (
            (WITH_ID[0] | {"later": [1, 2, 2, 1]}, WITH_ID[1] | {"y": [0] * 4}),
            "id,y / 24,0 / 21,0 / 22,0 / 23,0",
            "id,y / 24,4.0 / 21,1.0 / 22,2.0 / 23,3.0",
        ),
    ],
)
def test_each_row_gets_its_prediction_in_the_samples_shape(
    loaded, submitted, tables, sample, expected
):
    data = loaded(*tables, lines(sample))
    assert submitted(data, data.test["x"]) == lines(expected)


def test_the_columns_of_a_joint_id_are_features_unless_one_is_an_id_alone(loaded):
    sample = {name: WITH_ID[1][name] for name in ("id", "shop", "x")} | {"y": [0] * 4}
    assert list(loaded(*WITH_ID, sample).features) == ["shop", "week", "x"]
    assert list(loaded(TRAIN, TEST, id="shop,week", drop="week").features) == ["shop", "x"]


def test_naming_half_of_a_joint_id_loses_no_column(loaded, submitted):
    data = loaded(TRAIN, TEST, TEST | {"y": [0] * 4}, id="week")
    assert submitted(data, [9] * 4).splitlines()[:2] == ["shop,week,x,y", "a,3,1,9"]


def test_a_column_whose_name_holds_a_comma_is_the_id_before_two_columns_are(loaded):
    assert loaded(TRAIN | {"shop,week": [*"pqrs"]}, id="shop,week").ids.tolist() == [*"pqrs"]


@pytest.mark.parametrize(
    ("sample", "options", "said"),
    [
        ("shop,week,y / a,3,0 / a,4,0 / b,3,0 / b,5,0", {}, "'b, 5' is not in test.csv"),
        ("shop,y / b,0 / a,0 / b,0 / a,0", {}, "cannot be told apart"),
        ("shop,week / a,3 / a,4 / b,3 / b,4", {}, "no prediction column"),
        ("shop,week,y / a,3,0 / a,4,0 / b,3,0 / b,4,0", {"id": "none"}, "leave out --id none"),
        (None, {"id": "shop"}, "--id A,B"),
    ],
)
def test_ids_that_do_not_fit_are_refused(refusal, sample, options, said):
    assert said in refusal(TRAIN, TEST, sample and lines(sample), **options)


def test_outside_predictions_are_matched_by_a_joint_id_however_it_is_written(loaded, tmp_path):
    data = loaded(TRAIN, TEST, lines("Id,y / b_4,0 / a_3,0 / b_3,0 / a_4,0"))
    exported = predictions_table(data.schema, data.ids[::-1], data.target[::-1])
    assert exported.decode() == lines("shop,week,y / b,2,4.0 / b,1,3.0 / a,2,2.0 / a,1,1.5")
    (tmp_path / "m_oof.csv").write_bytes(exported)
    (tmp_path / "m_test.csv").write_text(lines("Id,y / b_4,4 / a_3,1 / b_3,3 / a_4,2"))
    [member] = read_external(tmp_path, data)
    assert (member.oof.tolist(), member.test.tolist()) == (TRAIN["y"], [1, 2, 3, 4])


def test_a_sample_can_be_cut_to_one_targets_columns(recipe_of):
    with open_inputs(recipe_of(TRAIN | {"z": [0] * 4}, TEST, "z,shop,y,week\n0,a,0,1\n")) as files:
        assert files.sample.prediction_names == ["z", "y"]
        cut = files.sample.with_predictions([1])
    assert (cut.header, cut.prediction_names, cut.id_index) == (["shop", "y", "week"], ["y"], 0)


@pytest.mark.parametrize(
    ("labels", "header", "first_row"),
    [
        (("c", "a", "b"), "0,1,2", "0.5,0.125,0.375"),
        (("c", "a", "b"), "p3,p1,p2", "0.375,0.5,0.125"),
        ((10, 2, 1), "0,1,2", "0.5,0.125,0.375"),
        ((2, 0, 1), "1,2,0", "0.125,0.375,0.5"),
    ],
)
def test_numbered_columns_are_the_classes_in_order(loaded, submitted, labels, header, first_row):
    data = loaded(*classes(*labels), lines(f"{header} / 1,0,0 / 0,1,0"))
    assert submitted(data, [[0.5, 0.125, 0.375]] * 2).splitlines()[:2] == [header, first_row]


@pytest.mark.parametrize(
    ("labels", "cells", "options", "expected"),
    [
        (("No", "Yes"), [0, 0], {}, "0 / 1"),
        (("N", "Y"), [1, 0], {"positive": "N"}, "1 / 0"),
        ((0, 1), ["No", "No"], {}, "No / Yes"),
        ((False, True), [1, 1], {}, "0 / 1"),
        ((False, True), ["FALSE"] * 2, {}, "FALSE / TRUE"),
        ((-1, 1), [0, 1], {}, "0 / 1"),
        (("0.0", "1.0"), [0, 0], {}, "0 / 1"),
        (("Bad", "Good"), [1, 1], {"positive": "Good"}, "0 / 1"),
        (("No", "Yes"), [0, 0], {"answers": "labels"}, "No / Yes"),
        ((1, 2), [0, 0], {}, "1 / 2"),
        (("a", "b", "c"), [0, 0], {}, "a / b"),
        (("Bad", "Good"), ["your label"] * 2, {}, "Bad / Good"),
    ],
)
def test_labels_are_spelled_as_the_sample_spells_them(
    loaded, submitted, labels, cells, options, expected
):
    data = loaded(*classes(*labels), {"y": cells}, metric="accuracy", **options)
    assert submitted(data, [0, 1]) == lines(f"y / {expected}")
    said = any("Labels are spelled as in" in note for note in data.notes)
    assert said == (expected != f"{labels[0]} / {labels[1]}")


@pytest.mark.parametrize(
    ("labels", "cells", "flag"),
    [
        (("Bad", "Good"), [1, 1], "--positive"),
        ((1, 2), [0, 1], "--positive"),
        (("a", "b", "c"), [0, 2], "--answers labels"),
        ((1, 2, 3), [0, 2], "--answers labels"),
        ((1, 2, 3), ["low", "high"], "--answers labels"),
    ],
)
def test_a_spelling_that_could_mean_two_things_is_refused(refusal, labels, cells, flag):
    assert flag in refusal(*classes(*labels), {"y": cells}, metric="accuracy")


def test_yes_and_no_are_1_and_0_under_a_regression_metric(loaded, submitted):
    data = loaded(*classes("Yes", "No"), {"y": [0, 0]}, metric="mae")
    assert data.target.tolist() == [1, 0] * 3
    assert submitted(data, [0.8, 0.1]) == lines("y / 1 / 0")


@pytest.mark.parametrize(
    ("counts", "cell", "metric", "name", "expected"),
    [
        ((0, 3, 9), "0", "mae", "sample.csv", "0 / 3"),
        ((-4, 3, 9), "0", "rmse", "submission_format.csv", "-1 / 3"),
        ((0, 3, 9), "0", "rmse", "sample.csv", "-0.7 / 2.6"),
        ((0, 3, 9), "0.0", "mae", "submission_format.csv", "-0.7 / 2.6"),
        ((0, 3.5, 9), "0", "mae", "submission_format.csv", "-0.7 / 2.6"),
    ],
)
def test_counts_are_rounded_only_where_the_sample_asks(
    recipe_of, submitted, tmp_path, counts, cell, metric, name, expected
):
    (tmp_path / name).write_text(lines(f"y / {cell} / {cell}"))
    data = load(recipe_of(*classes(*counts), metric=metric).replace(sample=tmp_path / name))
    assert submitted(data, [-0.7, 2.6]) == lines(f"y / {expected}")


def test_a_sample_with_a_row_for_each_group_is_no_example(refusal):
    train = {"x": range(12), "y": [0.5, 1.5, 2.5] * 4}
    test = {"batch": [7, 8] * 5, "x": range(10)}
    assert "one row for each 'batch'" in refusal(train, test, {"batch": [7, 8], "y": [0, 0]})
