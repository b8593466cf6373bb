"""scikit-learn's neural network, trained epoch by epoch, with a moving average of its weights."""

from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.portfolio import usual_batch, usual_penalty
from stacklab.models.preprocess.encoder import SHAPING

_SLICE = 6_000  # rows between two updates of the average
_FIXED_EPOCHS = 30  # where nothing stops it, and the recipe gives no max_iter


@dataclass(frozen=True)
class MLPPredictor:
    network: Any
    problem: ProblemType
    centre: float
    spread: float

    def __call__(self, matrix: Array) -> Array:
        # In float32 a row's result would depend on the rows that are predicted with it.
        return self.quickly(matrix.astype(float))

    def quickly(self, matrix: Array) -> Array:
        if self.problem.task == "regression":
            return np.asarray(
                self.network.predict(matrix).astype(float) * self.spread + self.centre
            )
        likely = np.asarray(self.network.predict_proba(matrix), float)
        return likely[:, 1] if self.problem.task == "binary" else likely


class _MLPLearner:
    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*MLPClassifier().get_params(), *SHAPING]

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        matrix, rows, problem = inputs.matrix, inputs.targets, inputs.problem
        params: dict[str, Any] = {
            "hidden_layer_sizes": (128, 64),
            "learning_rate_init": 0.003 if len(rows) < 3_000 else 0.005,
            "alpha": usual_penalty(len(rows), problem),
            "batch_size": usual_batch(len(rows)),
            "n_iter_no_change": 8 if len(rows) < 10_000 else 4,
            "max_iter": _FIXED_EPOCHS if inputs.validation is None else 300,
        } | inputs.params
        random = np.random.RandomState(params.get("random_state", inputs.seed))
        params |= {"random_state": random, "shuffle": False, "early_stopping": False}
        slices = len(rows) // _SLICE + 1
        if params["batch_size"] != "auto":
            params["batch_size"] = min(params["batch_size"], len(rows) // slices)
        target, centre, spread, options = rows.target, 0.0, 1.0, {}
        if problem.task == "regression":
            network = MLPRegressor(**params)
            centre, spread = np.average(target, weights=rows.scaled_weights), target.std() or 1.0
            target = ((target - centre) / spread).astype(np.float32)
        else:
            network = MLPClassifier(**params)
            options = {"classes": np.arange(problem.classes)}
        average: list[Array] = []
        updates = 0
        for epoch in range(1, (inputs.rounds or params["max_iter"]) + 1):
            for part in np.array_split(random.permutation(len(rows)), slices):
                weights = None if rows.weights is None else rows.weights[part].astype(np.float32)
                network.partial_fit(matrix[part], target[part], sample_weight=weights, **options)
                options = {}
                now = network.coefs_ + network.intercepts_
                for layer in now:
                    layer[np.abs(layer) < 1e-12] = 1e-12  # denormal floats are very slow
                updates += 1
                share = 4 / (updates + 3)  # mostly the last quarter of the way so far
                average = [
                    old + share * (new - old) for old, new in zip(average or now, now, strict=True)
                ]
            model = MLPPredictor(_with_weights(network, average), problem, centre, spread)
            predicted = None if inputs.validation is None else model.quickly(inputs.validation)
            yield Checkpoint(epoch, model, predicted, params["n_iter_no_change"])


def _with_weights(network: Any, weights: list[Array]) -> Any:
    twin, layers = copy(network), len(network.coefs_)
    twin.coefs_, twin.intercepts_ = weights[:layers], weights[layers:]
    return twin


MLP = _MLPLearner()
