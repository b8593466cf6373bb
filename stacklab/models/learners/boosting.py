"""What LightGBM, XGBoost and CatBoost share: reading parameters, and giving probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.entry import CatalogueEntry
from stacklab.models.learners.base import FitInputs, Predictor
from stacklab.models.parameters.aliases import by_main_name
from stacklab.models.parameters.class_labels import encode_class_params
from stacklab.models.parameters.objectives import BoosterObjective


def given_params(entry: CatalogueEntry, inputs: FitInputs) -> dict[str, Any]:
    """The model's parameters under their main names, with classes as codes."""
    params = by_main_name(inputs.params, entry.aliases)
    return params | encode_class_params(params, inputs.labels, range(len(inputs.labels)))


def objective_of(entry: CatalogueEntry, params: dict[str, Any]) -> BoosterObjective:
    objective = entry.objectives and entry.objectives.chosen_by(params)
    assert objective  # an unknown one was refused before training
    return objective


def normalise(predicted: Array, objective: BoosterObjective, problem: ProblemType) -> Array:
    """Classes get probabilities, even from an objective that gives something short of them."""
    if objective.link == "one-vs-all":
        return np.asarray(predicted / predicted.sum(axis=1, keepdims=True))
    return np.clip(predicted, 0, 1) if problem.task == "binary" else predicted


@dataclass(frozen=True)
class NormalisedPredictor:
    inner: Predictor
    objective: BoosterObjective
    problem: ProblemType

    def __call__(self, matrix: Array) -> Array:
        return normalise(self.inner(matrix), self.objective, self.problem)
