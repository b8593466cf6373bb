"""Combiners, layers, and the comparison of methods."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata, spearmanr
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from stacklab.core.targets import Targets
from stacklab.engine.ensemble.combiners import BUILT_IN
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.recipe.names import COMBINERS

GOALS = {
    "binary": Objective("binary", 2, METRICS["logloss"]),
    "multiclass": Objective("multiclass", 3, METRICS["logloss"]),
    "regression": Objective("regression", 0, METRICS["rmse"]),
}
LINE = "sklearn.linear_model:LinearRegression"


def combined(name, task, members):
    inputs = MetaFeatures([np.array(member) for member in members])
    return BUILT_IN[name](inputs, Targets(np.zeros(len(members[0]), int)), GOALS[task])(inputs)


def test_mean_is_the_plain_average():
    assert combined("mean", "regression", [[1, 2], [2, 2], [9, 5]]).tolist() == pytest.approx(
        [4, 3]
    )


def test_a_vote_goes_to_the_majority_however_sure_the_others_are():
    assert combined("vote", "binary", [[0.51], [0.52], [0.01]]) > 0.5
    mild, sure = [[0.3, 0.4, 0.3]], [[1.0, 0.0, 0.0]]
    assert combined("vote", "multiclass", [mild, mild, sure]).argmax() == 1
    assert combined("vote", "regression", [[1], [2], [90]]) == 2


def test_rank_orders_rows_by_their_mean_rank():
    first, second = np.random.default_rng(0).random((2, 50))
    expected = rankdata(first) + rankdata(second)
    found = combined("rank", "binary", [first**9, second])
    assert spearmanr(found.round(12), expected).statistic == pytest.approx(1)


@pytest.mark.parametrize("task", GOALS)
@pytest.mark.parametrize("name", COMBINERS)
def test_a_combined_row_is_sound_and_independent_of_the_other_rows(name, task):
    random, objective = np.random.default_rng(0), GOALS[task]
    rows = Targets(objective.learned(random.integers(0, objective.classes or 9, 80)))
    one_hot = objective.problem.one_hot(rows.target)
    inputs = MetaFeatures([objective.problem.unlink(random.normal(one_hot)) for _ in range(3)])
    blend = BUILT_IN[name](inputs, rows, objective)
    together = blend(inputs)
    np.testing.assert_array_equal(blend(inputs[np.array([7])]), together[[7]])
    assert np.corrcoef(together.ravel(), one_hot.ravel())[0, 1] > 0.3
    if task == "multiclass":
        np.testing.assert_allclose(together.sum(1), 1)


@pytest.mark.parametrize("combiner", [*COMBINERS, "linear", "lgbm", "auto --passthrough"])
def test_every_combiner_makes_a_submission_that_beats_a_guess(run, make_folder, combiner):
    folder = make_folder("multiclass")
    ran = run(folder, f"--models linear,knn --folds 3 --metric accuracy --combiner {combiner}")
    assert ran.result["stack"]["score"] > 0.5
    assert set(ran.submission["y"]) == {0, 1, 2}


@pytest.mark.slow
def test_the_kdd_cup_shape_trains_each_of_its_81_models_once_for_all_that_read_it(run, make_folder):
    names = [
        [f"{side}{n}" for n in range(count)] for side, count in zip("abc", (64, 15, 2), strict=True)
    ]
    recipe = f"layer = {names[1:]}\n" + "".join(
        f'model.{name} = {{ use = "tree", params = {{ max_features = 1 }}, seed = {seed} }}\n'
        for layer in names
        for seed, name in enumerate(layer)
    )
    ran = run(make_folder(rows=40), "--folds 3", recipe)
    fits = 64 * (3 + 3) + 15 * (3 + 6) + 2 * 3  # the folds, and the nested fits for a layer above
    assert ran.result["fits"] == {"trained": fits, "reused": 0, "failed": 0}
    assert np.bincount([model["layer"] for model in ran.result["models"]]).tolist() == [
        0,
        64,
        15,
        2,
    ]
    assert len(ran.submission) == 30


def test_a_layer_that_does_worse_than_the_one_below_gets_a_warning(run, make_folder):
    folder = make_folder("regression")
    worse = run(folder, "--models linear --layer sklearn.dummy:DummyRegressor")
    better = run(folder, "--models tree --layer linear")
    assert "Layer 2 does worse than layer 1" in worse.notes
    assert "does worse" not in better.notes


def compared(stacklab, folder, flags):
    found = stacklab("compare", folder, "--json", *flags.split()).json
    return {row["name"].partition(" (")[0]: row for row in found["rows"]}


def test_comparing_shows_the_naive_stacks_flattery(stacklab, make_folder):
    rows = compared(stacklab, make_folder(rows=300), "--models tree,linear --metric accuracy")
    usual = ["best single", "vote", "mean", "naive", "holdout", "cv, fold mean", "cv, refit"]
    assert list(rows) == [*usual, "multilayer"]
    assert rows["best single"]["name"] == "best single (linear)"
    assert rows["naive"]["estimate"] == 1 and rows["naive"]["score"] < 0.9
    assert all(row["estimate"] < 0.9 for name, row in rows.items() if name != "naive")


def test_methods_are_compared_on_a_quarter_of_the_rows_that_none_has_seen(stacklab, make_folder):
    folder = make_folder("regression")
    rows = compared(stacklab, folder, f"--models {LINE} --combiner mean --drop colour")
    inner, outer = train_test_split(pd.read_csv(folder / "train.csv"), random_state=42)
    predicted = LinearRegression().fit(inner[["a", "b"]], inner["y"]).predict(outer[["a", "b"]])
    expected = metrics.root_mean_squared_error(outer["y"], predicted)
    assert rows["cv, refit"]["score"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "flags",
    [
        "--time a --weight site",
        "--group site --repeats 2 --metric f1",
        "--fold-column part",
        "--layer linear --passthrough --combiner mean",
    ],
)
def test_comparing_works_under_every_fold_scheme(stacklab, make_folder, flags):
    folder = make_folder(site=np.arange(150) // 3, part=np.arange(150) % 4)
    rows = compared(stacklab, folder, f"--models tree --folds 3 {flags}")
    assert len(rows) == 8
    assert np.isfinite([[row["estimate"], row["score"]] for row in rows.values()]).all()
