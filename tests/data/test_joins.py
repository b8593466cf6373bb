"""Side tables, as far as the data set. tests/predictor/test_joined_rows.py goes on from there."""

from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stacklab import recipe as recipes
from stacklab.data.derived import DerivedColumns
from stacklab.data.load import load, read_rows
from stacklab.data.profile import profile
from stacklab.errors import InputError
from stacklab.recipe.joins import JoinRequest
from stacklab.run.outputs import relative_paths

TRAIN = {"id": [1, 2, 3, 4], "store": ["a", "b", "c", "a"], "y": [1.5, 2.5, 3.5, 4.5]}
TEST = {"id": [5, 6], "store": ["b", "z"]}
STORES = {"store": ["b", "a"], "area": [20, 10]}
ORDERS = {"store": list("aaabb"), "price": [1, 2, 6, "", 5], "item": list("qppsr")}


@pytest.fixture
def recipe_with(recipe_of, as_csv, tmp_path):
    """Each of `sides` is a table by what --join says of it."""

    def make(sides, train=TRAIN, test=TEST, **options):
        for text, table in sides.items():
            path = tmp_path / JoinRequest.parse(text).file
            if path.suffix == ".parquet":
                pd.DataFrame(table).to_parquet(path)
            else:
                path.write_text(table if isinstance(table, str) else as_csv(dict(table)), "utf-8")
        return recipe_of(train, test, join=[f"{tmp_path}/{text}" for text in sides], **options)

    return make


@pytest.fixture
def joined(recipe_with):
    return lambda *tables, **options: load(recipe_with(*tables, **options))


@pytest.fixture
def refused(joined):
    def message(*tables, **options):
        with pytest.raises(InputError) as raised:
            joined(*tables, **options)
        return str(raised.value)

    return message


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def said(data, words):
    return any(words in line for line in [*data.inferred, *data.notes])


def test_a_lookup_adds_ordinary_columns_to_all_the_rows(joined):
    extra = {"store": ["b"], "y": [9.5]}
    data = joined({"stores.csv": STORES}, extra=extra)
    assert cells(data.features["area"]) == [10, 20, None, 10, 20]
    assert cells(data.test["area"]) == [20, None]
    assert said(data, "matches 3 of 4 training rows, 1 of 2 test rows, 1 of 1 extra rows")


def test_other_options_and_the_app_see_the_added_columns(joined, recipe_with):
    stores = {"store": list("abc"), "area": [1, 2, 3], "town": list("xyx"), "zip": [7, 8, 9]}
    options = {"group": "town", "drop": ["area"], "kind": {"zip": "category"}}
    data = joined({"stores.csv": stores}, **options)
    assert data.schema.kinds == {"store": "category", "zip": "category"}
    assert data.groups.tolist() == [0, 1, 0, 0]
    roles = {
        c.name: c.role for c in profile(recipe_with({"stores.csv": stores}, **options)).columns
    }
    assert (roles["town"], roles["area"], roles["zip"]) == ("group", "dropped", "feature")


def test_an_added_column_is_never_taken_for_the_id_or_the_target(joined, refused):
    train = {"store": list("abcd"), "label": [0, 1, 0, 1]}
    stores = {"store": list("abcd"), "id": [4, 5, 6, 7], "target": [1, 2, 2, 3]}
    schema = joined({"stores.csv": stores}, train, None).schema
    assert (schema.target, schema.id, list(schema.kinds)) == (
        "label",
        None,
        ["store", "id", "target"],
    )
    assert "--labels" in refused({"stores.csv": stores}, train, None, target="target")


def test_a_taken_name_gets_the_stem_and_a_later_join_may_use_an_added_column(joined):
    train = {"home": list("abab"), "away": list("babb"), "y": [1.5, 2, 3, 4]}
    teams = {"team": list("ab"), "Town": list("xy")}
    towns = {"name": list("xy"), "people": [5, 6]}
    sides = {"teams.csv:team=home": teams, "teams.csv:team=away": teams}
    data = joined(sides | {"towns.csv:name=teams_town": towns}, train, None)
    assert list(data.schema.kinds) == ["home", "away", "Town", "teams_Town", "people"]
    assert cells(data.features["people"]) == [6, 5, 6, 6]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["7", "12", "0"], ["007", "012", "000"]),
        (["1.0", "2.50", "-3"], ["1", "2.5", "-03"]),
        (["1,200", "2", "3"], ["1200", "2", "3"]),
        (["TOKYO", "New  York", "Ｊ１"], ["Tokyo", "new york", "J1"]),
        (
            ["13/01/2024", "02/03/2024", "1/1/2025"],
            ["2024-01-13", "2 Mar 2024", "2025-01-01 00:00"],
        ),
        (["2024-01-13", "2024-03-02", "2025-01-01"], [20240113, 20240302, 20250101]),
        (["2024-01-13", "2024-03-02"], [date(2024, 1, 13), date(2024, 3, 2)]),
        (["007", "12"], [7.0, 12.0]),
        (["9007199254740993", "09007199254740992"], [9007199254740993, 9007199254740992]),
        (["NA", "FR"], ["NA", "FR"]),
    ],
)
def test_keys_match_in_other_spellings(joined, ours, theirs):
    file = "side.csv" if isinstance(theirs[0], str) else "side.parquet"
    side = {"key": theirs[::-1], "v": range(len(ours))[::-1]}
    data = joined({file: side}, {"key": ours, "y": np.arange(len(ours)) / 4}, None)
    assert cells(data.features["v"]) == list(range(len(ours)))


