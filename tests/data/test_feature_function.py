"""The function of --features: what it gets, what it may return, and what new rows get from it."""

import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from stacklab.data.derived import DerivedColumns
from stacklab.data.features.call import FeatureFunction
from stacklab.data.features.fitted import FittedFunction
from stacklab.data.frames import as_stored_table
from stacklab.data.load import load, read_rows
from stacklab.data.profile import profile
from stacklab.errors import InputError
from stacklab.recipe import Recipe, parse

TRAIN = """id,cabin,age,rooms,vip,zip,day,note,spent,y
01_1,B/0/P,39.5,1,True,007,2024-01-05,NA,5,0
01_2,B/0/P,24.25,2,False,120,2024-01-02,,6,1
02_1,F/1/S,,2,False,007,2024-01-03,$5,7,0
03_1,A/2/S,58.5,3,True,120,2024-01-04,ok,8,1
"""
TEST = """id,cabin,age,rooms,vip,zip,day,note
01_3,G/3/S,27.5,1,True,120,2024-02-01,ok
04_1,F/1/S,19.5,4,False,999,2024-02-02,ok
"""
HEADER = TEST.splitlines()[0]


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """Of the files above, with a function."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "given", module := ModuleType("given"))

    def make(function, train=TRAIN, test=TEST, **keys):
        module.function = function
        for name, text in (("train.csv", train), ("test.csv", test)):
            Path(name).write_text(text)
        usual = {"data": "train.csv", "test": "test.csv", "target": "y"}
        return parse(usual | {"features": "given:function"} | keys)

    return make


@pytest.fixture
def seen_by(recipe):
    def seen_by(**keys):
        frames = []
        load(recipe(lambda frame: frames.append(frame.copy()) or frame, **keys))
        return frames[0]

    return seen_by


@pytest.fixture
def new_rows(recipe):
    """Trains with a function, and gives another that reads new rows as `predict` does."""

    def train(function, **keys):
        data = load(recipe(function, **keys))
        called = FeatureFunction("given:function", function, data.function.hidden)
        fitted = FittedFunction(called, data.function, data.function_rows)

        def read(*lines, chunk_rows=100, notes=None):
            Path("new.csv").write_text("\n".join(lines))
            chunks = read_rows(
                Path("new.csv"),
                data.schema,
                Recipe(),
                chunk_rows,
                notes,
                DerivedColumns(function=fitted),
            )
            return pd.concat([frame.astype(object) for _, frame in chunks], ignore_index=True)

        return read

    return train


def sizes(frame):
    party = frame["id"].str[:2]
    return frame.assign(party=party, size=party.map(party.value_counts()))


def both(data, name):
    return [*data.features[name], *data.test[name]]


def test_it_gets_the_cells_of_all_rows_in_the_dtypes_of_read_csv(recipe, seen_by):
    frame = seen_by(drop="note")
    options = {"dtype": {"zip": "str"}, "keep_default_na": False, "na_values": [""]}
    parts = [pd.read_csv(name, **options) for name in ("train.csv", "test.csv")]
    expected = pd.concat(parts, ignore_index=True).drop(columns=["spent", "y"])
    pd.testing.assert_frame_equal(frame, expected)
    assert "such as 'NA' as text" in " ".join(load(recipe(sizes)).notes)


def test_it_gets_nothing_that_tells_the_target(seen_by, tmp_path):
    (tmp_path / "extra.csv").write_text("ID,Age,spent,y\n09_1,3.5,1,1\n")
    labelled = TRAIN.replace("\n0", "\n1").replace("spent", "other")
    frame = seen_by(test=labelled, extra="extra.csv", weight="rooms", fold_column="vip")
    assert list(frame) == ["id", "cabin", "age", "zip", "day", "note"]
    assert len(frame) == 9 and frame.iloc[-1][["id", "age"]].tolist() == ["09_1", 3.5]


def test_rows_without_a_target_are_counted_too(recipe):
    data = load(recipe(sizes, TRAIN.replace(",5,0\n", ",5,\n"), drop_unlabelled=True))
    assert both(data, "size") == [3, 1, 1, 3, 1]


def test_each_files_own_spelling_of_numbers_and_names_is_undone(recipe, new_rows):
    def halves(frame):
        return frame.assign(age=frame["age"] / 4)

    test = TEST.replace(",", ";").replace(".", ",").replace("age", "AGE")
    assert load(recipe(halves, test=test)).test["age"].tolist() == [6.875, 4.875]
    read = new_rows(halves, train=TRAIN.replace(",", ";").replace(".", ","), test=test)
    row = "05_1;G/3/S;5;1;True;120;2024-02-01;ok".replace(";5;", ";4,5;")
    assert read(HEADER.replace(",", ";"), row)["age"].tolist() == [1.125]
    assert read(HEADER, "05_1,G/3/S,5,1,True,120,2024-02-01,ok")["age"].tolist() == [1.25]


def test_a_frames_dates_and_durations_keep_their_types(recipe):
    when = pd.date_range("2024-01-01 09:00", periods=4, tz="Asia/Tokyo")
    wait = pd.to_timedelta([1, 2, 3, 4], "s").as_unit("ms")
    frame = pd.DataFrame({"when": when, "wait": wait, "key": np.arange(4) + 2**60, "y": [0, 1] * 2})
    pq.write_table(as_stored_table(frame), "train.frame.parquet")
    pq.write_table(as_stored_table(frame.drop(columns="y")), "test.frame.parquet")

    def function(rows):
        return rows.assign(hour=rows["when"].dt.hour, wait=rows["wait"] * 2, last=rows["key"] % 4)

    data = load(recipe(function, data="train.frame.parquet").replace(test="test.frame.parquet"))
    assert both(data, "hour") == [9] * 8 and both(data, "last") == [0, 1, 2, 3] * 2
    assert both(data, "wait") == [2e6, 4e6, 6e6, 8e6] * 2


def test_a_category_in_a_joint_id_stays_one(recipe):
    frame = pd.DataFrame(
        {"shop": list("1122"), "week": [1, 2, 1, 2], "x": range(4), "y": [0, 1] * 2}
    )
    pq.write_table(as_stored_table(frame), "train.frame.parquet")
    pq.write_table(as_stored_table(frame.drop(columns="y")), "test.frame.parquet")
    options = recipe(lambda rows: rows, data="train.frame.parquet", id="shop,week")
    assert load(options.replace(test="test.frame.parquet")).schema.kinds["shop"] == "category"


def test_a_function_that_changes_nothing_gives_the_data_of_no_function(recipe):
    with_it = recipe(lambda frame: frame)
    one, other = load(with_it), load(with_it.replace(features=None))
    assert one.schema == other.schema
    pd.testing.assert_frame_equal(one.features, other.features)
    pd.testing.assert_frame_equal(one.test, other.test)


def test_its_result_is_typed_like_a_frame_and_flags_can_name_its_columns(recipe):
    def function(frame):
        frame = sizes(frame).drop(columns=["note", "id"])
        frame[["deck", "number", "side"]] = frame.pop("cabin").str.split("/", expand=True)
        frame[7] = pd.to_datetime(frame["day"]).dt.to_period("M")
        frame["band"] = pd.cut(frame["age"], [0, 30, 99])
        frame["sparse"] = pd.arrays.SparseArray(frame["rooms"])
        frame["small"] = frame["age"].astype("float16")
        frame["maybe"] = frame["age"].round().astype("Int64")
        return frame

    given = recipe(function, group="party", drop="side", kind={"size": "category"})
    data = load(given)
    numbers = dict.fromkeys(["age", "rooms", "zip", "sparse", "small", "maybe"], "number")
    categories = dict.fromkeys(["vip", "size", "deck", "number", "band"], "category")
    assert data.schema.kinds == numbers | categories | {"day": "date", "7": "date"}
    assert both(data, "size") == list("331131") and data.groups.tolist() == [0, 0, 1, 2]
    assert data.test_ids.tolist() == ["01_3", "04_1"]
    roles = {column.name: column.role for column in profile(given).columns}
    assert [roles[name] for name in ("party", "cabin", "deck")] == ["group", "dropped", "feature"]


def test_the_id_stays_as_it_is_written(recipe):
    data = load(recipe(lambda frame: frame.assign(id=frame["id"].str[:2])))
    assert data.test_ids.tolist() == ["01_3", "04_1"] and "changes the id" in " ".join(data.notes)


def doubled(frame):
    return frame.assign(twice=frame["rooms"] * 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda frame: doubled(frame).sort_values("age"),
        lambda frame: doubled(frame).sort_values("age")[["twice"]],
        lambda frame: doubled(frame).sort_values("age", ignore_index=True),
        lambda frame: doubled(frame).sort_values("age", ignore_index=True).drop(columns="id"),
        lambda frame: doubled(frame).set_index("id").sort_index(),
        lambda frame: frame.merge(doubled(frame[["rooms"]].drop_duplicates()), how="right"),
        lambda frame: frame.groupby("zip")[["rooms"]].apply(doubled),
        lambda frame: doubled(frame).assign(vip=~frame["vip"]),
        lambda frame: doubled(frame)[["twice"]].assign(row=range(len(frame))),
    ],
)
def test_each_row_gets_its_own_result(recipe, function):
    assert both(load(recipe(function)), "twice") == [2, 4, 4, 6, 2, 8]


def fails(frame):
    return helper(frame)


def helper(frame):
    return frame["cabin"].astype(float)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda frame: None, "returned None"),
        (lambda frame: frame["age"], "returned a Series"),
        (lambda frame: frame.dropna(), "returned 4 rows for 6"),
        (lambda frame: frame.merge(frame[["zip"]]), "returned 14 rows for 6.*repeats a key"),
        (lambda frame: frame[[]], "no columns"),
        (
            lambda frame: pd.concat([frame, frame["age"]], axis=1),
            "more than one column named 'age'",
        ),
        (lambda frame: frame.assign(**{" ": 1}), "blank name"),
        (lambda frame: pd.concat({"a": frame}, axis=1), "several levels"),
        (lambda frame: frame.assign(c=frame["cabin"].str.split("/")), "'c' with a list"),
        (lambda frame: frame.assign(c=[frame["cabin"].str.len] * 6), "'c' with a method"),
        (lambda frame: frame.assign(c=1j), "'c' with a complex"),
        (lambda frame: frame.assign(Y=1), "name of the target"),
        (lambda frame: frame.sort_values("zip", ignore_index=True)[["zip"]], "another order"),
        (
            lambda f: f.sort_values("age", ignore_index=True).assign(day=f["day"][::-1].values),
            "order",
        ),
        (lambda f: doubled(f).sort_values("id", ignore_index=True)[["twice"]], "seems to sort"),
        (lambda frame: frame.groupby("zip")["y"].mean(), r"asks for 'y' \(test_.*transformer"),
        (lambda frame: frame.y, "asks for 'y'"),
        (lambda frame: frame[["age", "spent"]], "asks for 'spent'.*the test file lacks it"),
        (lambda frame: frame["agee"], "failed .*KeyError: 'agee'"),
        (lambda frame: sys.exit(), "SystemExit"),
        (fails, rf"\(test_feature_function.py, line {helper.__code__.co_firstlineno + 1}\): Value"),
    ],
)
def test_a_fault_is_refused_in_one_line(recipe, function, message):
    with pytest.raises(InputError, match=f"^The features function given:function .*{message}.*$"):
        load(recipe(function))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("age,rooms", "must look like"),
        ("given:function,given:function", "a function and then a transformer"),
        ("math:pi", "not a class or a function"),
    ],
)
def test_features_names_a_function_or_a_transformer(recipe, features, message):
    with pytest.raises(InputError, match=message):
        load(recipe(sizes, features=features))


def test_what_it_prints_stays_out_of_the_json(recipe, capsys):
    load(recipe(lambda frame: print("hello") or frame))
    assert capsys.readouterr().out == ""


def test_chance_is_noted_and_cannot_predict(recipe, new_rows):
    def noisy(frame):
        return frame.assign(noise=np.random.default_rng().random(len(frame)))

    assert "other values of 'noise' each time" in " ".join(load(recipe(noisy)).notes)
    assert "each time" not in " ".join(load(recipe(sizes)).notes)
    with pytest.raises(InputError, match="no longer gives the 'noise'"):
        new_rows(noisy)(TEST)


def test_under_time_a_note_names_the_columns_that_look_ahead(recipe):
    def lags(frame):
        frame = frame.assign(when=pd.to_datetime(frame["day"])).sort_values("when")
        return frame.assign(before=frame["rooms"].shift(), after=frame["rooms"].shift(-1))

    assert "they change 'after' in earlier" in " ".join(load(recipe(lags, time="when")).notes)
    notes = " ".join(load(recipe(lags, time="day", drop="after")).notes)
    assert "sees later rows" in notes and "got the same features" in notes


def test_columns_made_from_the_id_do_not_hide_copies(recipe):
    def numbered(frame):
        return pd.DataFrame({f"c{n}": frame["id"] * n % 97 for n in range(1, 9)})

    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcy"))
    rows[:10].assign(id=range(500, 510)).to_csv("extra.csv", index=False)
    train = pd.concat([rows, rows], ignore_index=True).rename_axis("id")
    texts = train.to_csv(), "id,a,b,c\n99,1,2,3\n"
    assert "copies or near copies" in " ".join(load(recipe(numbered, *texts)).notes)
    assert len(set(load(recipe(numbered, *texts, group_copies=True)).groups)) == 40
    assert (
        len(
            load(
                recipe(numbered, rows.rename_axis("id").to_csv(), texts[1], extra="extra.csv")
            ).target
        )
        == 40
    )


def row(key, cabin="G/3/S", age="27.5", rooms="1"):
    return f"{key},{cabin},{age},{rooms},True,120,2024-02-01,ok"


def test_new_rows_are_counted_among_the_known_ones_and_no_row_twice(new_rows):
    read = new_rows(sizes)
    assert read(TEST)["size"].tolist() == [3, 1]
    assert read(TRAIN)["size"].tolist() == [3, 3, 1, 1]
    assert read(HEADER, row("01_4"))["size"].tolist() == [4]
    edited = read(HEADER, row("01_3", age="80"))
    assert edited[["size", "age"]].values.tolist() == [[3, 80]]
    assert read(HEADER, "01_1,Z/9/Z,1,9,False,1,2025-01-01,new")["size"].tolist() == [4]
    rows = HEADER, row("07_1"), row("01_3"), row("07_2"), row("01_3")
    assert read(*rows, chunk_rows=1)["size"].tolist() == [2, 4, 2, 4]


def test_without_an_id_a_test_row_is_not_taken_for_an_equal_training_row(new_rows):
    def numbered(frame):
        return frame.assign(nth=frame.groupby("a").cumcount())

    read = new_rows(numbered, train="a,y\nu,0\nv,1\nu,1\n", test="a,b\nu,1\nu,1\n")
    assert read("a,b", "u,1", "u,1")["nth"].tolist() == [2, 3]


def test_a_blank_in_one_new_row_changes_no_other(new_rows):
    read = new_rows(lambda frame: frame.assign(key="r" + frame["rooms"].astype(str)))
    assert read(HEADER, row("07_1"), row("08_1", rooms=""))["key"][0] == "r1"
    read = new_rows(lambda frame: frame.assign(big=np.where(frame["rooms"] > 2, 1, 0)))
    assert read(HEADER, row("07_1", rooms="3"), row("08_1", rooms=""))["big"].tolist() == [1, 0]


def test_a_step_that_changed_no_known_row_still_applies_to_new_ones(new_rows):
    read = new_rows(lambda frame: frame.assign(rooms=frame["rooms"].clip(upper=5)))
    assert read(HEADER, row("07_1", rooms="50"))["rooms"].tolist() == [5]


def test_new_rows_may_lack_only_what_no_feature_needs(new_rows):
    lines = [line.partition(",")[2].rpartition(",")[0] for line in TEST.splitlines()]
    assert new_rows(doubled, group="note")(*lines)["twice"].tolist() == [2, 8]
    with pytest.raises(InputError, match="lacks columns that the run needs: 'id', 'note'"):
        new_rows(sizes, drop="note")(*lines)
    with pytest.raises(InputError, match="lacks columns"):  # it would run, and count otherwise
        new_rows(lambda frame: frame.assign(gaps=frame.isna().sum(axis=1)), drop="note")(*lines)


def test_codes_that_a_new_row_shifts_are_noted_and_counts_are_not(new_rows):
    def coded(frame):
        codes = frame["cabin"].astype("category").cat.codes
        return frame.assign(code=codes, count=frame.groupby("cabin")["id"].transform("size"))

    new_rows(coded)(HEADER, row("07_1", cabin="A/0/A"), notes=(notes := []))
    assert "quite other values of 'code' now" in " ".join(notes)
