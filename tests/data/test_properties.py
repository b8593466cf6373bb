import csv
import io
from contextlib import suppress

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from stacklab.data.load import load
from stacklab.data.profile import profile
from stacklab.data.submission.oof import read_external
from stacklab.errors import InputError


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


TRAIN = {
    "id": range(8),
    "size": [1.5, 2, "", 4, 5, 6, 7, 8],
    "city": list("abcabcab"),
    "day": [f"2024-01-{day}" for day in range(11, 19)],
    "y": [0, 1, 2, 0, 1, 2, 0, 1],
}
TEST = {
    "id": ["30", "010", "10", "20"],
    "size": [3, 1, "", 2],
    "city": ["c", "a", "z", "b"],
    "day": ["2024-02-03", "2024-02-01", "", "2024-02-02"],
}
SAMPLE = {"id": ["10", "20", "30", "010"], "y": [0] * 4}

cells = st.sampled_from(
    [
        *("", " ", "0", "1", "2", "-1", "1.5", "1,5", "1,234", "1e999", "inf", "NA", "None", "?"),
        *("a", "A", "a b", "id", "y", "Total", "東京", '"', "\n", "\0", "\x1b[0m", "\\E", "3 kg"),
        *("2024-01-31", "31/01/2024", "01/02/03", "0000-00-00", "9999-12-31 24:00", "9" * 30),
    ]
) | st.text(max_size=4)
columns = st.sampled_from(list(TRAIN))
flags = st.dictionaries(
    st.sampled_from(["target", "id", "drop", "weight", "group", "time", "fold_column"]),
    columns,
    max_size=1,
)
options = st.fixed_dictionaries(
    {},
    optional={
        "metric": st.sampled_from(["auc", "logloss", "qwk", "map@2", "rmsle"]),
        "kind": st.dictionaries(
            columns, st.sampled_from(["number", "category", "date", "text"]), max_size=2
        ),
        "drop_unlabelled": st.booleans(),
    },
)


@st.composite
def mangled(draw, table):
    """The table as CSV, with some cells, a whole column or some bytes replaced."""
    rows = [list(table), *map(list, zip(*table.values(), strict=True))]
    places = st.tuples(st.integers(0, len(rows) - 1), st.integers(0, len(table) - 1))
    for (row, column), cell in draw(st.lists(st.tuples(places, cells), max_size=3)):
        rows[row][column] = cell
    if draw(st.integers(0, 3)) == 3:
        (_, column), few = draw(places), draw(st.lists(cells, min_size=1, max_size=3))
        for at, row in enumerate(rows[1:]):
            row[column] = few[at % len(few)]
    csv.writer(text := io.StringIO()).writerows(rows)
    content = text.getvalue().encode()
    if draw(st.integers(0, 3)) == 3:
        start, length = draw(st.integers(0, len(content))), draw(st.integers(0, 80))
        content = content[:start] + draw(st.binary(max_size=4)) + content[start + length :]
    return content


@seeded(80)
@given(mangled(TRAIN), st.data(), flags, options)
def test_a_malformed_table_gets_nothing_but_a_one_line_refusal(
    recipe_of, train, data, flags, options
):
    files = [TEST, SAMPLE, TRAIN][: data.draw(st.integers(0, 3))]
    try:
        profile(recipe_of(train, *(data.draw(mangled(file)) for file in files), **flags, **options))
    except InputError as error:
        assert str(error).isprintable()


@seeded(20)
@given(
    st.binary(max_size=60), st.sampled_from([b"", b"PAR1", b"PK\x03\x04", b"\xff\xfe", b"a,y\n"])
)
def test_any_bytes_get_nothing_but_a_refusal(recipe_of, content, start):
    with suppress(InputError):
        load(recipe_of(start + content))


@seeded(20)
@given(mangled({"id": TRAIN["id"], "0": [0.5] * 8, "1": [0.25] * 8, "2": [0.25] * 8}))
def test_malformed_predictions_get_nothing_but_a_refusal(recipe_of, content):
    recipe = recipe_of(TRAIN)
    (recipe.data / "m_oof.csv").write_bytes(content)
    with suppress(InputError):
        assert next(read_external(recipe.data, load(recipe))).oof.shape == (8, 3)


def rows_as_submitted(data):
    return data.test.iloc[data.order].set_axis(data.test_ids[data.order])


@seeded(20)
@given(st.permutations(range(4)), st.permutations(list(TEST)))
def test_shuffling_test_rows_and_columns_changes_nothing(loaded, rows, names):
    shuffled = {name: [TEST[name][row] for row in rows] for name in names}
    found = rows_as_submitted(loaded(TRAIN, shuffled, SAMPLE))
    assert list(found.index) == SAMPLE["id"]
    pd.testing.assert_frame_equal(found, rows_as_submitted(loaded(TRAIN, TEST, SAMPLE)))


names = st.text("abXY09 _.,;[]\"'年齢я", min_size=1, max_size=6).map(str.strip).filter(bool)


@seeded(20)
@given(st.lists(names, min_size=5, max_size=5, unique_by=str.lower))
def test_renaming_columns_changes_nothing(loaded, new):
    named = dict(zip(TRAIN, new, strict=True))
    files = ({named[name]: file[name] for name in file} for file in (TRAIN, TEST, SAMPLE))
    data, clean = loaded(*files), loaded(TRAIN, TEST, SAMPLE)
    assert (data.schema.id, data.schema.target) == (named["id"], named["y"])
    expected = rows_as_submitted(clean).rename(columns=named)
    pd.testing.assert_frame_equal(rows_as_submitted(data), expected)


@seeded(20)
@given(
    st.sets(st.integers(-99, 99), min_size=3, max_size=3)
    | st.sets(st.text("abcxyz", min_size=1, max_size=4), min_size=3, max_size=3)
)
def test_relabelling_classes_in_the_same_order_changes_no_code(loaded, labels):
    data = loaded(TRAIN | {"y": [sorted(labels)[code] for code in TRAIN["y"]]})
    assert data.target.tolist() == TRAIN["y"]


@seeded(20)
@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp932"]),
    st.sampled_from(["", "売上の一覧表です\n\n"]),
    st.booleans(),
)
def test_spellings_can_be_mixed(loaded, as_csv, sep, end, encoding, title, decimal_comma):
    size = [str(cell).replace(".", ",") if decimal_comma else cell for cell in TRAIN["size"]]
    text = title + as_csv(TRAIN | {"size": size}, sep)
    data = loaded(text.replace("\n", end).encode(encoding))
    pd.testing.assert_frame_equal(data.features, loaded(TRAIN).features)
