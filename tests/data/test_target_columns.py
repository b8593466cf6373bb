"""Which columns are the targets, what each of them sees, and the folds that they share."""

import numpy as np
import pytest

from stacklab.data.load import load
from stacklab.data.profile import profile
from stacklab.errors import InputError, SeveralTargets
from stacklab.recipe.targets import for_target
from stacklab.run.prepare import prepare_run

ROWS = 60
TRAIN = {
    "id": range(ROWS),
    "x": [row * 7 % 11 for row in range(ROWS)],
    "sold": [row % 2 for row in range(ROWS)],
    "price": [row * 1.5 for row in range(ROWS)],
}
TEST = {"id": [70, 71, 72], "x": [1, 2, 3]}
IDS = {"id": TEST["id"]}
ZEROS = [0, 0, 0]


def targets_of(recipe):
    with pytest.raises(SeveralTargets) as raised:
        load(recipe)
    return raised.value.names


def each_target(recipe):
    names = targets_of(recipe)
    return {name: for_target(recipe, name, names) for name in names}


def ids_by_fold(recipe):
    data = load(recipe)
    return [set(data.ids[split.validation]) for split in prepare_run(recipe, data).folds.layers[0]]


@pytest.mark.parametrize(
    ("test", "sample", "expected"),
    [
        (TEST, None, ("sold", "price")),
        (TEST, IDS | {"Price": ZEROS, "SOLD": ZEROS}, ("price", "sold")),
        (TEST, IDS | {"pred_price": ZEROS, "sold_proba": ZEROS}, ("price", "sold")),
        (TEST | {"sold": [""] * 3, "price": [""] * 3}, None, ("sold", "price")),
        (TEST | {"sold": ZEROS, "price": ZEROS}, IDS | {"sold": ZEROS, "price": ZEROS}, None),
    ],
)
def test_the_sample_or_the_test_file_tells_the_targets(recipe_of, test, sample, expected):
    assert targets_of(recipe_of(TRAIN, test, sample)) == (expected or ("sold", "price"))


def test_a_column_with_a_usual_name_is_the_only_target(loaded):
    assert loaded(TRAIN | {"target": TRAIN["sold"]}, TEST).schema.target == "target"


def test_class_columns_named_as_features_are_still_one_target(loaded):
    features = {"a": TRAIN["x"], "b": TRAIN["price"]}
    train = {"id": range(ROWS), **features, "kind": ["a", "b"] * 30}
    data = loaded(train, IDS | {"a": [1, 2, 3], "b": [4, 5, 6]}, IDS | {"a": ZEROS, "b": ZEROS})
    assert data.schema.target == "kind"


def test_unnamed_columns_that_could_be_classes_are_not_guessed(refusal):
    assert "Pass --target" in refusal(TRAIN, TEST, IDS | {"p": ZEROS, "q": ZEROS})


def test_a_name_with_a_comma_matches_first(recipe_of, loaded):
    train = TRAIN | {"sold,price": TRAIN["x"]}
    assert loaded(train, target="sold,price").schema.target == "sold,price"
    assert targets_of(recipe_of(train, target="x, sold,price")) == ("x", "sold,price")


def test_no_target_is_a_feature_of_another(recipe_of):
    labelled = TEST | {"sold": [0, 1, 0], "price": [1, 2, 3]}
    options = {"target": "sold,price", "kind": {"price": "number"}}
    recipes = each_target(recipe_of(TRAIN, labelled, None, TRAIN | {"x": range(20, 80)}, **options))
    assert [list(load(recipe).features) for recipe in recipes.values()] == [["x"], ["x"]]


def test_extra_rows_serve_the_targets_that_they_have(recipe_of):
    extra = {"x": [20, 21], "price": [1, 2]}
    recipes = each_target(recipe_of(TRAIN, TEST, None, extra))
    assert [len(load(recipe).target) for recipe in recipes.values()] == [ROWS, ROWS + 2]


