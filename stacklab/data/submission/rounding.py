"""From predictions to the answers of a submission."""

import numpy as np

from stacklab.core import Array
from stacklab.metrics.objective import Objective
from stacklab.models.preprocess.target_scale import spread_of

_DIGITS = 10
_VARYING_DIGITS = 6


def final_answers(
    target_spec: Objective, predicted: Array, decision: Array | None, target: Array
) -> Array:
    """Rounded, since the last bits of a product depend on how many rows were multiplied at once.

    The training rows' `target`, as models learn it, says how many digits matter.
    """
    answer = target_spec.answer(np.asarray(predicted, float), decision)
    if answer.dtype.kind != "f":
        return answer
    digits = _DIGITS
    if target_spec.task == "regression":
        digits = _digits(target_spec.truth(target))
    rounded = (float(f"{value:.{digits}g}") for value in answer.ravel().tolist())
    return np.fromiter(rounded, float, answer.size).reshape(answer.shape)


def _digits(values: Array) -> int:
    """More than usual where the first ones are the same in every value."""
    if not len(values) or not 0 < (spread := spread_of(values)) < np.inf:
        return _DIGITS
    shared = np.ceil(np.log10(max(abs(values.mean()) / spread, 1)))
    return max(_DIGITS, int(shared) + _VARYING_DIGITS)
