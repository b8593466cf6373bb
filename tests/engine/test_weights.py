"""The `auto` combiner."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, root_mean_squared_error

from stacklab.core.targets import ProblemType, Targets
from stacklab.engine.ensemble.weights import shrunk_weights
from stacklab.engine.meta_features import MetaFeatures

VALUES, BINARY = ProblemType("regression"), ProblemType("binary", 2)


def fitted_on(rows, members, target, problem):
    """The combiner of the first rows, and its predictions of the others."""
    blend = shrunk_weights(
        MetaFeatures([member[:rows] for member in members]), Targets(target[:rows]), problem
    )
    return blend, blend(MetaFeatures([member[rows:] for member in members]))


def test_members_are_weighed_by_their_precision():
    target, *errors = np.random.default_rng(0).normal(size=(3, 50_000))
    members = [100 * target + errors[0], 100 * target + 2 * errors[1]]
    blend, _ = fitted_on(50_000, members, 100 * target, VALUES)
    assert blend.weights == pytest.approx([0.8, 0.2], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_on_200_rows_it_is_not_misled_by_thirty_useless_members(seed):
    signal, noise, *useless = np.random.default_rng(seed).normal(size=(32, 5200))
    target = signal + noise / 2
    blend, predicted = fitted_on(200, [signal, *useless], target, VALUES)
    assert blend.weights.min() >= 0
    assert root_mean_squared_error(target[200:], predicted) < 1.08 * 0.5


def test_overconfident_members_come_out_calibrated():
    random = np.random.default_rng(0)
    odds = random.normal(size=20_000)
    target = (random.random(20_000) < expit(odds)).astype(int)
    _, predicted = fitted_on(10_000, [expit(3 * odds), expit(4 * odds + 1)], target, BINARY)
    assert np.abs(predicted - expit(odds[10_000:])).mean() < 0.02


def test_with_100_classes_it_beats_each_of_two_members_that_know_half():
    random, classes = np.random.default_rng(0), np.arange(100)
    halves = 1.5 * random.normal(size=(2, 2400, 100))
    target = (halves.sum(axis=0) + random.gumbel(size=(2400, 100))).argmax(axis=1)
    members = list(softmax(halves, axis=2))
    _, predicted = fitted_on(400, members, target, ProblemType("multiclass", 100))
    assert predicted.sum(axis=1) == pytest.approx(1)
    singles = [log_loss(target[400:], member[400:], labels=classes) for member in members]
    assert log_loss(target[400:], predicted, labels=classes) < 0.8 * min(singles)


def test_for_absolute_error_it_aims_at_the_median():
    signal, noise = np.random.default_rng(0).exponential(size=(2, 8000))
    absolute = ProblemType("regression", absolute=True)
    _, predicted = fitted_on(4000, [signal + 1, signal + 1.1], signal + noise, absolute)
    assert np.mean(predicted - signal[4000:]) == pytest.approx(np.log(2), abs=0.05)


def test_copies_of_one_perfect_member_give_its_predictions():
    target = np.arange(100.0)
    _, predicted = fitted_on(50, [target] * 3, target, VALUES)
    assert predicted == pytest.approx(target[50:])
