"""Quantile regression for a model that only knows weighted least squares."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from stacklab.models.learners.base import FitInputs, Predictor

P = TypeVar("P", bound=Predictor)

_ITERATIONS = 12
_WARM_ITERATIONS = 4


def fit_quantile(
    least_squares: Callable[[FitInputs], P], inputs: FitInputs, start: P | None = None
) -> tuple[P, float]:
    """By iterative reweighting, from a like model if there is one. Also what to add to it."""
    matrix, targets, problem = inputs.matrix, inputs.targets, inputs.problem
    model = start or least_squares(inputs)
    for _ in range(_WARM_ITERATIONS if start else _ITERATIONS):
        weights = problem.reweighted(targets.scaled_weights, targets.target - model(matrix))
        reweighted = replace(targets, weights=weights / weights.mean())
        model = least_squares(replace(inputs, targets=reweighted))
    return model, problem.best_shift(targets, model(matrix))