def test_ambiguous_and_missing_keys_match_nothing(joined):
    train = {"key": ["7", "07", "007", "", "NA"], "y": [1.5, 2, 3, 4, 5]}
    data = joined({"side.csv": {"key": ["07", "007", "", "NA"], "v": [1, 2, 3, 4]}}, train, None)
    assert cells(data.features["v"]) == [None, 1, 2, None, None]
    assert said(data, "has both '07' and '007'")


def test_another_spelling_is_reported_and_refused_among_codes_that_depend_on_it(joined):
    train = {"key": ["aa", "Z"], "y": [1.5, 2]}
    data = joined({"side.csv": {"key": ["aa", "z"], "v": [1, 2]}}, train, None)
    assert said(data, "for 1 training row: 'Z' is taken to be 'z'")
    codes = {"key": ["aa", "AA", *"bBcCdDz"], "v": range(9)}
    assert cells(joined({"side.csv": codes}, train, None).features["v"]) == [0, None]


def test_a_whole_number_is_one_key_with_or_without_a_point(joined):
    log = {"id": ["1", "1.0", "2.0", "2"], "v": [1, 2, 3, 4]}
    assert cells(joined({"log.csv": log}, TRAIN, None).features["log_count"]) == [2, 2, 0, 0]


def test_several_columns_make_one_key(joined):
    train = {"a": [1, 1, 2, 2, ""], "b": list("xyxyx"), "y": [1.5, 2, 3, 4, 5]}
    side = {"A": [2, 1, 1], "b": list("xyx"), "v": [3, 2, 1]}
    for text in ("side.csv", "side.csv:A=a,b"):
        assert cells(joined({text: side}, train, None).features["v"]) == [1, 2, 3, None, None]


def test_shared_names_that_are_no_key_are_noticed(joined, refused):
    data = joined({"s.csv": {"id": [1, 2], **STORES}})
    assert cells(data.features["s_id"]) == [2, 1, None, 2]
    message = refused({"s.csv": STORES}, TRAIN | {"area": [1, 2, 3, 4]}, None)
    assert "shares 'store', 'area'" in message
    assert "as in --join 's.csv:store'" in message


def test_each_file_keeps_its_own_decimal_mark_and_date_order(joined, tmp_path):
    train = "store;x;y\na;1,5;1,5\nb;2,5;2,5\n"
    side = "store,area,opened\na,1.125,01/13/2020\nb,2.375,02/03/2020\n"
    data = joined({"stores.csv": side}, train, None)
    assert cells(data.features["area"]) == [1.125, 2.375]
    assert data.features["opened"][1] == pd.Timestamp("2020-02-03")
    (new := tmp_path / "new.csv").write_text("store;x\na;1\n")
    [(_, rows)] = read_rows(
        new, data.schema, recipes.Recipe(), derived=DerivedColumns(data.side_tables)
    )
    assert cells(rows["area"]) == [1.125]


@pytest.mark.parametrize("step", [1, -1])
def test_many_rows_are_summed_up_whatever_their_order(joined, step):
    data = joined({"orders.csv": {name: values[::step] for name, values in ORDERS.items()}})
    assert {name: cells(column) for name, column in data.features.iloc[:3, 1:].items()} == {
        "orders_count": [3, 2, 0],
        "price_mean": [3, 5, None],
        "price_min": [1, 5, None],
        "price_max": [6, 5, None],
        "item_commonest": ["p", "r", None],
        "item_distinct": [2, 2, 0],
    }


def test_drop_and_kind_reach_a_column_that_is_summed_up(joined):
    data = joined({"orders.csv": ORDERS}, drop=["item"], kind={"price": "category"})
    assert list(data.schema.kinds) == ["store", "orders_count", "price_commonest", "price_distinct"]
    assert data.schema.kinds["price_commonest"] == "category"


