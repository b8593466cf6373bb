"""CatBoost. It trains in one call, which a budget can end. Its checkpoints then use fewer trees."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array, fit_resources
from stacklab.core.targets import ProblemType
from stacklab.models.catalogue.optional_boosters import CATBOOST, catboost_rounds
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.boosting import given_params, normalise, objective_of
from stacklab.models.learners.estimator import ConstantPredictor
from stacklab.models.parameters.objectives import BoosterObjective

_STRIDE = 20  # rounds between checkpoints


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
        return self.predictions(scores)

    def predictions(self, scores: Array) -> Array:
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


def supports_gpu() -> bool:
    from catboost.utils import get_gpu_device_count

    return bool(get_gpu_device_count())


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    from catboost import CatBoost

    targets, categorical, params = inputs.targets, inputs.categorical, _params(inputs)
    if all(len(np.unique(column)) < 2 for column in inputs.matrix.T):  # CatBoost would refuse
        mean = targets.average(inputs.problem.one_hot(targets.target))
        yield Checkpoint(1, ConstantPredictor(np.asarray(mean)))
        return
    rounds = catboost_rounds(params["learning_rate"], inputs.problem)
    params["iterations"] = inputs.rounds or params.get("iterations", rounds)
    patience = params.pop("od_wait", None) or params["iterations"]
    objective, target, unit = objective_of(CATBOOST, params), targets.target, 1.0
    if objective.link == "log":  # it starts from 1, and diverges if the target is far from that
        unit = float(targets.average(target))
        target = target / unit
    model, frame = CatBoost(params), _frame(inputs.matrix, categorical)
    callbacks = None if params.get("task_type") == "GPU" else [_AfterRound(inputs.on_round)]
    options = {"cat_features": categorical, "sample_weight": targets.weights}
    model.fit(frame, target, callbacks=callbacks, **options)

    last, stages = model.tree_count_, None
    lacks_a_class = len(np.unique(target)) < inputs.problem.classes  # staged_predict then fails
    if inputs.validation is not None and not lacks_a_class:
        frame = _frame(inputs.validation, categorical)
        stages = model.staged_predict(frame, "RawFormulaVal", eval_period=_STRIDE, thread_count=1)
    for number in [*range(_STRIDE, last, _STRIDE), last]:
        predictor = CatBoostPredictor(model, number, categorical, inputs.problem, objective, unit)
        predicted = predictor.predictions(np.array(next(stages))) if stages else None
        yield Checkpoint(number, predictor, predicted, patience, may_cut=False)


@dataclass(frozen=True)
class _AfterRound:
    on_round: Callable[[int], bool]

    def after_iteration(self, info: Any) -> bool:
        return bool(info.iteration < 2 * _STRIDE or self.on_round(info.iteration))


def default_params(inputs: FitInputs) -> dict[str, Any]:
    return {"depth": 6, "l2_leaf_reg": 3} | _params(inputs)  # as CatBoost has those two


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
    resources = fit_resources.current()
    defaults: dict[str, Any] = {
        "learning_rate": 0.08,
        "random_seed": inputs.seed,
        "allow_writing_files": False,
        "thread_count": resources.threads(),
    }
    if resources.gpu is not None:
        defaults |= {"task_type": "GPU", "devices": str(resources.gpu)}
    quiet = {} if {"silent", "logging_level"} & set(given) else {"verbose": False}
    return by_task[problem.task] | defaults | quiet | given


def _frame(matrix: Array, categorical: list[int]) -> pd.DataFrame:
    frame = pd.DataFrame(matrix)
    for index in categorical:
        frame[index] = frame[index].fillna(-1).astype(int)
    return frame
