"""Making sure that a model, as it is stored, gives the predictions that were scored."""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from stacklab.errors import RunError
from stacklab.models.columns import take
from stacklab.models.rows import Array

_ROWS = 32
_TOLERANCE = 1e-3  # in spreads

Model = Callable[[Any], Array]


def verify(model: Model, features: Any, scored: Array, spread: float) -> None:
    """`scored` is what the fit gave the rows of `features` at the step that was kept.
    `spread` is the size of a usual difference between two predictions.

    A few of them are predicted again, in other company and in another order.
    """
    count = int(np.clip(len(scored) // 2, 1, _ROWS))
    picked = np.linspace(len(scored) - 1, 0, count).astype(int)
    few, expected = take(features, picked), scored[picked]
    stored: Model = pickle.loads(cloudpickle.dumps(model))

    def agree(some: Array, others: Array) -> bool:
        # A sum of many float32 numbers errs in proportion to its size.
        rounding = 1e-5 * np.minimum(np.abs(others), 1e4 * spread) + 1e-15 * np.abs(others)
        return bool(np.allclose(some, others, 0, _TOLERANCE * spread + rounding, equal_nan=True))

    if agree(found := stored(few), expected):
        return
    if not agree(stored(few), found):
        reason = "It is not deterministic: the same rows get other predictions each time."
        cure = "Keep randomness out of its predict, and out of its features' transform."
    elif not agree(model(few), found):
        reason = "It predicts differently once it is pickled and loaded again."
        cure = "Keep all that it learns in attributes that are pickled."
    elif not agree(stored(features)[picked], found):
        reason = "Its prediction for a row depends on the other rows in the batch."
        cure = "Learn means, counts, ranks and codes in fit, and only apply them in transform."
    else:
        reason = "The stored model does not give the predictions that were scored."
        cure = "Its parameters or its features change it after the step that was kept."
    raise RunError(f"{reason} So test rows would not get what was scored. {cure}")
