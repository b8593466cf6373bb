"""XGBoost and CatBoost, which are optional."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from stacklab.models.learner import Lesson, Step
from stacklab.models.rows import Array, Problem


@dataclass(frozen=True)
class _XGBoosted:
    booster: Any
    rounds: int

    def __call__(self, matrix: Array) -> Array:
        predicted = self.booster.inplace_predict(matrix, iteration_range=(0, self.rounds))
        return np.asarray(predicted, float)


class _XGBoost:
    def parameters(self, problem: Problem) -> Collection[str]:
        import xgboost

        return [*xgboost.XGBRegressor().get_params(), "eta", "alpha", "lambda"]

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        import xgboost

        problem, rows = lesson.problem, lesson.rows
        params: dict[str, Any] = {
            "binary": {"objective": "binary:logistic"},
            "multiclass": {"objective": "multi:softprob", "num_class": problem.classes},
            "regression": {
                "objective": f"reg:{'absolute' if problem.absolute else 'squared'}error"
            },
        }[problem.task]  # type: ignore[assignment]
        params |= {"eta": 0.05, "max_depth": 5, "subsample": 0.8, "colsample_bytree": 0.6}
        params |= {"nthread": 1, "seed": lesson.seed, **lesson.params}
        params["eta"] = params.pop("learning_rate", params["eta"])
        most = params.pop("n_estimators", 300 if lesson.held is None else 10_000)
        last = lesson.rounds or most
        kinds = ["c" if place in lesson.coded else "q" for place in range(lesson.matrix.shape[1])]
        options: dict[str, Any] = {"feature_types": kinds, "enable_categorical": True, "nthread": 1}
        table = xgboost.DMatrix(lesson.matrix, rows.target, weight=rows.weights, **options)
        held = [] if lesson.held is None else [xgboost.DMatrix(lesson.held, **options)]
        booster = xgboost.Booster(params, [table, *held])
        for number in range(1, last + 1):
            booster.update(table, number - 1)
            if number % 5 == 0 or number == last:
                predicted = booster.predict(held[0]).astype(float) if held else None
                yield Step(number, _XGBoosted(booster, number), predicted, 50, number >= 40)


@dataclass(frozen=True)
class _CatBoosted:
    model: Any
    rounds: int
    coded: list[int]
    problem: Problem

    def __call__(self, matrix: Array) -> Array:
        scores = self.model.predict(
            _frame(matrix, self.coded), ntree_end=self.rounds, thread_count=1
        )
        return self.problem.unlink(scores)


class _CatBoost:
    def parameters(self, problem: Problem) -> Collection[str]:
        import catboost

        return list(signature(catboost.CatBoostClassifier).parameters)

    def steps(self, lesson: Lesson) -> Iterator[Step]:
        import catboost

        problem, rows = lesson.problem, lesson.rows
        params: dict[str, Any] = {
            "binary": {"loss_function": "Logloss"},
            "multiclass": {"loss_function": "MultiClass", "classes_count": problem.classes},
            "regression": {"loss_function": "MAE" if problem.absolute else "RMSE"},
        }[problem.task]  # type: ignore[assignment]
        params |= {"learning_rate": 0.08, "thread_count": 1, "random_seed": lesson.seed}
        params |= {"verbose": False, "allow_writing_files": False, **lesson.params}
        most = params.pop("n_estimators", params.get("iterations", 500))
        last = params["iterations"] = lesson.rounds or most
        model = catboost.CatBoost(params)
        table = _frame(lesson.matrix, lesson.coded)
        model.fit(table, rows.target, cat_features=lesson.coded, sample_weight=rows.weights)
        for number in [*range(20, last, 20), last]:
            yield Step(number, _CatBoosted(model, number, lesson.coded, problem), patience=last)


def _frame(matrix: Array, coded: list[int]) -> pd.DataFrame:
    frame = pd.DataFrame(matrix)
    for place in coded:
        frame[place] = frame[place].fillna(-1).astype(int)
    return frame


XGBoost, CatBoost = _XGBoost(), _CatBoost()
