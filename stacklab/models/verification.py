"""Making sure that a model, as it is stored, gives the predictions that were scored."""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, take
from stacklab.errors import RunError
from stacklab.models.learners.base import Predictor

_ROWS = 32
_TRANSFORMED_ROWS = 1000
_TOLERANCE = 1e-3  # in spreads

_RANDOM_ADVICE = "Keep randomness out of predict and transform."
_BATCH_ADVICE = "Learn means, counts, ranks and codes in fit, and only apply them in transform."


def verify(model: Predictor, features: Any, scored: Array, spread: float, user_class: bool) -> None:
    """Predict a few rows of `features` again, in another batch and order, and expect `scored`.

    `spread` is the size of a typical difference between two predictions.
    """
    count = int(np.clip(len(scored) // 2, 1, _ROWS))
    rows = np.linspace(len(scored) - 1, 0, count).astype(int)
    few, expected = take(features, rows), scored[rows]
    stored: Predictor = pickle.loads(cloudpickle.dumps(model))

    def agree(some: Array, others: Array) -> bool:
        # A sum of many float32 numbers errs in proportion to its size.
        rounding = 1e-5 * np.minimum(np.abs(others), 1e4 * spread) + 1e-15 * np.abs(others)
        return bool(np.allclose(some, others, 0, _TOLERANCE * spread + rounding, equal_nan=True))

    if agree(found := stored(few), expected):
        return
    if not agree(stored(few), found):
        reason = "It is not deterministic: the same rows get other predictions each time."
        advice = _RANDOM_ADVICE
    elif not agree(model(few), found):
        reason = "It predicts differently once it is pickled and loaded again."
        advice = "Keep all that it learns in attributes that are pickled."
    elif agree(stored(features)[rows], expected):
        if not user_class:  # ours differ only by rounding, which may break a tie of neighbours
            return
        reason = "Its prediction for a row depends on the other rows in the batch."
        advice = _BATCH_ADVICE
    else:
        reason = "The stored model does not give the predictions that were scored."
        advice = "Its parameters or its features change it after the step that was kept."
    raise _mismatch(reason, advice)


def verify_features(transform: Callable[[FeatureTable], FeatureTable], table: FeatureTable) -> None:
    """Trees can hide a feature that moves with the batch, until a test file moves it further."""
    batch = table[np.arange(min(len(table), _TRANSFORMED_ROWS))]
    together, backwards = transform(batch), np.arange(len(batch))[::-1]
    for half in filter(len, (backwards[::2], backwards[1::2])):
        found = transform(batch[half])
        if (name := _first_difference(together[half], found)) is None:
            continue
        if _first_difference(transform(batch[half]), found) is not None:
            raise _mismatch(f"Its feature {name!r} is not deterministic.", _RANDOM_ADVICE)
        reason = f"Its feature {name!r} depends on the other rows in the batch."
        raise _mismatch(reason, _BATCH_ADVICE)


def _first_difference(some: FeatureTable, others: FeatureTable) -> str | None:
    """The first column in which the same rows hold other values."""
    for name in some.columns:
        if some.kind(name) == others.kind(name) == "number":
            first, second = some.numbers(name), others.numbers(name)
            rounding = 1e-4 * np.nan_to_num(np.abs(first)).mean() + 1e-12
            same = np.isclose(first, second, 1e-5, rounding, equal_nan=True)
        else:
            first, second = (pd.Series(c.values(name)).astype(object) for c in (some, others))
            same = np.where(pd.isna(first), pd.isna(second), first == second)
        if not same.all():
            return name
    return None


def _mismatch(reason: str, advice: str) -> RunError:
    return RunError(f"{reason} So test rows would not get what was scored. {advice}")
