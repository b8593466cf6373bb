"""--seeds: a member is the mean of its model under several seeds, on the same folds."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import stacklab as package
from stacklab.analysis.explain import importance
from stacklab.analysis.plan import plan
from stacklab.engine.budget import TimeBudget
from stacklab.events import FitEnded, FitStarted, ModelPlanned
from stacklab.models.catalogue import model_definition
from stacklab.models.learners.estimator import may_be_random
from stacklab.models.learners.instance import CloneFactory
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Model

SMALL = '[model.{name}]\nuse = "lgbm"\nparams = {{ n_estimators = 8 }}\n{more}\n'
ONE = SMALL.format(name="small", more="")
OWN = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.tree import ExtraTreeRegressor

class Echo(RegressorMixin, BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), self.random_state)

class Deaf(Echo):
    def predict(self, X):
        return np.ones(len(X))

def fixed():
    return Echo(random_state=10)
"""


@pytest.mark.parametrize("flags", ["", "--refit"])
def test_a_member_is_the_mean_of_its_seeds_and_reuses_their_fits(run, make_folder, flags):
    folder, flags = make_folder(), f"--folds 2 --metric auc {flags}"
    apart = "".join(SMALL.format(name=f"s{n}", more=f"seed = {n}") for n in (43, 44))
    first, others = run(folder, flags, ONE), run(folder, flags, apart)
    ran = run(folder, f"{flags} --seeds 3", ONE)
    fits = first.result["fits"]["trained"]
    assert ran.result["fits"] == {"trained": 0, "reused": 3 * fits, "failed": 0}
    for side in ("oof", "test"):
        singles = [(first, "small"), (others, "s43"), (others, "s44")]
        each = [getattr(one.artifacts, side)(name) for one, name in singles]
        assert not np.allclose(each[0], each[1])
        assert getattr(ran.artifacts, side)("small") == pytest.approx(np.mean(each, axis=0))
    planned = plan(ran.artifacts.recipe.replace(seeds=4))
    assert (planned.reuse, planned.train) == (3 * fits, fits)


def test_layers_events_and_the_predictor_file_follow_the_seeds(run, stacklab, make_folder):
    folder = make_folder("regression")
    ran = run(folder, "--folds 3 --seeds 2 --refit --models small,linear --layer small", ONE)
    events = ran.artifacts.run.events()[0]
    planned = {e.label: (e.fits, e.seeds, e.nested) for e in events if type(e) is ModelPlanned}
    assert planned == {
        "small": (14, 2, (3, 4, 5, 10, 11, 12)),
        "linear": (7, 1, (3, 4, 5)),
        "small@2": (8, 2, ()),
    }
    for kind in (FitStarted, FitEnded):
        numbers = [e.fit for e in events if type(e) is kind and e.model == "small"]
        assert sorted(numbers) == list(range(14))
    stacklab("export", "--predictor", "model.stacklab")
    predicted = package.load("model.stacklab").predict(folder / "test.csv")
    assert predicted == pytest.approx(ran.submission["y"].to_numpy())
    assert importance(ran.artifacts.run).columns[0].column == "a"


def test_a_seed_that_the_user_fixed_is_moved_on_too(run, make_folder):
    recipe = """
        model.open = { use = "mine:Echo" }
        model.given = { use = "mine:Echo", params = { random_state = 100 }, seeds = 2 }
        model.inside = { use = "mine:fixed" }
        model.deaf = { use = "mine:Deaf" }
    """
    ran = run(make_folder("regression"), "--folds 2 --seeds 3", recipe, OWN)
    assert [ran.oof(name)[0] for name in ("open", "given", "inside")] == [43, 100.5, 11]
    assert [note for note in ran.result["notes"] if "every seed" in note] == [
        "deaf predicts the same with every seed, so --seeds only costs it time."
    ]


@pytest.mark.parametrize(
    ("model", "rows", "expected"),
    [
        (Model(use="linear"), 100, False),
        (Model(use="linear", tune=3), 100, True),
        (Model(use="knn"), 100, False),
        (Model(use="knn"), 30_000, True),
        (Model(use="forest"), 100, True),
        (Model(use="sklearn.linear_model:LinearRegression"), 100, False),
        (Model(use="sklearn.tree:ExtraTreeRegressor"), 100, True),
    ],
)
def test_only_a_model_that_may_draw_at_random_takes_seeds(model, rows, expected):
    assert ModelSpec.of(model_definition("own", {"own": model})).is_random(rows) == expected


def test_a_pipeline_is_random_if_any_step_may_be():
    def is_random(*steps):
        return may_be_random(CloneFactory(make_pipeline(*steps), True, False))

    assert not is_random(StandardScaler(), LinearRegression())
    assert is_random(StandardScaler(), RandomForestRegressor())
    assert is_random(FunctionTransformer(lambda x: x), LinearRegression())


@pytest.mark.parametrize("layer", [1, 2])
def test_a_budget_keeps_the_finished_seeds_and_its_recipe_repeats_them(
    run, stacklab, make_folder, monkeypatch, layer
):
    def is_over(self, state):
        return state.number == layer and state.models[-1].finished_seeds >= 2

    monkeypatch.setattr(TimeBudget, "is_over", is_over)
    monkeypatch.setattr("stacklab.engine.scheduler._POLL_SECONDS", 0)
    own = "sklearn.tree:ExtraTreeRegressor"
    models = f"--models {own}" if layer == 1 else f"--models linear --layer {own}"
    ran = run(make_folder("regression"), f"--folds 3 --seeds 5 --budget 600 {models}")
    assert "has 2 of its 5 seeds. The budget ran out." in ran.notes
    again = stacklab("--batch", "--json", "--config", ran.artifacts.run.repeat).json
    assert again["fits"]["trained"] == 0
    assert again["stack"]["score"] == ran.result["stack"]["score"]
