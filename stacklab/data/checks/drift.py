"""Can training rows be told from test rows? Then CV may not foretell the test score."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.metrics.builtin import METRICS

_ROWS = 4000  # of each file
_FEWEST = 40
_EASILY = 0.8


def drift(train: FeatureTable, test: FeatureTable) -> tuple[float, list[str]] | None:
    """The AUC of telling them apart and the columns that do it, if that is easy.

    Half of the rows give each binned column's odds of being a test row. The other half score the
    sum of the telling columns' log odds.
    """
    if min(len(train), len(test)) < _FEWEST:
        return None
    random = np.random.default_rng(0)
    sides = [side[random.permutation(len(side))[:_ROWS]] for side in (train, test)]
    is_test = np.repeat([0, 1], [len(side) for side in sides])
    learning = np.arange(len(is_test)) % 2 == 0
    chance = 0.5 + 2.5 * np.sqrt(1 / min(map(len, sides)))

    def auc(scores: Array, rows: Array) -> float:
        return METRICS["auc"].function(is_test[rows], scores[rows], None)

    telling = {}
    for name in train.columns:
        codes = _binned(pd.concat([pd.Series(side.values(name)) for side in sides]))
        counts = [
            np.bincount(codes[learning & (is_test == s)], minlength=codes.max() + 1) for s in (0, 1)
        ]
        shares = [(count + 0.5) / (count + 0.5).sum() for count in counts]
        odds = np.log(shares[1] / shares[0])[codes]
        if np.abs(shares[1] - shares[0]).sum() > 0.2 and auc(odds, ~learning) > max(chance, 0.58):
            telling[name] = odds
    alone = {name: auc(odds, ~learning) for name, odds in telling.items()}
    if not alone:
        return None
    score = max(auc(np.sum(list(telling.values()), axis=0), ~learning), *alone.values())
    return (score, sorted(alone, key=lambda name: -alone[name])) if score >= _EASILY else None


def _binned(values: pd.Series) -> Array:
    if values.dtype.kind in "iufM":
        ranks = values.rank(pct=True).to_numpy()
        return np.asarray(np.nan_to_num(ranks * 19.999, nan=20).astype(int))
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])
