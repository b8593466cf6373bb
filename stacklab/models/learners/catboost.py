"""CatBoost. It trains all its rounds at once, and its checkpoints then use fewer trees."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.catalogue.optional_boosters import CATBOOST
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.boosting import given_params, normalise, objective_of
from stacklab.models.parameters.objectives import BoosterObjective


@dataclass(frozen=True)
class CatBoostPredictor:
    model: Any
    rounds: int
    coded: list[int]  # the categorical columns
    problem: ProblemType
    objective: BoosterObjective | None = None
    unit: float = 1.0  # of the target

    def __call__(self, matrix: Array) -> Array:
        frame = _frame(matrix, self.coded)
        scores = self.model.predict(frame, "RawFormulaVal", ntree_end=self.rounds, thread_count=1)
        if self.objective is None or self.objective.link == "softmax":
            return self.problem.unlink(scores)
        if self.objective.link == "log":
            scores = np.exp(scores) * self.unit
        elif self.objective.link != "identity":
            scores = ProblemType("binary").unlink(scores)
        elif scores.ndim == 2:  # a mean and its uncertainty
            scores = scores[:, 0]
        return normalise(scores, self.objective, self.problem)


def parameters(problem: ProblemType) -> Collection[str]:
    from catboost import CatBoostClassifier

    return list(signature(CatBoostClassifier).parameters)


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    from catboost import CatBoost

    targets, categorical, params = inputs.targets, inputs.categorical, _params(inputs)
    last = params["iterations"] = inputs.rounds or params.get("iterations", 500)
    patience = params.pop("od_wait", None) or last
    objective, target, unit = objective_of(CATBOOST, params), targets.target, 1.0
    if objective.link == "log":  # it starts from 1, and diverges if the target is far from that
        unit = float(targets.average(target))
        target = target / unit
    model, frame = CatBoost(params), _frame(inputs.matrix, categorical)
    model.fit(frame, target, cat_features=categorical, sample_weight=targets.weights)
    for number in [*range(20, last, 20), last]:
        predictor = CatBoostPredictor(model, number, categorical, inputs.problem, objective, unit)
        yield Checkpoint(number, predictor, patience=patience)


def _params(inputs: FitInputs) -> dict[str, Any]:
    problem, given = inputs.problem, given_params(CATBOOST, inputs)
    if isinstance(given.get("class_weights"), dict):
        given["class_weights"] = list(given["class_weights"].values())
    absolute = f"Quantile:alpha={problem.quantile}" if problem.quantile else "MAE"
    by_task: dict[str, dict[str, Any]] = {
        "binary": {"loss_function": "Logloss"},
        "multiclass": {"loss_function": "MultiClass", "classes_count": problem.classes},
        "regression": {"loss_function": absolute if problem.absolute else "RMSE"},
    }
    defaults = {"learning_rate": 0.08, "random_seed": inputs.seed, "allow_writing_files": False}
    quiet = {} if {"silent", "logging_level"} & set(given) else {"verbose": False}
    return by_task[problem.task] | defaults | quiet | given


def _frame(matrix: Array, categorical: list[int]) -> pd.DataFrame:
    frame = pd.DataFrame(matrix)
    for index in categorical:
        frame[index] = frame[index].fillna(-1).astype(int)
    return frame
