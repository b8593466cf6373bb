"""Each column's kind, and how its cells are read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from stacklab.data.dataset import Schema
from stacklab.data.load import load, read_rows
from stacklab.errors import InputError

GAP = np.nan


def test_names_stay_as_they_were_written(loaded):
    names = ["a,b", "[/x]", 'say "hi"', "Возраст", "年齢", "{x}: 5%", "a\x1b[31m", "two\nlines"]
    features = {name: [at, 2, 3, 4] for at, name in enumerate(names)}
    data = loaded({"id": range(4), **features, "y": [0, 1] * 2}, {"id": range(4), **features})
    assert list(data.features) == list(data.test) == names
    assert data.test.iloc[0].tolist() == list(range(len(names)))


@pytest.mark.parametrize("copy", ["y", " y"])
def test_the_target_twice_in_the_header_is_refused(refusal, copy):
    assert "twice" in refusal(f"x,y,{copy}\n1,0,0\n2,1,1\n", f"x,{copy}\n1,0\n", target="y")


def test_two_features_of_one_name_stay_apart(loaded):
    data = loaded("id,x,x,y\n1,1,5,0\n2,2,6,1\n", "id,x,x\n3,3,7\n")
    assert data.test.to_dict("list") == {"x": [3], "x (2)": [7]}


@pytest.mark.parametrize(
    "cells", [[""] * 6, ["5"] * 6, ["a"] * 6, [""] * 5 + ["5"], [""] * 5 + ["a"]]
)
def test_a_blank_or_constant_column_has_one_dtype_in_both_files(with_column, cells):
    data = with_column(cells, ["", "7", "b"])
    assert data.features["x"].dtype.name == data.test["x"].dtype.name
    assert data.features["x"].isna().tolist() == [cell == "" for cell in cells]


@pytest.mark.parametrize("cell", ["inf", "-inf", "Infinity", "1e300", "-1e39", "1e999"])
def test_an_absurd_number_is_missing_with_a_note(with_column, cell):
    data = with_column([1, 2, 3, 4], [5, cell])
    assert_array_equal(data.test["x"], [5, GAP])
    assert any("test.csv, row 2" in note and "'x'" in note for note in data.notes)


@pytest.mark.parametrize(
    "missing", ["", " ", "?", "NA", "n/a", "N/A", "NaN", "null", "-", "#DIV/0!"]
)
def test_missing_values_among_numbers_have_many_spellings(with_column, missing):
    data = with_column([1.5, missing, 3, missing], [missing, 2])
    assert_array_equal(data.features["x"], [1.5, GAP, 3, GAP])
    assert_array_equal(data.test["x"], [GAP, 2])


def test_a_blank_in_test_is_missing_among_whole_numbers(with_column):
    assert_array_equal(with_column([1, 2, 3, 4], ["", 2]).test["x"], [GAP, 2])


def test_none_and_na_among_words_are_categories_of_their_own(with_column):
    data = with_column(["None", "NA", "Brick", ""], ["NA", "None"])
    assert data.features["x"].tolist()[:3] == ["None", "NA", "Brick"]
    assert data.features["x"].isna().tolist() == [False, False, False, True]
    assert data.test["x"].tolist() == ["NA", "None"]


def test_one_word_far_down_a_number_column_is_missing_with_a_note(with_column):
    numbers = [*range(1000)] * 120
    data = with_column([*numbers, "oops", 7])
    assert_array_equal(data.features["x"], [*numbers, GAP, 7])
    assert any("row 120,001" in note and "'oops'" in note for note in data.notes)


def test_20000_different_strings_stay_one_small_column(with_column):
    data = with_column([f"user{n}" for n in range(20_000)], ["user7", "stranger"])
    assert data.features.shape == (20_000, 1)
    assert data.features.memory_usage(deep=True).sum() < 2_000_000


def test_a_category_keeps_its_code_and_a_new_one_is_kept_as_read(with_column):
    data = with_column(["b", "c", "b", "c"], ["a", "C", "", "NA"])
    assert data.features["x"].cat.codes.tolist() == [0, 1, 0, 1]
    assert data.test["x"].cat.codes.tolist() == [2, 1, -1, 3]
    assert data.test["x"].dropna().tolist() == ["a", "c", "NA"]
    assert any("'x' (50% of rows): for example, 'a'" in note for note in data.notes)


def test_new_categories_get_one_note_for_all_columns_and_chunks(recipe_of):
    train = {"shop": ["a", "b"] * 2, "town": ["p", "q"] * 2, "y": [0, 1] * 2}
    recipe = recipe_of(train, {"shop": ["c", "d", "e", "a"], "town": ["p", "p", "q", "r"]})
    data, notes = load(recipe), []
    chunks = read_rows(recipe.data / "test.csv", data.schema, recipe, 2, notes)
    assert [context for _, rows in chunks for context in rows["shop"]] == ["c", "d", "e", "a"]
    assert len(notes) == 1
    assert "'shop' (75% of rows), 'town' (25% of rows)" in notes[0]
    assert notes[0] in data.notes


def test_a_run_stored_by_the_first_release_still_reads_a_new_category_as_missing(recipe_of):
    recipe = recipe_of({"x": ["a", "b"], "y": [0, 1]}, {"x": ["c", "b"]})
    stored = Schema(**load(recipe).schema.model_dump(exclude={"new_is_missing"}))
    ((_, rows),) = read_rows(recipe.data / "test.csv", stored, recipe)
    assert rows["x"].cat.codes.tolist() == [-1, 1]


def test_letter_case_and_spaces_do_not_make_another_category(with_column):
    data = with_column(["male", "female", " male", "Female ", "female"], ["MALE"])
    assert data.features["x"].tolist() == ["male", "female", "male", "female", "female"]
    assert data.test["x"].tolist() == ["male"]


def test_test_columns_are_found_by_name(loaded):
    data = loaded("id,a,b,y\n1,1,u,0\n2,2,v,1\n", "B,new,ID,a\nv,0,9,5\n")
    assert data.test.to_dict("list") == {"a": [5], "b": ["v"]}
    assert data.test_ids.tolist() == ["9"]


def test_a_column_that_only_train_has_is_left_out_with_a_note(loaded):
    data = loaded("id,x,casual,count\n1,1,2,0\n2,2,3,1\n", "id,x\n3,3\n", "id,count\n3,0\n")
    assert list(data.features) == ["x"]
    assert any("'casual'" in note for note in data.notes)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12,5"], [1234.5, 12.5]),
        (["1\xa0234,5", "12"], [1234.5, 12]),
        (["$1,200.50", "(3)"], [1200.5, -3]),
        (["45%", "−2 %"], [45, -2]),
        (["36 months", "60 months"], [36, 60]),
        (["１２", "3-"], [12, -3]),
    ],
)
def test_numbers_are_read_as_people_write_them(with_column, cells, values):
    data = with_column(cells, cells)
    assert data.features["x"].tolist() == data.test["x"].tolist() == values


def test_a_comma_that_may_mean_either_is_settled_by_a_flag(loaded, refusal):
    train = "x;y\n1,234;0\n5,678;1\n"
    assert "--decimal" in refusal(train)
    assert loaded(train, decimal=",").features["x"].tolist() == [1.234, 5.678]
    assert loaded(train, decimal=".").features["x"].tolist() == [1234, 5678]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31 13:05:00", "2024-02-01"],
        ["2024-01-31T13:05:00Z", "2024-02-01"],
        ["2024-01-31T22:05:00+09:00", "2024-02-01 00:00"],
        ["31/01/2024 13:05", "01/02/2024"],
        ["1/31/2024 1:05 PM", "2/1/24"],
        ["31.01.2024 13:05", "01.02.2024"],
        ["31 Jan 2024 13:05", "February 1st, 2024"],
        ["2024年1月31日 13:05", "2024/2/1"],
    ],
)
def test_timestamps_and_a_bare_date_are_one_date_column(with_column, cells):
    data = with_column(cells, cells[1:])
    expected = [pd.Timestamp(2024, 1, 31, 13, 5), pd.Timestamp(2024, 2, 1)]
    assert data.features["x"].tolist() == expected
    assert data.test["x"].tolist() == expected[1:]


def test_a_date_that_may_mean_either_is_settled_by_a_flag(with_column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"row 1.*--date-order"):
        with_column(cells)
    assert with_column(cells, date_order="dmy").features["x"].dt.month.tolist() == [2, 4]
    assert with_column(cells, date_order="mdy").features["x"].dt.month.tolist() == [1, 3]


def test_a_spreadsheets_day_counts_are_dates_on_request(with_column):
    dates = ["2024-01-31", "2024-02-01", "2024-02-02"]
    with pytest.raises(InputError, match="--kind 'x=date'"):
        with_column([45322, 45323, 45324], dates)
    data = with_column([45322, 45323, 45324], dates, kind={"x": "date"})
    assert data.features["x"].tolist() == data.test["x"].tolist() == list(map(pd.Timestamp, dates))


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ("a fine product, number {}", "text"),
        ("とても良い商品でした、また買います{}", "text"),
        ("C{}", "category"),
        ("1.2.{}", "category"),
        ("{}e-3", "number"),
    ],
)
def test_kinds_are_told_from_the_cells(with_column, form, kind):
    assert with_column([form.format(n) for n in range(40)]).schema.kinds == {"x": kind}


def test_a_flag_overrides_the_kind(with_column):
    data = with_column(["02134", "10001"], ["02134"], kind={"x": "category"})
    assert data.test["x"].tolist() == ["02134"]


def test_true_and_false_in_the_test_file_stand_for_trainings_1_and_0(with_column):
    data = with_column(["1.0", "0.0", "", "1.0"], ["TRUE", "False", "", "true"])
    assert data.test["x"].fillna(-1).tolist() == [1, 0, -1, 1]
