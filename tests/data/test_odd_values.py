"""Odd but ordinary dates, Parquet types and workbooks."""

import datetime as dt
import decimal
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stacklab.data.load import load, read_rows
from stacklab.data.sources import find_sources
from stacklab.recipe import Recipe

NOON = "2024-01-31T12:05:00"


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("9999-12-31", "9999-12-31"),
        ("31/12/9999", "9999-12-31"),
        ("0001-01-01", "0001-01-01"),
        ("13/01/0001", "0001-01-13"),
        ("2024-01-31 12:05:00.250000000", f"{NOON}.25"),
        ("2024-01-31 12:05:00,25", f"{NOON}.25"),
        ("2024-01-31T12:05:00.000000001Z", NOON),
        ("2024-01-31 13:05:00 +0100 CET", NOON),
        ("2024-01-31 14:05 UTC+2", NOON),
        ("2024-01-31 07:05:00 EST", NOON),
        ("2024-07-31 14:05:00 Europe/Paris", "2024-07-31T12:05"),
        ("2024-01-31T21:05:00+09:00[Asia/Tokyo]", NOON),
        ("Wed Jan 31 2024 13:05:00 GMT+0100 (Central European Time)", NOON),
        ("Wed Jan 31 12:05:00 UTC 2024", NOON),
        ("Wed Jan 31 12:05:00 2024", NOON),
        ("20240131T120500Z", NOON),
        ("20240131 1205", NOON),
        ("Wed, 2024-01-31 07:05-0500", NOON),
        ("2024-01-31-12.05.00.000000", NOON),
        ("2024-01-31_12-05-00", NOON),
        ("1/31/2024 12:05 p.m.", NOON),
    ],
)
def test_a_timestamp_is_read_as_a_feature_and_as_the_time(with_column, cell, moment):
    data = with_column([cell, "2000-01-01T00:00:00Z"], time="x")
    assert data.features["x"].to_numpy()[0] == np.datetime64(moment)
    assert data.times.tolist() == ([0, 1] if moment < "2000" else [1, 0])


def test_a_zero_date_is_missing_and_cannot_be_the_time(with_column, refusal):
    cells = ["0000-00-00", "2024-01-31", "0000-00-00 00:00:00", "2024-02-01"]
    assert with_column(cells).features["x"].isna().tolist() == [True, False, True, False]
    assert "column 'x': '0000-00-00' cannot be a time. --time needs" in refusal(
        {"x": cells, "y": [0, 1] * 2}, time="x"
    )


@pytest.fixture
def parquet(tmp_path):
    """A data set whose training and test files have these two values in the column x."""

    def read(train, test=None, name="x", **options):
        pq.write_table(
            pa.table({name: train, "n": [1, 5], "y": [0, 1]}), tmp_path / "train.parquet"
        )
        test = train if test is None else test
        pq.write_table(pa.table({name: test, "n": [1, 5]}), tmp_path / "test.parquet")
        return load(Recipe(data=tmp_path, **{"id": "none", **options}))

    return read


SPANS = [dt.timedelta(seconds=90), dt.timedelta(days=2)]
TIMES = [dt.time(13, 5), dt.time(1, 2, 3, 500_000)]
MOMENTS = [dt.datetime(2024, 1, 31, 12, 5), dt.datetime(2024, 7, 1)]
DATES = [dt.date(2024, 1, 31), dt.date(9999, 12, 31)]