@pytest.mark.parametrize(
    "options", [{}, {"group": "shop"}, {"repeats": 2}, {"mode": "holdout", "folds": 2}]
)
def test_a_row_is_in_the_same_fold_for_every_target(recipe_of, options):
    price = [value if row % 5 else "" for row, value in enumerate(TRAIN["price"])]
    train = TRAIN | {"price": price, "shop": [row // 3 for row in range(ROWS)]}
    recipes = each_target(recipe_of(train, target="sold,price", models="linear", **options))
    of_sold, of_price = map(ids_by_fold, recipes.values())
    assert of_price == [{row for row in fold if int(row) % 5} for fold in of_sold]


def test_each_fold_has_every_rare_label(recipe_of):
    rare = {name: [int(row % 12 == at) for row in range(ROWS)] for at, name in enumerate("pqr")}
    recipes = each_target(recipe_of(TRAIN | rare, target="p,q,r", models="linear"))
    for fold in ids_by_fold(recipes["p"]):
        assert [sum(rare[name][int(row)] for row in fold) for name in rare] == [1, 1, 1]


def test_a_target_of_few_groups_still_fills_its_folds(recipe_of):
    price = [value if row < 15 else "" for row, value in enumerate(TRAIN["price"])]
    train = TRAIN | {"price": price, "shop": [row // 3 for row in range(ROWS)]}
    recipes = each_target(recipe_of(train, target="sold,price", group="shop", models="linear"))
    assert list(map(len, ids_by_fold(recipes["price"]))) == [3] * 5


@pytest.mark.parametrize("metric", ["f1,mae", "price=mae,sold=f1", " PRICE = mae, sold = f1"])
def test_each_target_may_have_its_own_metric(recipe_of, metric):
    targets = profile(recipe_of(TRAIN, TEST, metric=metric)).targets
    assert [(one.task, one.metric) for one in targets] == [("binary", "f1"), ("regression", "mae")]


@pytest.mark.parametrize(
    ("sample", "options", "said"),
    [
        (None, {"metric": "accuracy"}, "--metric sold=accuracy,price=rmse"),
        (None, {"metric": "f1,mae,r2"}, "3 metrics for 2 targets"),
        (None, {"metric": "prize=mae"}, "Did you mean"),
        (None, {"target": "sold,price", "drop": "price"}, "'price' is a target"),
        (None, {"per_target": {"price": {"mode": "fast"}}}, "[per-target.price]"),
        (IDS | {"sold": ZEROS, "price": ZEROS}, {"target": "sold,x"}, "asks for 'price'"),
        (IDS | {"sold": ZEROS}, {"target": "sold,price"}, "no column for 'price'"),
        (IDS | {"sold": ZEROS, "price": ZEROS}, {"target": "sold"}, "--sample none"),
    ],
)
def test_what_does_not_suit_the_targets_is_refused(recipe_of, sample, options, said):
    with pytest.raises(InputError) as raised:
        profile(recipe_of(TRAIN, TEST, sample, **options))
    assert said in str(raised.value)


@pytest.mark.parametrize("metric", ["f1_micro", "f1_macro", "f1_weighted"])
def test_an_average_over_classes_does_not_pass_for_one_over_labels(recipe_of, metric):
    recipe = recipe_of(TRAIN | {"new": [1, 1, 0] * 20}, target="sold,new", metric=metric)
    with pytest.raises(InputError, match="Pass --metric f1:"):
        profile(recipe)


def test_columns_that_may_be_the_classes_of_one_target_are_pointed_out(recipe_of):
    one_hot = dict(zip("pqr", np.eye(3, dtype=int)[np.arange(ROWS) % 3].T, strict=True))
    for targets, is_noted in (("p,q,r", True), ("p,q", False)):
        notes = profile(recipe_of(TRAIN | one_hot, target=targets)).notes
        assert any("Exactly one of" in note for note in notes) == is_noted
