"""Finding columns that all but give the target away."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.names import quote_list

_ROWS = 2000


def leak_warnings(features: pd.DataFrame, target: Array, *, classes: bool) -> list[str]:
    """Sort some rows by each column: if it leaks, neighbours have nearly the same target."""
    rows = _some_rows(target, classes)
    truth = target[rows] if classes else np.unique(target[rows], return_inverse=True)[1]

    def roughness(values: Array) -> float:
        steps = np.diff(values).astype(float)
        return float(np.count_nonzero(steps) if classes else steps @ steps)

    best, chance = roughness(np.sort(truth)), roughness(truth)
    if len(rows) < 30 or chance < 2 * best + 10:
        return []
    bound = best + (0.02 if classes else 0.002) * (chance - best)
    leaking = []
    for name, column in features.items():
        values = column.iloc[rows]
        keys = pd.factorize(values)[0] if column.dtype.kind == "O" else np.asarray(values)
        if roughness(truth[np.argsort(keys, kind="stable")]) <= bound:
            leaking.append(name)
    if not leaking:
        return []
    return [
        f"Possible leak: the target can all but be read from {quote_list(leaking)}. "
        "Pass --drop for a column that is not known when predicting."
    ]


def _some_rows(target: Array, classes: bool) -> Array:
    """In random order, so that a sorted file fools nothing; with rare classes well represented."""
    random = np.random.default_rng(0)
    rows = random.choice(len(target), min(len(target), 50 * _ROWS), replace=False)
    if classes and len(rows) > _ROWS:
        seen = pd.Series(rows).groupby(target[rows]).cumcount().to_numpy()
        rows = random.permutation(rows[np.argsort(seen, kind="stable")[:_ROWS]])
    return rows[:_ROWS]
