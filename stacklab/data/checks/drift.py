"""Differences between training and test rows, which make CV a poor guide to the test score."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.names import quote
from stacklab.metrics.builtin import METRICS

_MIN_ROWS, _MAX_ROWS = 40, 4000  # of each file
_NOTABLE_AUC = 0.8
_MIN_DATES = 20


def drift(train: FeatureTable, test: FeatureTable) -> tuple[float, list[str]] | None:
    """Adversarial validation: the AUC of telling test from train, if high, and the columns used.

    A naive Bayes classifier on binned columns is fitted on half of the rows and scored on the rest.
    """
    if min(len(train), len(test)) < _MIN_ROWS:
        return None
    random = np.random.default_rng(0)
    samples = [table[random.permutation(len(table))[:_MAX_ROWS]] for table in (train, test)]
    is_test = np.repeat([0, 1], [len(sample) for sample in samples])
    is_fitted = np.arange(len(is_test)) % 2 == 0
    min_auc = max(0.5 + 2.5 * np.sqrt(1 / min(map(len, samples))), 0.58)

    def auc(scores: Array) -> float:
        return METRICS["auc"].function(is_test[~is_fitted], scores[~is_fitted], None)

    def bin_shares(bins: Array, side: int) -> Array:
        counts = np.bincount(bins[is_fitted & (is_test == side)], minlength=bins.max() + 1) + 0.5
        return np.asarray(counts / counts.sum())

    drifting = {}  # each such column's log odds of being a test row
    for name in train.columns:
        bins = _binned(pd.concat([pd.Series(sample.values(name)) for sample in samples]))
        in_train, in_test = bin_shares(bins, 0), bin_shares(bins, 1)
        log_odds = np.log(in_test / in_train)[bins]
        if np.abs(in_test - in_train).sum() > 0.2 and auc(log_odds) > min_auc:
            drifting[name] = log_odds
    if not drifting:
        return None
    aucs = {name: auc(log_odds) for name, log_odds in drifting.items()}
    score = max(auc(np.sum(list(drifting.values()), axis=0)), *aucs.values())
    return (score, sorted(aucs, key=lambda name: -aucs[name])) if score >= _NOTABLE_AUC else None


def _binned(values: pd.Series) -> Array:
    if values.dtype.kind in "iufM":
        ranks = values.rank(pct=True).to_numpy()
        return np.asarray(np.nan_to_num(ranks * 19.999, nan=20).astype(int))
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def time_order_warnings(train: pd.DataFrame, test: pd.DataFrame) -> list[str]:
    """Warns if the test rows come after the training rows, which shuffled folds do not imitate."""
    for name in train.select_dtypes("datetime"):
        dates = train[name].dropna()
        if len(dates) < _MIN_DATES or dates.nunique() < 3:
            continue
        # Not the last date, which may be a placeholder such as 9999-12-31 for "still open".
        end = dates.sort_values().iloc[int(0.95 * (len(dates) - 1))]
        if (test[name] >= end).mean() >= 0.9 and (test[name] > end).mean() > 0.5:
            return [
                f"By {quote(name)}, the test rows come after the training rows, so shuffled folds "
                f"may give optimistic scores. To validate on later rows, pass --time {quote(name)}."
            ]
    return []
