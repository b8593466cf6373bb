"""Greedy selection against the plain loop over scikit-learn's metrics."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score

from stacklab.core.targets import Targets
from stacklab.engine.ensemble import greedy
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective

STEPS = 12
AUC = Objective("binary", 2, METRICS["auc"])


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    monkeypatch.setattr(greedy, "STEPS", STEPS)


def competition(members, rows):
    random = np.random.default_rng(0)
    odds = 2 * random.normal(size=rows)
    errors = random.normal(size=(members, rows)) * random.uniform(1, 3, (members, 1))
    return (random.logistic(size=rows) < odds).astype(int), list(1 / (1 + np.exp(errors - odds)))


def plain_loop(members, merit):
    total, picks, scores = 0, [], []
    for step in range(1, STEPS + 1):
        tried = [merit((total + member) / step) for member in members]
        picks.append(int(np.argmax(tried)))
        scores.append(max(tried))
        total = total + members[picks[-1]]
    return picks[: np.argmax(scores) + 1]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("objective", "score", "sign"),
    [
        (AUC, roc_auc_score, 1),
        (Objective("binary", 2, METRICS["logloss"]), log_loss, -1),
        (Objective("regression", 0, METRICS["rmse"]), mean_squared_error, -1),
    ],
)
def test_it_picks_what_the_plain_loop_picks(objective, score, sign, weighted):
    target, members = competition(5, 2000)
    weights = np.random.default_rng(1).uniform(0, 2, 2000) if weighted else None
    picks = plain_loop(members, lambda mean: sign * score(target, mean, sample_weight=weights))
    blend = greedy.greedy(MetaFeatures(members), Targets(target, weights), objective)
    assert len(set(picks)) > 1
    np.testing.assert_allclose(blend.shares, np.bincount(picks, minlength=5) / len(picks))


@pytest.mark.parametrize("levels", [1, 2, 8, 1024])
def test_the_quick_auc_counts_ties_as_halves(levels):
    target, [member] = competition(1, 500)
    coarse = (np.floor(member * levels) / levels).astype(np.float32)
    expected = roc_auc_score(target, coarse)
    assert greedy._auc_of_sum(target)(coarse, 1) == pytest.approx(expected, abs=1e-12)


def test_it_reads_only_the_rows_that_it_is_given():
    target, members = competition(5, 600)
    some = np.arange(0, 600, 2)
    alone = greedy.selection_order(
        MetaFeatures([member[some] for member in members]), Targets(target[some]), AUC
    )
    for member in members:
        member[1::2] = np.nan
    assert greedy.selection_order(MetaFeatures(members)[some], Targets(target[some]), AUC) == alone


def test_the_shortlist_for_large_inputs_loses_next_to_nothing(monkeypatch):
    target, members = competition(100, 20_000)
    scores = []
    for exhaustive in (np.inf, 0):
        monkeypatch.setattr(greedy, "_EXHAUSTIVE", exhaustive)
        blend = greedy.greedy(MetaFeatures(members), Targets(target), AUC)
        scores.append(roc_auc_score(target, blend(MetaFeatures(members))))
    assert scores[0] - scores[1] <= 0.00002
