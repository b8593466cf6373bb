"""Noticing that the test rows come after the training rows, which shuffled folds do not imitate."""

import pandas as pd

from stacklab.data.names import quote

_FEWEST = 20
_NEARLY_ALL = 0.9


def later_test_notes(train: pd.DataFrame, test: pd.DataFrame) -> list[str]:
    """A few training dates may be later, such as 9999-12-31 for "still open"."""
    for name in train.select_dtypes("datetime"):
        dates = train[name].dropna()
        if len(dates) < _FEWEST or dates.nunique() < 3:
            continue
        end = dates.sort_values().iloc[int(0.95 * (len(dates) - 1))]
        if (test[name] >= end).mean() >= _NEARLY_ALL and (test[name] > end).mean() > 0.5:
            return [
                f"By {quote(name)}, the test rows come after the training rows. Shuffled folds "
                "also train on later rows, so they may flatter the scores. To score as the test "
                f"will, pass --time {quote(name)}."
            ]
    return []
