"""XGBoost and CatBoost, which are optional."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.links import AsAsked, as_asked
from stacklab.models.parameters import aliases, objectives
from stacklab.models.parameters.class_labels import coded
from stacklab.models.parameters.objectives import BoosterObjective

# XGBoost's parameters that its scikit-learn classes take only as keywords.
_XGBOOST_KEYWORDS = """
    quantile_alpha huber_slope tweedie_variance_power rate_drop skip_drop one_drop sample_type
    normalize_type updater refresh_leaf seed_per_iteration max_cached_hist_node num_class
"""
# Each of these grows the same trees as the objective that gives probabilities.
_WITH_PROBABILITIES = {"binary:logitraw": "binary:logistic", "multi:softmax": "multi:softprob"}


@dataclass(frozen=True)
class XGBoostPredictor:
    booster: Any
    rounds: int

    def __call__(self, matrix: Array) -> Array:
        predicted = self.booster.inplace_predict(matrix, iteration_range=(0, self.rounds))
        return np.asarray(predicted, float)


class _XGBoost:
    def parameters(self, problem: ProblemType) -> Collection[str]:
        import xgboost

        return [*xgboost.XGBRegressor().get_params(), *aliases.XGBOOST, *_XGBOOST_KEYWORDS.split()]

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        import xgboost

        problem, rows = inputs.problem, inputs.targets
        params: dict[str, Any] = {
            "binary": {"objective": "binary:logistic"},
            "multiclass": {"objective": "multi:softprob", "num_class": problem.classes},
            "regression": {
                "objective": f"reg:{'absolute' if problem.absolute else 'squared'}error"
            },
        }[problem.task]  # type: ignore[assignment]
        params |= {"eta": 0.05, "max_depth": 5, "subsample": 0.8, "colsample_bytree": 0.6}
        params |= {"nthread": 1, "seed": inputs.seed}
        params |= aliases.by_main_name(inputs.params, aliases.XGBOOST)
        params["objective"] = _WITH_PROBABILITIES.get(params["objective"], params["objective"])
        objective = objectives.XGBOOST.named(params["objective"])
        assert objective
        if isinstance(params.get("monotone_constraints"), list):
            params["monotone_constraints"] = tuple(params["monotone_constraints"])
        if isinstance(params.get("interaction_constraints"), list):  # a list would need names
            params["interaction_constraints"] = json.dumps(params["interaction_constraints"])
        patience = params.pop("early_stopping_rounds", None) or 50
        most = params.pop("n_estimators", 300 if inputs.validation is None else 10_000)
        last = inputs.rounds or most
        kinds = ["c" if index in inputs.coded else "q" for index in range(inputs.matrix.shape[1])]
        options: dict[str, Any] = {"feature_types": kinds, "enable_categorical": True, "nthread": 1}
        options["feature_weights"] = params.pop("feature_weights", None)
        table = xgboost.DMatrix(inputs.matrix, rows.target, weight=rows.weights, **options)
        validation = []
        if (
            inputs.validation is not None
        ):  # the quantile objective wants some target for these rows too
            validation = [
                xgboost.DMatrix(inputs.validation, np.ones(len(inputs.validation)), **options)
            ]
        booster = xgboost.Booster(params, [table, *validation])
        for number in range(1, last + 1):
            booster.update(table, number - 1)
            if number % 5 == 0 or number == last:
                model = AsAsked(XGBoostPredictor(booster, number), objective, problem)
                predicted = None
                if validation:
                    predicted = as_asked(
                        booster.predict(validation[0]).astype(float), objective, problem
                    )
                yield Checkpoint(number, model, predicted, patience, number >= 40)


@dataclass(frozen=True)
class CatBoostPredictor:
    model: Any
    rounds: int
    coded: list[int]
    problem: ProblemType
    objective: BoosterObjective | None = None
    unit: float = 1.0  # of the target

    def __call__(self, matrix: Array) -> Array:
        scores = self.model.predict(
            _frame(matrix, self.coded), "RawFormulaVal", ntree_end=self.rounds, thread_count=1
        )
        if self.objective is None or self.objective.link == "softmax":
            return self.problem.unlink(scores)
        if self.objective.link == "log":
            scores = np.exp(scores) * self.unit
        elif self.objective.link != "identity":
            scores = ProblemType("binary").unlink(scores)
        elif scores.ndim == 2:  # a mean and its uncertainty
            scores = scores[:, 0]
        return as_asked(scores, self.objective, self.problem)


class _CatBoost:
    def parameters(self, problem: ProblemType) -> Collection[str]:
        import catboost

        return list(signature(catboost.CatBoostClassifier).parameters)

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        import catboost

        problem, rows = inputs.problem, inputs.targets
        params: dict[str, Any] = {
            "binary": {"loss_function": "Logloss"},
            "multiclass": {"loss_function": "MultiClass", "classes_count": problem.classes},
            "regression": {"loss_function": "MAE" if problem.absolute else "RMSE"},
        }[problem.task]  # type: ignore[assignment]
        params |= {"learning_rate": 0.08, "thread_count": 1, "random_seed": inputs.seed}
        own = aliases.by_main_name(inputs.params, aliases.CATBOOST)
        own |= coded(own, inputs.labels, range(len(inputs.labels)))
        if isinstance(own.get("class_weights"), dict):
            own["class_weights"] = list(own["class_weights"].values())
        quiet = {} if {"silent", "logging_level"} & set(own) else {"verbose": False}
        params |= quiet | {"allow_writing_files": False} | own
        last = params["iterations"] = inputs.rounds or params.get("iterations", 500)
        patience = params.pop("od_wait", None) or last
        objective = objectives.CATBOOST.named(params["loss_function"])
        assert objective
        target, unit = rows.target, 1.0
        if objective.link == "log":  # it starts from 1, and diverges if the target is far from it
            unit = float(np.average(target, weights=rows.scaled_weights))
            target = target / unit
        model = catboost.CatBoost(params)
        table = _frame(inputs.matrix, inputs.coded)
        model.fit(table, target, cat_features=inputs.coded, sample_weight=rows.weights)
        for number in [*range(20, last, 20), last]:
            predictor = CatBoostPredictor(model, number, inputs.coded, problem, objective, unit)
            yield Checkpoint(number, predictor, patience=patience)


def _frame(matrix: Array, coded: list[int]) -> pd.DataFrame:
    frame = pd.DataFrame(matrix)
    for index in coded:
        frame[index] = frame[index].fillna(-1).astype(int)
    return frame


XGBoost, CatBoost = _XGBoost(), _CatBoost()