def test_a_lookup_with_a_repeated_key_is_refused_unless_the_rows_agree(joined, refused):
    stores = {"store": list("abca"), "area": [1, 2, 3, 4]}
    message = refused({"stores.csv": stores})
    assert "stores.csv, row 4 (line 5), column 'store': 'a' repeats the key of row 1" in message
    assert "--join 'stores.csv:store:summary'" in message
    assert cells(joined({"stores.csv::summary": stores}).features["area_mean"])[0] == 2.5
    assert cells(joined({"s.csv": stores | {"area": [1, 2, 3, 1]}}).features["area"]) == [
        1,
        2,
        3,
        1,
    ]
    assert "would multiply rows" in refused({"orders.csv:store:lookup": ORDERS})


def test_a_part_of_a_key_is_refused(joined, refused):
    train = {"store": list("aabb"), "week": [1, 2, 1, 2], "y": [1.5, 2, 3, 4]}
    prices = {"store": list("aabb"), "week": [1, 2, 1, 2], "price": [5, 6, 7, 9]}
    assert "--join 'prices.csv:store,week'" in refused({"prices.csv:store": prices}, train, None)
    assert "price_mean" in joined({"prices.csv:store:summary": prices}, train, None).features


@pytest.mark.parametrize(
    ("text", "side", "words"),
    [
        ("s.csv", {"store": ["q", "r"], "v": [1, 2]}, "No row of train.csv matches s.csv"),
        ("s.csv", {"store": ["a", "c"], "v": [1, 2]}, "No row of test.csv matches s.csv"),
        ("s.csv", {"store": ["", ""], "v": [1, 2]}, "No row of s.csv has a value in 'store'"),
        ("s.csv", {"name": ["a", "b"], "v": [1, 2]}, "shares no key column"),
        ("s.csv", {"id": [1, 5], "v": [1, 2]}, "matches only 25% of the training rows"),
        ("s.csv:store=name", {"name": ["a"], "v": [1]}, "--join 's.csv:name=store'"),
        ("s.csv:stor", STORES, "Unknown column 'stor' in s.csv (--join). Did you mean 'store'?"),
        ("s.csv:area=y", STORES, "'y' cannot be the key"),
        ("s.csv:summary", STORES, "--join 's.csv::summary'"),
        ("s.csv::time=area", STORES, "needs --time"),
        ("s.csv::lag=3", STORES, "needs --time"),
    ],
)
def test_a_join_that_cannot_work_is_refused(refused, text, side, words):
    assert words in refused({text: side})


@pytest.mark.parametrize("labels", [None, ("no", "yes"), (0, 1)])
def test_the_target_does_not_come_in_through_a_side_table(joined, labels):
    random = np.random.default_rng(0)
    codes = random.integers(0, 2, 200)
    y = random.normal(size=200).round(3) if labels is None else np.array(labels)[codes]
    train = pd.DataFrame({"id": range(200), "store": random.integers(0, 25, 200), "y": y})
    train["number"] = y if labels is None else codes
    by_id = train[:120].assign(v=random.random(120))[["id", "y", "v"]].assign(copy=y[:120])
    means = train.groupby("store", as_index=False).agg(rate=("number", "mean"), n=("id", "sum"))
    sides = {"rows.csv": by_id, "means.csv": means, "log.csv": train[["store", "number"]]}
    data = joined(sides, dict(train.drop(columns="number")), None)
    assert list(data.schema.kinds) == ["store", "v", "n", "log_count"]
    for left_out in ("'y' of rows.csv", "'copy' of rows.csv", "'rate' of means", "'number' of log"):
        assert said(data, f"Left out {left_out}")


def test_a_near_copy_of_the_target_is_reported_though_few_rows_match(joined):
    y = np.random.default_rng(0).normal(size=200).round(3)
    train = {"id": range(200), "x": [1] * 200, "y": y}
    data = joined({"s.csv:id": {"id": range(80), "z": np.exp(y[:80])}}, train, None)
    assert said(data, "Possible leak: the target can be predicted almost perfectly from 'z'")


def test_extra_rows_that_copy_training_rows_are_found_though_they_match_nothing(joined):
    values = np.random.default_rng(0).normal(size=(9, 40)).round(3)
    own = {"a": values[0], "b": values[1], "y": values[2]}
    side = {"id": range(40), **{f"v{n}": values[n] for n in range(3, 9)}}
    extra = {"id": range(100, 140), **own}
    data = joined({"s.csv": side}, {"id": range(40), **own}, None, extra=extra)
    assert len(data.features) == 40


