import pytest

from stacklab.data.inputs import column_names
from stacklab.data.profile import profile
from stacklab.errors import InputError

TRAIN = {
    "id": range(18),
    "size": [*range(16), "", "?"],
    "city": ["b", "a", "b"] * 6,
    "later": ["01/02/2024", "03/04/2024"] * 9,
    "sold": ["no"] * 12 + ["yes"] * 6,
}
TEST = {"id": [20], "size": [1], "city": ["a"]}


def test_every_training_column_is_described(recipe_of):
    found = profile(recipe_of(TRAIN, TEST, target="sold", extra="size,city,sold\n99,z,no\n"))
    assert (found.rows, found.test_rows, found.task, found.positive) == (18, 1, "binary", "yes")
    assert [(c.name, c.kind, c.role, c.missing, c.distinct) for c in found.columns] == [
        ("id", "number", "id", 0, 18),
        ("size", "number", "feature", 2, 16),
        ("city", "category", "feature", 0, 2),
        ("later", "text", "train only", 0, 2),
        ("sold", "category", "target", 0, 2),
    ]
    assert [column.histogram for column in found.columns[1:3]] == [[2] * 8, [12, 6]]
    assert found.target_bars == [("no", 12), ("yes", 6)]
    assert found.preview_header == list(TRAIN)
    assert found.preview[1] == ["1", "1", "a", "03/04/2024", "no"]
    assert any("'later'" in note for note in found.notes)


def test_a_regression_target_is_shown_in_bins(recipe_of):
    found = profile(recipe_of({"x": [1] * 4, "y": [0, 0.5, 7.5, 8]}))
    assert found.target_bars[0] == ("0 to 1", 2)
    assert found.target_bars[-1] == ("7 to 8", 2)


def test_a_dropped_column_cannot_spoil_the_profile(recipe_of):
    train = {"x": [1, 1], "blob": ["a", "b" * 1_000_001], "y": [0, 1]}
    assert profile(recipe_of(train, drop="blob")).columns[1].role == "dropped"


def test_columns_are_listed_when_the_target_is_unclear(recipe_of):
    recipe = recipe_of(TRAIN)
    with pytest.raises(InputError, match="--target"):
        profile(recipe)
    assert column_names(recipe) == list(TRAIN)
