"""A schema alone reads new rows as training was read, and one file is read one way throughout."""

import pandas as pd
import pytest

from stacklab.data.dataset import Schema
from stacklab.data.load import read_rows
from stacklab.errors import InputError
from stacklab.recipe import Recipe

ISO = ["2024-01-31", "2024-02-01"]
DAY_FIRST = ["31/01/2024", "01/02/2024"]
MONTH_FIRST = ["01/31/2024", "02/01/2024"]


@pytest.fixture
def new_rows(tmp_path):
    """Reads a text in chunks of one row, with a stored schema and without the run's flags."""

    def read(data, text, notes=None):
        (tmp_path / "new.csv").write_text(text)
        schema = Schema.model_validate_json(data.schema.model_dump_json())
        chunks = read_rows(tmp_path / "new.csv", schema, Recipe(), 1, notes)
        return pd.concat(rows for _, rows in chunks)

    return read


@pytest.mark.parametrize(
    ("train", "test", "options", "month"),
    [
        (DAY_FIRST, None, {}, 4),
        (MONTH_FIRST, None, {}, 3),
        (ISO, DAY_FIRST, {}, 4),
        (ISO, None, {"date_order": "mdy"}, 3),
        (["01/02/2024", "05/06/2024"], None, {"date_order": "dmy"}, 4),
    ],
)
def test_an_ambiguous_date_is_read_in_the_runs_order(
    with_column, new_rows, train, test, options, month
):
    rows = new_rows(with_column(train, test, **options), "id,x\n1,03/04/2024\n")
    assert rows["x"].dt.month.tolist() == [month]


@pytest.mark.parametrize(("train", "test"), [(ISO, None), (DAY_FIRST, MONTH_FIRST)])
def test_it_is_refused_if_the_run_showed_no_order_or_both(with_column, new_rows, train, test):
    with pytest.raises(InputError, match=r"column 'x'.*day or the month first"):
        new_rows(with_column(train, test), "id,x\n1,03/04/2024\n")


def test_a_file_in_the_other_order_is_read_so_in_every_chunk(with_column, new_rows):
    notes = []
    rows = new_rows(with_column(DAY_FIRST), "id,x\n1,03/04/2024\n2,03/25/2024\n", notes)
    assert rows["x"].dt.month.tolist() == [3, 3]
    assert "writes 'x' as mdy, and training as dmy" in notes[0]


def test_its_other_date_columns_do_not_fall_back_on_trainings_order(loaded, new_rows):
    data = loaded({"a": DAY_FIRST, "b": DAY_FIRST, "y": [0, 1]}, id="none")
    with pytest.raises(InputError, match="column 'b'"):
        new_rows(data, "a,b\n03/25/2024,03/04/2024\n")


def test_a_date_order_that_a_file_contradicts_is_refused(with_column):
    with pytest.raises(InputError, match=r"test\.csv.*'01/31/2024' cannot be read as dmy"):
        with_column(DAY_FIRST, MONTH_FIRST, date_order="dmy")


@pytest.mark.parametrize(
    ("train", "new", "values"),
    [
        ("id;x;y\n1;1.234,5;0\n2;7,5;1\n", "id;x\n1;1.250\n2;1,250\n", [1250, 1.25]),
        ("id;x;y\n1;1.234,5;0\n2;7,5;1\n", "id;x\n1;1.250\n", [1250]),
        ("id;x;y\n1;1,234.5;0\n2;7.5;1\n", "id;x\n1;1,250\n", [1250]),
        ('id,x,y\n1,"2,5",0\n2,"7,5",1\n', 'id,x\n1,"1,250"\n', [1.25]),
        ("id;x;y\n1;1.234,5;0\n2;7,5;1\n", "id,x\n1,1.250\n2,7.5\n", [1.25, 7.5]),
    ],
)
def test_numbers_have_trainings_decimal_mark_unless_the_file_shows_another(
    loaded, new_rows, train, new, values
):
    assert new_rows(loaded(train), new)["x"].tolist() == values
    assert loaded(train, new).test["x"].tolist() == values


def days(start, count):
    return pd.date_range(start, periods=count).strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize(
    ("test", "options", "noted"),
    [
        (days("2024-03-01", 20), {}, True),
        (["2024-01-05", *days("2024-03-01", 19)], {}, True),
        (days("2024-03-01", 20), {"time": "x"}, False),
        (days("2024-02-10", 30), {}, False),
    ],
)
def test_later_test_rows_get_a_note_on_time(with_column, test, options, noted):
    data = with_column([*days("2024-01-01", 59), "9999-12-31"], test, **options)
    assert any("pass --time 'x'" in note for note in data.notes) == noted
