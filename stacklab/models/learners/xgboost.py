"""XGBoost, driven round by round."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stacklab.core import Array, fit_resources
from stacklab.core.targets import ProblemType
from stacklab.models.catalogue.optional_boosters import XGBOOST
from stacklab.models.learners.base import Checkpoint, FitInputs
from stacklab.models.learners.boosting import (
    NormalisedPredictor,
    given_params,
    normalise,
    objective_of,
)

_DEFAULTS = {"eta": 0.05, "max_depth": 5, "subsample": 0.8, "colsample_bytree": 0.6}
# The parameters that XGBoost's scikit-learn classes take only as keywords.
_KEYWORDS = """
    quantile_alpha huber_slope tweedie_variance_power rate_drop skip_drop one_drop sample_type
    normalize_type updater refresh_leaf seed_per_iteration max_cached_hist_node num_class
"""
# Each of these grows the same trees as the objective that gives probabilities.
_WITH_PROBABILITIES = {"binary:logitraw": "binary:logistic", "multi:softmax": "multi:softprob"}
_QUANTILE = "reg:quantileerror"


@dataclass(frozen=True)
class XGBoostPredictor:
    booster: Any
    rounds: int

    def __call__(self, matrix: Array) -> Array:
        predicted = self.booster.inplace_predict(matrix, iteration_range=(0, self.rounds))
        return np.asarray(predicted, float)

    def __reduce__(self) -> tuple[Any, ...]:
        """A model that a GPU trained has to predict anywhere."""
        booster = self.booster
        if json.loads(booster.save_config())["learner"]["generic_param"]["device"] != "cpu":
            (booster := booster.copy()).set_param({"device": "cpu"})
        return XGBoostPredictor, (booster, self.rounds)


def parameters(problem: ProblemType) -> Collection[str]:
    from xgboost import XGBRegressor

    return [*XGBRegressor().get_params(), *XGBOOST.aliases, *_KEYWORDS.split()]


def supports_gpu() -> bool:
    from xgboost import build_info

    return bool(build_info()["USE_CUDA"])


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    from xgboost import Booster, DMatrix

    problem, targets, params = inputs.problem, inputs.targets, _params(inputs)
    objective = objective_of(XGBOOST, params)
    patience = params.pop("early_stopping_rounds", None) or 50
    limit = params.pop("n_estimators", 300 if inputs.validation is None else 10_000)
    kinds = ["c" if index in inputs.categorical else "q" for index in range(inputs.matrix.shape[1])]
    options: dict[str, Any] = {"feature_types": kinds, "enable_categorical": True, "nthread": 1}
    options["feature_weights"] = params.pop("feature_weights", None)
    data = [DMatrix(inputs.matrix, targets.target, weight=targets.weights, **options)]
    if inputs.validation is not None:  # the quantile objective wants a target for these rows too
        data.append(DMatrix(inputs.validation, np.ones(len(inputs.validation)), **options))
    booster, last, predicted = Booster(params, data), inputs.rounds or limit, None
    for number in range(1, last + 1):
        booster.update(data[0], number - 1)
        if number % 5 == 0 or number == last:
            model = NormalisedPredictor(XGBoostPredictor(booster, number), objective, problem)
            if inputs.validation is not None:
                predicted = normalise(booster.predict(data[1]).astype(float), objective, problem)
            yield Checkpoint(number, model, predicted, patience, number >= 40)


def default_params(inputs: FitInputs) -> dict[str, Any]:
    return {"min_child_weight": 1, "reg_lambda": 1} | _params(inputs)  # as XGBoost has those two


def _params(inputs: FitInputs) -> dict[str, Any]:
    problem = inputs.problem
    by_task: dict[str, dict[str, Any]] = {
        "binary": {"objective": "binary:logistic"},
        "multiclass": {"objective": "multi:softprob", "num_class": problem.classes},
        "regression": {"objective": f"reg:{'absolute' if problem.absolute else 'squared'}error"},
    }
    params: dict[str, Any] = by_task[problem.task] | _DEFAULTS | {"seed": inputs.seed, "nthread": 1}
    if (gpu := fit_resources.current().gpu) is not None:
        params["device"] = f"cuda:{gpu}"
    given = given_params(XGBOOST, inputs)
    if problem.quantile and given.get("objective", _QUANTILE) == _QUANTILE:
        params |= {"objective": _QUANTILE, "quantile_alpha": problem.quantile}
    params |= given
    params["objective"] = _WITH_PROBABILITIES.get(params["objective"], params["objective"])
    if isinstance(params.get("monotone_constraints"), list):
        params["monotone_constraints"] = tuple(params["monotone_constraints"])
    if isinstance(params.get("interaction_constraints"), list):  # a list would need names
        params["interaction_constraints"] = json.dumps(params["interaction_constraints"])
    return params
