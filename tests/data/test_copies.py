"""Rows that repeat, or nearly, never teach a fold its own answers. Honest rows stay."""

import numpy as np
import pandas as pd
import pytest

from stacklab.errors import InputError
from stacklab.recipe import parse

ROWS = 300
NUMBERS = list("abcdef")


def table(seed, rows=ROWS):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 6)), columns=NUMBERS)
    return frame.assign(
        area=random.integers(100, 900, rows) * random.integers(0, 2, rows),
        pool=random.choice(["NA", "small", "large"], rows),
        sex=random.choice(["male", "female"], rows),
        y=random.normal(100, 10, rows),
    )


def coarse(seed, rows=ROWS, columns=4):
    cells = np.random.default_rng(seed).integers(0, 3, (rows, columns + 1))
    return pd.DataFrame(cells, columns=[*NUMBERS[:columns], "y"])


def jittered(frame):
    noise = np.random.default_rng(9).normal(0, 0.01, (len(frame), len(NUMBERS)))
    return frame.assign(**(frame[NUMBERS] + noise))


@pytest.fixture
def read(loaded):
    def data(train, extra=None, test=None, **options):
        files = (None if f is None else f.to_csv(index=False) for f in (train, test, None, extra))
        return loaded(*files, target="y", **options)

    return data


def about_copies(data):
    return [note for note in data.notes if "copies" in note]


RESPELLINGS = {
    "the same": lambda t: t,
    "blanks for NA and 0": lambda t: t.replace({"pool": {"NA": None}, "area": {0: None}}),
    "a code for missing": lambda t: t.replace({"area": {0: -999}}),
    "other names": lambda t: t.rename(columns={"a": "A", "b": "beta", "c": "gamma"}),
    "other categories": lambda t: t.assign(sex=t.sex.str[0], pool=t.pool + " pool"),
    "one decimal": lambda t: t.round(1),
    "whole numbers": lambda t: t.round(),
    "single precision": lambda t: t.astype(dict.fromkeys(NUMBERS, "float32")),
    "jitter": jittered,
    "two columns apart": lambda t: t.assign(a=t.a * 1000, b=t.b.to_numpy()[::-1]),
    "a rounded target": lambda t: t.assign(y=t.y.round(-1)),
}


@pytest.mark.parametrize("respelled", RESPELLINGS.values(), ids=RESPELLINGS)
def test_every_copy_in_extra_is_left_out_and_every_fresh_row_stays(read, respelled):
    train, fresh = table(0), table(1, 200)
    extra = respelled(pd.concat([train, fresh], ignore_index=True))
    data = read(train, extra.sample(frac=1, random_state=0))
    kept = data.target[ROWS:]
    assert np.isclose(kept[:, None], extra.y[ROWS:].to_numpy(), rtol=1e-9).any(axis=1).all()
    # Among near copies one fresh row is a borderline match, which the CPU's sort order decides.
    assert 200 - (respelled is jittered) <= len(kept) == len(data.features) - ROWS <= 200
    (note,) = about_copies(data)
    assert note.startswith(f"Left out {len(extra) - len(kept)} rows of extra.csv")


def test_three_copies_are_found_among_thousands_of_fresh_rows(read):
    train = table(0, 2000)
    data = read(train, pd.concat([table(1, 2000), train[:3].round(3)]))
    assert "Left out 3 rows" in about_copies(data)[0]


@pytest.mark.parametrize("source", [table, coarse, lambda *args: coarse(*args, columns=1)])
@pytest.mark.parametrize("rows", [30, 300, 3000])
def test_fresh_rows_all_stay_even_where_they_equal_training_rows_by_chance(read, source, rows):
    data = read(source(0, ROWS), source(1, rows))
    assert len(data.target) == ROWS + rows
    assert not about_copies(data)


def test_among_rows_of_few_values_one_extra_row_goes_for_each_copy(read):
    train, fresh = coarse(0), coarse(1, 100)
    left = read(train, pd.concat([train, fresh])).features[ROWS:]
    assert sorted(left.to_numpy().tolist()) == sorted(fresh[list(left)].to_numpy().tolist())


