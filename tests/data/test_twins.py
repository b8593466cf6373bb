"""Rows that repeat, or nearly, and would flatter the scores."""

import numpy as np
import pytest


def table(seed, rows=300, coarse=False):
    random = np.random.default_rng(seed)
    numbers = random.integers(0, 4, (4, rows)) if coarse else random.normal(size=(4, rows)).round(3)
    town, y = random.choice(["east", "west"], rows), random.integers(0, 2, rows)
    return {**dict(zip("abcd", numbers, strict=True)), "town": town, "y": y}


def without_target(columns):
    return {name: values for name, values in columns.items() if name != "y"}


def test_extra_rows_that_are_rounded_training_rows_get_a_warning(loaded):
    train = table(0)
    rounded = train | {name: train[name].round(1) for name in "ab"}
    data = loaded(train, None, None, rounded, target="y")
    assert any("near copy in --extra" in note for note in data.notes)


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("rows", [30, 300, 3000])
def test_fresh_rows_from_the_same_source_get_none(loaded, coarse, rows):
    test = without_target(table(2, 100, coarse))
    data = loaded(table(0, coarse=coarse), test, None, table(1, rows, coarse), target="y")
    assert not any("copy" in note for note in data.notes)
    assert any("to every fold" in line for line in data.inferred)


def test_a_training_file_that_holds_each_row_twice_gets_a_warning(loaded):
    doubled = {name: np.tile(values, 2) for name, values in table(0).items()}
    data = loaded(doubled, without_target(table(1)), target="y")
    assert any("100% of the training rows have a copy" in note for note in data.notes)