@pytest.mark.parametrize("repeated_in", ["train", "side"])
def test_copies_among_training_rows_are_found_with_or_without_joined_columns(joined, repeated_in):
    random = np.random.default_rng(0)
    twice = np.tile(random.normal(size=(5, 40)).round(3), 2)
    repeated = dict(zip("abcd", twice[1:], strict=True))
    varying = {f"v{n}": random.normal(size=80).round(3) for n in range(6)}
    own, side = (repeated, varying) if repeated_in == "train" else ({"k": [0] * 80}, repeated)
    tables = {"s.csv": {"id": range(80), **side}}, {"id": range(80), **own, "y": twice[0]}, None
    assert said(joined(*tables), "training rows are copies")
    groups = joined(*tables, group_copies=True).groups
    assert (len(set(groups)), list(groups[:40])) == (40, list(groups[40:]))


def slow_summary(log, user, before):
    rows = [row for row in log if row["user"] == user and row["day"] < before]
    latest = [row for row in rows if row["day"] == max(one["day"] for one in rows)]

    def numbers(rows):
        return [row["x"] for row in rows if row["x"] != ""] or [np.nan]

    def commonest(rows):
        counts = Counter(row["c"] for row in rows if row["c"])
        return min(counts, key=lambda value: (-counts[value], value), default=np.nan)

    return {
        "log_count": len(rows),
        "x_mean": np.mean(numbers(rows)),
        "x_min": min(numbers(rows)),
        "x_max": max(numbers(rows)),
        "x_last": np.mean(numbers(latest)),
        "c_commonest": commonest(rows),
        "c_distinct": len({row["c"] for row in rows} - {""}),
        "c_last": commonest(latest),
        "latest": latest[0]["day"] if rows else np.nan,
    }


@pytest.mark.parametrize(("seed", "lag"), [(0, 0), (1, 0), (2, 3)])
def test_under_time_only_strictly_earlier_rows_count(joined, seed, lag):
    random = np.random.default_rng(seed)
    log = {
        "user": random.integers(0, 8, 300),
        "day": random.integers(0, 25, 300),
        "x": [value if value % 4 else "" for value in random.integers(-20, 20, 300)],
        "c": random.choice(["p", "q", "r", ""], 300),
    }
    rows = pd.DataFrame({"user": random.integers(0, 9, 160), "day": random.integers(-1, 28, 160)})
    train = rows[:120].assign(y=random.random(120))
    data = joined({f"log.csv::lag={lag}": log}, dict(train), dict(rows[120:]), time="day")
    records = pd.DataFrame(log).to_dict("records")
    expected = pd.DataFrame(slow_summary(records, u, day - lag) for u, day in rows.to_numpy())
    expected["log_since"] = rows["day"] - expected.pop("latest")
    found = pd.concat([data.features, data.test])
    assert set(found) == {"user", "day", *expected}
    for name, column in expected.items():
        assert cells(found[name]) == pytest.approx(cells(column)), name


DAYS = {
    "user": list("aaab"),
    "when": ["2024-01-01 09:00", "2024-01-02 09:00", "2024-01-03 09:00", "2024-01-03 09:00"],
    "y": [1.5, 2.5, 3.5, 4.5],
}


def test_a_bare_date_stands_for_its_whole_day(joined):
    log = {"user": list("aabb"), "day": ["2024-01-01", "2024-01-02"] * 2, "x": [1, 2, 3, 4]}
    features = joined({"log.csv": log}, DAYS, None, time="when").features
    assert cells(features["x_last"]) == [None, 1, 2, 4]
    assert cells(features["log_since"]) == [None, 1.375, 1.375, 1.375]
    features = joined({"log.csv::lookup,lag=1d": log}, DAYS, None, time="when").features
    assert cells(features["x"]) == [None, None, 1, 3]


def test_a_lag_is_written_as_a_gap_is(joined, refused):
    log = {"user": list("aa"), "day": ["2024-01-01 08:00", "2024-01-01 08:50"], "x": [1, 2]}
    features = joined({"log.csv::lookup,lag=15min": log}, DAYS, None, time="when").features
    assert cells(features["x"]) == [1, 2, 2, None]
    assert "15min" in refused({"log.csv::lookup,lag=1m": log}, DAYS, None, time="when")


