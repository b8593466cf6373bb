"""A linear model on splines. Its steps loosen the penalty, so stopping picks the smoothness."""

import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.learners.base import CHOSEN, Checkpoint, FitInputs
from stacklab.models.learners.quantile import fit_quantile
from stacklab.models.learners.sklearn import logistic_penalty
from stacklab.models.preprocess.encoder import ENCODING_PARAMS

_PENALTIES = 3.0 ** np.arange(6, -7, -1)
_FIXED_STEP = 5  # without early stopping
_NGRAM_PENALTIES, _NGRAM_FIXED_STEP = _PENALTIES[4:], 2  # under higher ones, n-grams hardly count


@dataclass(frozen=True)
class GAMPredictor:
    weights: Array
    offset: Array
    problem: ProblemType

    def __call__(self, matrix: Array) -> Array:
        return self.problem.unlink(matrix @ self.weights + self.offset)


def parameters(problem: ProblemType) -> Collection[str]:
    return [*ENCODING_PARAMS, "alpha"]


def default_params(inputs: FitInputs) -> dict[str, Any]:
    return {"alpha": CHOSEN, "knots": CHOSEN}


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    has_ngrams = sparse.issparse(inputs.matrix)
    all_penalties = _NGRAM_PENALTIES if has_ngrams else _PENALTIES
    fixed_step = _NGRAM_FIXED_STEP if has_ngrams else _FIXED_STEP
    last = inputs.rounds or (fixed_step if inputs.validation is None else len(all_penalties))
    first = last if inputs.validation is None else 1
    alpha = inputs.params.get("alpha")
    penalties = all_penalties[first - 1 : last] if alpha is None else np.array([alpha], float)
    ridge = (_sparse_ridge, 1) if has_ngrams else (_ridge, 3)
    path, patience = ridge if inputs.problem.task == "regression" else (_logistic, 1)
    models = (
        _quantile(path, inputs, penalties) if inputs.problem.quantile else path(inputs, penalties)
    )
    for number, model in enumerate(models, first):
        yield Checkpoint(number, model, patience=patience)


def _ridge(inputs: FitInputs, penalties: Array) -> Iterator[GAMPredictor]:
    """The normal equations are summed in chunks, so that the matrix is never copied whole."""
    matrix, target, weights = inputs.matrix, inputs.targets.target, inputs.targets.scaled_weights
    chunks = [slice(start, start + 8192) for start in range(0, len(matrix), 8192)]
    means = np.sum([weights[chunk] @ matrix[chunk] for chunk in chunks], axis=0) / len(weights)
    centre = inputs.targets.average(target)
    gram, moments = np.zeros((len(means), len(means))), np.zeros(len(means))
    for chunk in chunks:
        root = np.sqrt(weights[chunk])
        centred = (matrix[chunk] - means) * root[:, None]
        gram += centred.T @ centred
        moments += centred.T @ ((target[chunk] - centre) * root)
    for penalty in penalties:
        coef = np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)
        yield GAMPredictor(coef, centre - means @ coef, inputs.problem)


def _sparse_ridge(inputs: FitInputs, penalties: Array) -> Iterator[GAMPredictor]:
    """With n-grams, the normal equations would be too large."""
    targets, matrix = inputs.targets, inputs.matrix.astype(float)
    for penalty in penalties:
        model = Ridge(penalty, solver="lsqr", max_iter=300).fit(
            matrix, targets.target, targets.weights
        )
        yield GAMPredictor(model.coef_, model.intercept_, inputs.problem)


def _quantile(
    path: Callable[[FitInputs, Array], Iterator[GAMPredictor]], inputs: FitInputs, penalties: Array
) -> Iterator[GAMPredictor]:
    def ridge(penalty: Array, reweighted: FitInputs) -> GAMPredictor:
        return next(path(reweighted, penalty))

    model = None
    for penalty in penalties[:, None]:
        model, shift = fit_quantile(partial(ridge, penalty), inputs, model)
        yield replace(model, offset=model.offset + shift)


def _logistic(inputs: FitInputs, penalties: Array) -> Iterator[GAMPredictor]:
    targets, problem = inputs.targets, inputs.problem
    model = LogisticRegression(warm_start=True, max_iter=60, tol=3e-4)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(**logistic_penalty(1 / penalty))
            model.fit(inputs.matrix, targets.target, targets.weights)
        coef, intercept = model.coef_.T.astype(float), model.intercept_.astype(float)
        if problem.task == "binary":
            yield GAMPredictor(coef[:, 0], intercept, problem)
            continue
        all_coef = np.zeros((len(coef), problem.classes))
        all_intercepts = np.full(problem.classes, -30.0)  # for the classes that these rows lack
        all_intercepts[model.classes_] = 0
        fitted = model.classes_[-len(intercept) :]  # of two classes, only the second has a column
        all_coef[:, fitted], all_intercepts[fitted] = coef, intercept
        yield GAMPredictor(all_coef, all_intercepts, problem)
