"""Finding columns that predict the target almost perfectly, and so probably leak it."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.names import quote_list

_SAMPLE_SIZE = 2000


def leak_warnings(features: pd.DataFrame, target: Array, *, is_classification: bool) -> list[str]:
    """Sort some rows by each column: if it leaks, neighbours have nearly the same target."""
    rows = _sample_rows(target, is_classification)
    truth = target[rows]
    if not is_classification:
        truth = np.unique(truth, return_inverse=True)[1]  # ranks

    def roughness(values: Array) -> float:
        steps = np.diff(values).astype(float)
        return float(np.count_nonzero(steps) if is_classification else steps @ steps)

    best, chance = roughness(np.sort(truth)), roughness(truth)
    if len(rows) < 30 or chance < 2 * best + 10:
        return []
    threshold = best + (0.02 if is_classification else 0.002) * (chance - best)
    leaking = []
    for name, column in features.items():
        values = column.iloc[rows]
        keys = pd.factorize(values)[0] if column.dtype.kind == "O" else np.asarray(values)
        if roughness(truth[np.argsort(keys, kind="stable")]) <= threshold:
            leaking.append(name)
    if not leaking:
        return []
    return [
        f"Possible leak: the target can be predicted almost perfectly from {quote_list(leaking)}. "
        "If a column is not known at prediction time, leave it out with --drop."
    ]


def _sample_rows(target: Array, is_classification: bool) -> Array:
    """Shuffled, in case the file is sorted by its target. Rare classes are oversampled."""
    random = np.random.default_rng(0)
    rows = random.choice(len(target), min(len(target), 50 * _SAMPLE_SIZE), replace=False)
    if is_classification and len(rows) > _SAMPLE_SIZE:
        rank_in_class = pd.Series(rows).groupby(target[rows]).cumcount().to_numpy()
        rows = random.permutation(rows[np.argsort(rank_in_class, kind="stable")[:_SAMPLE_SIZE]])
    return rows[:_SAMPLE_SIZE]
