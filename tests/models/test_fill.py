"""Filling missing values from the training rows of the same group."""

import pandas as pd
import pytest

from stacklab.core.feature_table import FeatureTable
from stacklab.models.preprocess.impute import GroupImputer, impute


def table(*rows):
    frame = pd.DataFrame(rows, columns=["sex", "class", "age", "port", "day"])
    kinds = {"sex": "category", "class": float, "age": float, "port": "category"}
    return FeatureTable.of(frame.astype(kinds | {"day": "datetime64[s]"}))


TRAIN = table(
    ("f", 1, 30, "C", "2020-01-01"),
    ("f", 1, 34, "C", "2020-01-03"),
    ("f", 1, 90, "S", None),
    ("f", 3, 10, "S", "2020-02-01"),
    ("m", 1, 50, "S", "2020-03-01"),
    ("m", 3, None, None, None),
    (None, 3, 5, "Q", "2020-04-01"),
)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (("f", 1, None, None, None), [34, "C", "2020-01-02"]),
        (("f", 3, None, None, None), [10, "S", "2020-02-01"]),
        (("f", 1, 7, "X", "2001-01-01"), [7, "X", "2001-01-01"]),
        ((None, 3, None, None, None), [5, "Q", "2020-04-01"]),
        (("m", 3, None, None, None), [32, "S", "2020-02-01"]),
        (("x", 2, None, None, None), [32, "S", "2020-02-01"]),
    ],
    ids=[
        "a group",
        "another",
        "not missing",
        "a missing group",
        "a blank group",
        "an unknown group",
    ],
)
def test_a_gap_gets_its_groups_usual_value_or_else_that_of_all_rows(row, expected):
    fills = [GroupImputer.fitted(name, ("sex", "class"), TRAIN) for name in ("age", "port", "day")]
    found = impute(table(row), fills)
    assert found.frame().iloc[0, 2:].tolist() == [*expected[:2], pd.Timestamp(expected[2])]
    assert [found.kind(name) for name in ("age", "port", "day")] == ["number", "category", "date"]
