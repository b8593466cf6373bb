"""Each column's distribution in the training rows, beside that in the test rows."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from stacklab.analysis.explain.bins import bin_column
from stacklab.analysis.explain.held_out import sample_of
from stacklab.analysis.explanations import ColumnDrift, Drift
from stacklab.core import Array
from stacklab.data.names import resolve_column
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder

_BINS = 8


def drift(run: RunFolder) -> Drift:
    sample = sample_of(artifacts := RunArtifacts(run))
    if sample.test is None:
        raise InputError(f"The run {run.id} had no test rows to set beside its training rows.")
    train, test = sample.random_features, sample.test
    groups = artifacts.targets[sample.rows[sample.random]].groups
    columns = [_compare(train[name], test[name], groups, train.shape[1]) for name in train]
    columns.sort(key=lambda each: (not each.is_clear, -each.distance))
    return Drift(len(train), len(test), columns)


def column_drift(run: RunFolder, column: str) -> ColumnDrift:
    columns = {each.column: each for each in drift(run).columns}
    return columns[resolve_column(column, list(columns))]


def _compare(train: pd.Series, test: pd.Series, groups: Array | None, tries: int) -> ColumnDrift:
    """By Pearson's chi-squared test, on bins that both share."""
    both = pd.concat([train, test], ignore_index=True)
    if isinstance(train.dtype, pd.CategoricalDtype):  # the test rows may have new categories
        both = both.astype("category")
    bins, names = bin_column(both, _BINS)
    counts = np.array([np.bincount(b, minlength=len(names)) for b in np.split(bins, [len(train)])])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    # Where under one row is expected, a single row would pass for a clear difference.
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum()
    if groups is not None:
        statistic /= _design_effect(bins[: len(train)], groups)
    chance = chdtrc(len(names) - 1, statistic) if len(names) > 1 else 1.0
    shares = counts / counts.sum(axis=1, keepdims=True)
    return ColumnDrift(
        column=str(train.name),
        distance=float(np.abs(shares[0] - shares[1]).sum() / 2),
        p_value=min(float(chance) * tries, 1.0),
        bins=names,
        train=shares[0].tolist(),
        test=shares[1].tolist(),
    )


def _design_effect(bins: Array, groups: Array) -> float:
    """How many times more the bins' counts vary, since a group's rows are alike (Rao and Scott)."""
    counts = pd.crosstab(groups, bins).to_numpy()
    shares = counts.sum(axis=0) / len(bins)
    spread = ((counts - np.outer(counts.sum(axis=1), shares)) ** 2).sum(axis=0)
    return max(float((spread / shares).sum()) / len(bins) / max(len(shares) - 1, 1), 1)