@pytest.mark.parametrize(
    ("values", "in_train", "in_test", "expected"),
    [
        (SPANS, pa.duration("us"), pa.duration("ns"), [90e6, 172_800e6]),
        (SPANS, pa.duration("ms"), pa.duration("s"), [90e3, 172_800e3]),
        (TIMES, pa.time32("ms"), pa.time64("ns"), ["13:05:00.000", "01:02:03.500"]),
        (MOMENTS, pa.timestamp("ms"), pa.timestamp("ns", "Asia/Tokyo"), MOMENTS),
        (DATES, pa.date32(), pa.date64(), [dt.datetime(2024, 1, 31), dt.datetime(9999, 12, 31)]),
        ([decimal.Decimal("1.5"), 2], pa.decimal128(5, 1), pa.decimal256(40, 3), [1.5, 2]),
        (np.array([1.5, 2], np.float16), pa.float16(), pa.float16(), [1.5, 2]),
        (["{}", "[]"], pa.string(), pa.opaque(pa.string(), "json", "x"), ["{}", "[]"]),
    ],
)
def test_a_parquet_type_reads_alike_in_any_unit(parquet, values, in_train, in_test, expected):
    data = parquet(pa.array(values, in_train), pa.array(values, in_test))
    assert data.features["x"].tolist() == data.test["x"].tolist() == expected


def test_a_parquet_column_of_nulls_is_missing(parquet):
    assert parquet(pa.nulls(2)).test["x"].isna().all()


UUIDS = [uuid.UUID(int=n << 100 | 0xFF) for n in (1, 2)]
UUID_COLUMN = pa.array([key.bytes for key in UUIDS], pa.uuid())


@pytest.mark.parametrize(
    "column",
    [
        UUID_COLUMN,
        pa.array([b"\xff\x00", None]),
        pa.array([b"\xff", b"a"]).dictionary_encode(),
        pa.array([[1], []]),
        pa.array([{"a": 1}, {"a": 2}]),
        pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
    ],
)
def test_a_parquet_column_that_no_model_can_read_is_left_out_with_a_note(parquet, column):
    data = parquet(column)
    assert list(data.features) == ["n"]
    assert any("'x'" in note for note in data.notes)


@pytest.mark.parametrize("name", ["id", "x"])
def test_a_uuid_can_be_the_id(parquet, name):
    data = parquet(UUID_COLUMN, name=name, id=None)
    assert data.test_ids.tolist() == list(map(str, UUIDS))
    assert not any("Left out" in note for note in data.notes)


def test_bytes_are_a_category_on_request(parquet):
    data = parquet(pa.array([b"red", b"\xff"]), kind={"x": "category"})
    assert data.test["x"].tolist() == ["red", "ff"]


@pytest.mark.parametrize("suffix", [".parquet", ""])
def test_a_folder_of_parts_is_one_table(tmp_path, suffix):
    train, test = tmp_path / f"train{suffix}", tmp_path / f"test{suffix}"
    table = pd.DataFrame({"id": range(12), "town": ["Ås", "St Ives"] * 6, "y": [0, 0, 1] * 4})
    table.to_parquet(train, partition_cols=["town"])
    test.mkdir()
    for part in range(12):
        town = [None if part == 0 else "Ås"]
        pq.write_table(pa.table({"id": [part], "town": town}), test / f"part.{part}.parquet")
    for litter in ("_SUCCESS", ".part.0.parquet.crc", "_metadata"):
        (train / litter).touch()
    for recipe in (Recipe(data=tmp_path), Recipe(data=train, test=test)):
        data = load(recipe)
        read = sorted(zip(map(int, data.ids), data.features["town"], data.target, strict=True))
        assert read == list(table.itertuples(index=False))
        assert data.test_ids.tolist() == list(map(str, range(12)))
        assert test / "part.3.parquet" in find_sources(recipe).paths
    ((_, rows),) = read_rows(test, data.schema, recipe)
    assert rows.equals(data.test)


def test_the_visible_sheet_with_the_most_filled_cells_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["H60"] = "Notes", "The end"
    for title, rows in (("data", 6), ("old", 50)):
        sheet = book.create_sheet(title)
        for row in [("x", "y"), *((n / 2, n % 2) for n in range(rows))]:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "train.xlsx")
    assert len(load(Recipe(data=tmp_path)).ids) == 6
    assert len(load(Recipe(data=tmp_path, sheet="old")).ids) == 50
