"""scikit-learn's neural network, trained epoch by epoch, with a moving average of its weights."""

from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.catalogue.smooth import mlp_alpha, mlp_batch_size
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.preprocess.encoder import ENCODING_PARAMS

_CHUNK_ROWS = 6_000  # between two updates of the average
_FIXED_EPOCHS = 30  # without early stopping, where the recipe gives no max_iter


@dataclass(frozen=True)
class MLPPredictor:
    network: Any
    problem: ProblemType
    centre: float
    spread: float

    def __call__(self, matrix: Array) -> Array:
        # In float32 a row's result would depend on the rows that are predicted with it.
        return self.predict(matrix.astype(float))

    def predict(self, matrix: Array) -> Array:
        if self.problem.task == "regression":
            standardised: Array = self.network.predict(matrix).astype(float)
            return standardised * self.spread + self.centre
        probabilities = np.asarray(self.network.predict_proba(matrix), float)
        return probabilities[:, 1] if self.problem.task == "binary" else probabilities


def parameters(problem: ProblemType) -> Collection[str]:
    return [*MLPClassifier().get_params(), *ENCODING_PARAMS]


def default_params(inputs: FitInputs) -> dict[str, Any]:
    rows, problem = len(inputs.targets), inputs.problem
    return {
        "hidden_layer_sizes": (128, 64),
        "learning_rate_init": 0.003 if rows < 3_000 else 0.005,
        "alpha": mlp_alpha(rows, problem.task),
        "batch_size": mlp_batch_size(rows),
        "n_iter_no_change": 8 if rows < 10_000 else 4,
        "max_iter": _FIXED_EPOCHS if inputs.validation is None else 300,
    }


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    matrix, targets, problem = inputs.matrix, inputs.targets, inputs.problem
    rows = len(targets)
    params = default_params(inputs) | inputs.params
    random = np.random.RandomState(params.get("random_state", inputs.seed))
    params |= {"random_state": random, "shuffle": False, "early_stopping": False}
    chunks = rows // _CHUNK_ROWS + 1
    if params["batch_size"] != "auto":
        params["batch_size"] = min(params["batch_size"], rows // chunks)
    target, centre, spread, options = targets.target, 0.0, 1.0, {}
    if problem.task == "regression":
        network = MLPRegressor(**params)
        centre, spread = targets.average(target), target.std() or 1.0
        target = ((target - centre) / spread).astype(np.float32)
    else:
        network, options = MLPClassifier(**params), {"classes": np.arange(problem.classes)}
    average: list[Array] = []
    updates = 0
    for epoch in range(1, (inputs.rounds or params["max_iter"]) + 1):
        for chunk in np.array_split(random.permutation(rows), chunks):
            weights = None if targets.weights is None else targets.weights[chunk].astype(np.float32)
            network.partial_fit(matrix[chunk], target[chunk], sample_weight=weights, **options)
            options, layers = {}, network.coefs_ + network.intercepts_
            for layer in layers:
                layer[np.abs(layer) < 1e-12] = 1e-12  # denormal floats are very slow
            updates += 1
            share = 4 / (updates + 3)  # the average is mostly of the last quarter of the updates
            pairs = zip(average or layers, layers, strict=True)
            average = [old + share * (new - old) for old, new in pairs]
        averaged, depth = copy(network), len(network.coefs_)
        averaged.coefs_, averaged.intercepts_ = average[:depth], average[depth:]
        model = MLPPredictor(averaged, problem, centre, spread)
        predicted = None if inputs.validation is None else model.predict(inputs.validation)
        yield Checkpoint(epoch, model, predicted, params["n_iter_no_change"])
