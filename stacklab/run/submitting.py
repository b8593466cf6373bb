"""From predictions to the answers of a submission."""

import numpy as np

from stacklab.engine.goal import Goal
from stacklab.models.rows import Array

_DIGITS = 10


def final_answers(goal: Goal, predicted: Array, decision: Array | None) -> Array:
    """Rounded, since the last bits of a product depend on how many rows were multiplied at once."""
    answer = goal.answer(np.asarray(predicted, float), decision)
    if answer.dtype.kind != "f":
        return answer
    rounded = (float(f"{value:.{_DIGITS}g}") for value in answer.ravel().tolist())
    return np.fromiter(rounded, float, answer.size).reshape(answer.shape)