def test_a_dated_lookup_counts_from_its_date_unless_it_is_known_in_advance(joined, refused):
    def plans(text, ends):
        users = {"user": list("ab"), "ends": ends, "plan": [1, 2]}
        return cells(joined({text: users}, DAYS, None, time="when").features["plan"])

    assert plans("u.csv", ["2024-01-02", "2023-01-01"]) == [None, None, 1, 2]
    assert plans("u.csv::time=none", ["2030-01-01", "2031-01-01"]) == [1, 1, 1, 2]
    with pytest.raises(InputError, match=r"No row of u\.csv is earlier.*'u\.csv:user:time=none'"):
        plans("u.csv", ["2030-01-01", "2031-01-01"])
    users = {"user": ["a"], "born": ["1990-01-01"], "left": ["2024-01-02"]}
    assert "has the dates 'born', 'left'" in refused({"u.csv": users}, DAYS, None, time="when")


def test_rows_that_match_far_less_than_expected_are_reported(joined):
    users = {"user": list("ab"), "since": ["2024-01-02", "2023-01-01"]}
    assert said(joined({"u.csv": users}, DAYS, None, time="when"), "For 50% of the training rows")
    test = {"store": list("axyz")}
    assert said(joined({"s.csv": STORES}, TRAIN, test), "75% of the training rows but 25% of")


def test_a_time_is_a_key_only_if_it_is_named_as_one(joined):
    train, oil = {"day": [1, 2, 3], "y": [1.5, 2, 3]}, {"day": [1, 2, 3], "price": [7, 8, 9]}
    assert cells(joined({"o.csv": oil}, train, None, time="day").features["price_last"]) == [
        None,
        7,
        8,
    ]
    assert cells(joined({"o.csv:day": oil}, train, None, time="day").features["price"]) == [7, 8, 9]


def test_a_summary_under_time_needs_times_or_the_users_word(joined, refused):
    train, log = TRAIN | {"day": [1, 2, 3, 4]}, ORDERS | {"sold": [0, 1, 9, 0, 9]}
    assert "'log.csv:store:time=COLUMN'" in refused({"log.csv": log}, train, None, time="day")
    for option, counts in {"time=sold": [1, 1, 0, 2], "time=none": [3, 2, 0, 3]}.items():
        data = joined({f"log.csv::{option}": log}, train, None, time="day")
        assert cells(data.features["log_count"]) == counts
    message = refused({"log.csv::time=item": log}, train, None, time="day")
    assert "row 1 (line 2), column 'item': 'q' is not a number" in message


def test_a_side_table_may_give_the_rows_their_times(joined):
    data = joined({"when.csv": {"id": [1, 2, 3, 4], "day": [9, 7, 8, 7]}}, TRAIN, None, time="day")
    assert data.times.tolist() == [2, 0, 1, 0]


def test_past_targets_count_and_a_history_that_ends_early_is_reported(joined):
    train = {"user": ["a"] * 4, "day": [1, 2, 3, 4], "y": [1.5, 2.5, 3.5, 4.5]}
    test = {"user": ["a"] * 3, "day": [5, 6, 7]}
    data = joined({"past.csv": train}, train, test, time="day")
    assert cells(data.features["y_last"]) == [None, 1.5, 2.5, 3.5]
    assert said(data, "past.csv ends well before 67% of the test rows")
    data = joined({"past.csv::lag=2": train}, train, test, time="day")
    assert cells(data.test["y_last"]) == [2.5, 3.5, 4.5]
    assert not said(data, "flatter")
    assert said(joined({"past.csv": train}, train, None, time="day"), "earlier values of 'y'")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:b/c:d.csv", JoinRequest(Path("a:b/c:d.csv"))),
        ("x.y:z/s.CSV.gz:home.dest=a/b", JoinRequest(Path("x.y:z/s.CSV.gz"), "home.dest=a/b")),
        ("a:b/parts:k:summary", JoinRequest(Path("a:b/parts"), "k", "summary")),
        ("s.csv:a:b=c", JoinRequest(Path("s.csv"), "a:b=c")),
        ("s.csv:time=t", JoinRequest(Path("s.csv"), "time=t")),
        ("s.csv::lookup, time=t,lag=2d", JoinRequest(Path("s.csv"), "", "lookup", "t", "2d")),
    ],
)
def test_paths_and_names_may_hold_colons(text, expected):
    assert JoinRequest.parse(text) == expected


def test_a_recipes_side_table_is_relative_to_it_and_keeps_its_name(tmp_path):
    (tmp_path / "blob").touch()
    (tmp_path / "s.csv").symlink_to("blob")
    (path := tmp_path / "r.toml").write_text('join = "s.csv:a=b"')
    recipe = recipes.load(path)
    assert recipe.join == (f"{tmp_path}/s.csv:a=b",)
    assert relative_paths(recipe, tmp_path / "out")["join"] == ("../s.csv:a=b",)
    assert recipes.load(path, join=["t.csv"]).join_files == [Path("t.csv")]