def test_copies_that_cannot_be_singled_out_get_a_warning(read):
    train = coarse(0, 1000, columns=6)
    data = read(train, pd.concat([train[:200], coarse(1, 800, columns=6)]))
    assert "suspiciously similar" in about_copies(data)[0]


def test_extra_rows_without_the_group_column_are_refused(read):
    with pytest.raises(InputError, match=r"extra\.csv \(--extra\) lacks the --group column 'sex'"):
        read(table(0), table(1).drop(columns="sex"), group="sex")


@pytest.mark.parametrize(
    ("in_train", "in_extra"),
    [
        ("{:03}", "{}"),
        ("{}", "{:.1e}"),
        ("2020-01-{}", "{}/01/2020"),
        ("2020-01-{}", "2020-01-{} 00:00:00"),
    ],
)
def test_an_extra_row_is_in_its_group_however_that_is_spelled(read, in_train, in_extra):
    def with_sites(frame, sites, spelling):
        return frame.assign(site=[spelling.format(site) for site in sites])

    train, extra = table(0), table(1)
    train_sites, extra_sites = 13 + np.arange(len(train)) % 8, 17 + np.arange(len(extra)) % 8
    train, extra = (
        with_sites(train, train_sites, in_train),
        with_sites(extra, extra_sites, in_extra),
    )
    groups = read(train, extra, group="site").groups
    sites = np.r_[train_sites, extra_sites]
    np.testing.assert_array_equal(pd.factorize(groups)[0], pd.factorize(sites)[0])


def thrice(frame):
    return pd.concat([frame] * 3, ignore_index=True)


@pytest.mark.parametrize("test", [None, table(1).drop(columns="y")], ids=["alone", "with test"])
@pytest.mark.parametrize("changed", [lambda t: t, jittered], ids=["exact", "near"])
def test_training_rows_that_repeat_get_a_warning(read, changed, test):
    (note,) = about_copies(read(changed(thrice(table(0))), test=test))
    assert "100% of the training rows" in note
    assert "--group-copies" in note


def test_repeats_are_noticed_in_a_large_table_and_in_one_of_few_values(read):
    assert about_copies(read(thrice(table(0, 1500))))
    assert about_copies(read(thrice(coarse(0, columns=6))))


def test_repeats_get_no_warning_where_they_cannot_leak(read):
    train = thrice(table(0).assign(site=np.arange(ROWS) % 10))
    assert not about_copies(read(train, group="site"))
    assert not about_copies(read(train, fold_column="site"))
    assert not about_copies(read(train, test=train.drop(columns="y")))


@pytest.mark.parametrize("changed", [lambda t: t, jittered], ids=["exact", "near"])
def test_group_copies_gives_each_row_one_group_with_its_copies(read, changed):
    data = read(changed(thrice(table(0))), table(1, 10), group_copies=True)
    groups = data.groups[: 3 * ROWS].reshape(3, ROWS)
    assert (groups == groups[0]).all()
    assert len(set(data.groups)) == ROWS + 10
    assert not about_copies(data)


def test_group_copies_leaves_a_table_without_copies_alone(read):
    assert read(coarse(0), group_copies=True).groups is None


def test_group_copies_merges_groups_that_share_a_copy(read):
    train = table(0).assign(site=np.arange(ROWS) % 10)
    train = pd.concat([train, train[:1].assign(site=1)])
    groups = read(train, group="site", group_copies=True).groups
    assert groups[0] == groups[1] == groups[10]
    assert len(set(groups)) == 9


def test_group_copies_refuses_folds_that_it_cannot_keep_copies_in(read):
    with pytest.raises(InputError, match="--time cannot go with --group-copies"):
        parse({"time": "day", "group-copies": True})
    train = thrice(table(0)).assign(fold=np.repeat([0, 0, 1], ROWS))
    with pytest.raises(InputError, match="--fold-column puts 300 rows in another fold"):
        read(train, fold_column="fold", group_copies=True)
