"""Many rows go through LightGBM's trees another way, which must give LightGBM's own numbers."""

import pickle

import lightgbm
import numpy as np
import pytest

from stacklab.core.targets import ProblemType
from stacklab.models.learners.bitwise_trees import BitwiseTrees
from stacklab.models.learners.lightgbm import LGBMPredictor

OBJECTIVES = [
    *("regression", "regression_l1", "huber", "fair", "quantile"),
    *("poisson", "tweedie", "gamma", "binary", "multiclass"),
]


def random_matrix(random, rows, categories):
    """Two columns of codes, then whole numbers, and numbers of three sizes."""
    codes = [random.integers(size, size=rows) for size in (4, categories)]
    numbers = random.normal(size=(3, rows)) * [[1], [1e-35], [1e20]]
    return np.array([*codes, random.integers(-2, 3, rows), *numbers], np.float32).T


def trained(random, rounds=40, **params):
    matrix = random_matrix(random, 600, categories=70)
    signal = np.sin(matrix[:, :3]).sum(axis=1) + np.sign(matrix[:, 3:]).sum(axis=1)
    classes = 3 if params.get("objective") == "multiclass" else 1
    target = np.digitize(signal, [-1, 1]) if classes == 3 else signal + 7
    target = signal > 0 if params.get("objective") == "binary" else target
    matrix[(random.random(matrix.shape) < 0.1) & (random.random(6) < 0.5)] = np.nan
    params |= {
        "num_class": classes,
        "min_data_in_leaf": 2,
        "min_data_per_group": 2,
        "cat_smooth": 1,
    }
    params |= {"verbosity": -1, "num_threads": 1}
    return lightgbm.train(
        params, lightgbm.Dataset(matrix, target, categorical_feature=[0, 1]), rounds
    )


@pytest.mark.parametrize("seed", range(20))
def test_random_models_give_lightgbms_numbers_on_awkward_rows(seed):
    random = np.random.default_rng(seed)
    booster = trained(
        random,
        objective=OBJECTIVES[seed % len(OBJECTIVES)],
        num_leaves=random.choice([2, 7, 33, 256]),
        extra_trees=seed % 3 == 0,
        min_gain_to_split=random.choice([0, 0, 0.5]),  # later trees then have just one leaf
    )
    text, rows = booster.model_to_string(), random_matrix(random, 500 + seed, categories=200)
    lines = [line.partition("=")[2] for line in text.splitlines() if line.startswith("threshold=")]
    edges = np.clip(np.array(" ".join(lines).split(), float), -1e30, 1e30).astype(np.float32)
    near = [edges, *(np.nextafter(edges, np.float32(end)) for end in (-np.inf, np.inf))]
    rows[:200, 2:] = random.choice(np.concatenate(near), (200, 4))
    rows[random.random(rows.shape) < 0.1] = np.nan

    scores = BitwiseTrees.parse(text, raw=True)(rows)
    np.testing.assert_array_equal(scores, booster.predict(rows, raw_score=True, num_threads=1))
    predicted = BitwiseTrees.parse(text, raw=False)(rows)  # NumPy's exp may round another way
    np.testing.assert_allclose(predicted, booster.predict(rows, num_threads=1), rtol=1e-14)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"boosting": "dart"},
        {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"linear_tree": True},
        {"zero_as_missing": True},
        {"reg_sqrt": True},
        {"objective": "binary", "sigmoid": 2},
        {"min_gain_to_split": 1e9},
    ],
    ids=str,
)
def test_any_model_predicts_many_rows_as_lightgbm_does_and_is_stored_as_before(params):
    random = np.random.default_rng(0)
    booster, rows = trained(random, 5, **params), random_matrix(random, 17_000, categories=70)
    model = LGBMPredictor(booster, 3, ProblemType("regression"), raw=False)
    stored = pickle.dumps(model)
    np.testing.assert_allclose(model(rows), booster.predict(rows, num_iteration=3), rtol=1e-14)
    assert pickle.dumps(model) == stored
