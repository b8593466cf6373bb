"""However a table was saved, it reads as the clean file does."""

import bz2
import datetime
import gzip
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest

from stacklab.data.load import load
from stacklab.errors import InputError
from stacklab.recipe import Recipe

CLEAN = """\
id,price,都市,day,y
01,1.5,東京,2024-01-31,いいえ
02,-2.25,大阪,2024-02-01,はい
03,1000.75,名古屋,2023-12-25,いいえ
04,4,東京,2024-03-01,はい
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
DAYS = [datetime.datetime(*d) for d in [(2024, 1, 31), (2024, 2, 1), (2023, 12, 25), (2024, 3, 1)]]
FEATURES = {
    "price": [1.5, -2.25, 1000.75, 4],
    "都市": ["東京", "大阪", "名古屋", "東京"],
    "day": DAYS,
}
TYPED = {"id": ["01", "02", "03", "04"], **FEATURES, "y": ["いいえ", "はい"] * 2}

SPELLINGS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "stray spaces": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "every row ends with a separator": CLEAN.replace("\n", ",\n"),
    "only data rows end with a separator": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "only the header ends with a separator": CLEAN.replace("\n", ",\n", 1),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,,,\n  \n",
    "title": "Sales report,,,,\nExported 2024-05-01\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "repeated header": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "totals": CLEAN + "Total,1004,,,\n",
    "gzip without its suffix": gzip.compress(CLEAN.encode()),
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932")
    },
}


def assert_clean(data):
    assert data.features.to_dict("list") == FEATURES
    assert data.ids.tolist() == TYPED["id"]
    assert [data.schema.classes[code] for code in data.target] == TYPED["y"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_in_any_spelling(loaded, spelling):
    assert_clean(loaded(SPELLINGS[spelling]))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", ["男", "女"]),
        ("cp932", ["①とても良い", "㈱髙島屋"]),
        ("cp1252", ["Zürich", "Genève"]),
        ("cp1251", ["Москва", "Казань"]),
        ("utf-8", ["é", "🙂"]),
    ],
)
def test_an_encoding_shows_even_far_down_a_file(loaded, encoding, words):
    text = (
        "x,y\n"
        + f"{'some plain words ' * 70},0\n" * 1_000
        + "".join(f"{w},1\n" for w in words * 20)
    )
    assert loaded(text.encode(encoding)).features["x"].tolist()[-2:] == words


def test_utf16_that_is_nearly_all_japanese(loaded):
    words = ["上品で美味しい商品でした" * 20, "また購入したいと思います" * 20]
    data = loaded(f"x\ty\n{words[0]}\t0\n{words[1]}\t1\n".encode("utf-16"))
    assert data.features["x"].tolist() == words


def test_flags_settle_the_encoding_separator_and_header(loaded):
    text = "a:b\nx:y\nΑθήνα:0\nΠάτρα:1\n".encode("cp1253")
    data = loaded(text, encoding="cp1253", sep=":", header_row=2)
    assert data.features["x"].tolist() == ["Αθήνα", "Πάτρα"]


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_packed_text(tmp_path, suffix, packer):
    (tmp_path / f"train.csv.{suffix}").write_bytes(packer.compress(CLEAN.encode()))
    assert_clean(load(Recipe(data=tmp_path)))


def test_a_competitions_zip_with_a_zip_inside(tmp_path):
    with zipfile.ZipFile(tmp_path / "train.csv.zip", "w") as inner:
        inner.writestr("train.csv", CLEAN)
    with zipfile.ZipFile(tmp_path / "sales.zip", "w") as outer:
        outer.write(tmp_path / "train.csv.zip", "sales/train.csv.zip")
        outer.writestr("sales/test.csv", "id,price,都市,day\n05,1,大阪,2024-05-01\n")
        outer.writestr("__MACOSX/sales/._test.csv", "litter")
    data = load(Recipe(data=tmp_path / "sales.zip"))
    assert_clean(data)
    assert (data.name, data.test_ids.tolist()) == ("sales", ["05"])


@pytest.mark.parametrize("indexed", [False, True])
def test_parquet(tmp_path, indexed):
    table = pd.DataFrame(TYPED).astype({"都市": "category", "price": "float32"})
    (table.set_index("id") if indexed else table).to_parquet(tmp_path / "train.parquet")
    assert_clean(load(Recipe(data=tmp_path)))


def test_parquet_keeps_large_ids_and_spells_booleans_as_pandas_does(tmp_path):
    table = pd.DataFrame({"id": [2**53 + 1, 2**53], "x": [1, 2], "y": [True, False]})
    table.to_parquet(tmp_path / "train.parquet")
    data = load(Recipe(data=tmp_path))
    assert data.ids.tolist() == ["9007199254740993", "9007199254740992"]
    assert data.schema.classes == ("False", "True")


def test_a_workbooks_largest_sheet_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Rows")
    for row in [["Sales"], [], list(TYPED), *zip(*TYPED.values(), strict=True)]:
        sheet.append(row)
    book.save(tmp_path / "train.xlsx")
    assert_clean(load(Recipe(data=tmp_path)))
    with pytest.raises(InputError, match="Did you mean 'Rows'"):
        load(Recipe(data=tmp_path, sheet="Row"))


def test_a_quoted_cell_may_hold_line_ends(loaded):
    data = loaded('x,y\n"a\n\nb, ""c""",0\nd,1\n')
    assert data.features["x"].tolist() == ['a\n\nb, "c"', "d"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "train.csv is empty"),
        (HEADER, "a header and no rows"),
        (CLEAN + "05,1\n", "line 6 ('05,1') has 2 cells"),
        (CLEAN + "05,1,5,東京,2024-01-01,はい\n", "line 6"),
        (CLEAN.replace("大阪", '"大阪'), "line 3 opens a quote"),
        (CLEAN.replace(",", "^"), "--sep"),
        (b"PAR1 and then nothing", "cannot be read as Parquet"),
        (b"PK\x03\x04 and then nothing", "cannot be read"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(refusal, content, said):
    assert said in refusal(content)


def test_a_wrong_encoding_flag_is_refused(refusal):
    assert "--encoding" in refusal(CLEAN.encode("cp932"), encoding="utf-8")
    assert "Unknown --encoding" in refusal(CLEAN, encoding="rot13")
