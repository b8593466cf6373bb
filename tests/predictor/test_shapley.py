"""Each column's share in a prediction, against the definition and against the shap package."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import stacklab as lab
from stacklab.predictor.shapley import make_background, shapley_values


def numbers(width, rows=200):
    values = np.random.default_rng(0).normal(size=(rows, width))
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(width)])


def on_table(function):
    return lambda table: function(np.column_stack([table.as_floats(n) for n in table.columns]))


def interacting(x):
    return x[:, 0] * x[:, 1] + np.sin(x[:, 2]) * (x[:, 3] > 0)


def by_definition(function, row, background):
    shares, orders = np.zeros(len(row)), list(permutations(range(len(row))))
    for order in orders:
        made_up = background.copy()
        for column in order:
            before = function(made_up).mean()
            made_up[:, column] = row[column]
            shares[column] += function(made_up).mean() - before
    return shares / len(orders)


def test_the_shares_of_few_columns_are_exact():
    features = numbers(5)
    background = make_background(features)
    found = shapley_values(on_table(interacting), features[:3], background)
    for row, shares in zip(features[:3].to_numpy(), found, strict=True):
        exact = by_definition(interacting, row, pd.DataFrame(background).to_numpy(copy=True))
        assert shares.by_column == pytest.approx(exact, abs=1e-6)
        assert shares.by_column[4] == pytest.approx(0, abs=1e-9)


def test_sampled_shares_add_up_and_stay_near_the_exact_ones():
    features = numbers(20)
    background = make_background(features)
    narrow = pd.DataFrame(background).to_numpy()[:, :4]
    found = shapley_values(on_table(interacting), features[:5], background)
    for row, shares in zip(features[:5].to_numpy(), found, strict=True):
        assert shares.prediction == pytest.approx(interacting(row[None])[0], abs=1e-6)
        assert shares.by_column[:4] == pytest.approx(
            by_definition(interacting, row[:4], narrow), abs=0.02
        )
        assert shares.by_column[4:] == pytest.approx(0, abs=1e-9)


def test_a_stacks_shares_are_those_of_the_shap_package(stacklab):
    shap = pytest.importorskip("shap")
    features = numbers(4).round(3)
    run = lab.train(
        features.assign(y=interacting(features.to_numpy())),
        target="y",
        models=["lgbm", "knn"],
        folds=3,
    )
    background = pd.DataFrame(make_background(features))

    def predict(values):
        return run.predict(pd.DataFrame(values, columns=features.columns))

    exact = shap.ExactExplainer(predict, shap.maskers.Independent(background))(features[:4])
    found = run.explain(features[:4])
    assert found[list(features)].to_numpy() == pytest.approx(exact.values, abs=1e-5)
    assert found["baseline"].to_numpy() == pytest.approx(exact.base_values, abs=1e-5)
