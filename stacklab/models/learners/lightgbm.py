"""LightGBM, driven round by round."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.errors import RunError
from stacklab.models.learners.base import Checkpoint, FitInputs, Predictor
from stacklab.models.learners.links import AsAsked, as_asked
from stacklab.models.parameters import aliases, objectives
from stacklab.models.parameters.class_labels import coded
from stacklab.models.portfolio import usual_leaves, usual_rate

_FIXED_ROUNDS = 300  # where nothing stops it, and the recipe gives no n_estimators
_TREES = 10_000


def lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise RunError(
            "LightGBM needs the OpenMP runtime: `apt-get install libgomp1` on Debian or Ubuntu, "
            f"`brew install libomp` on macOS ({error})."
        ) from error
    return lightgbm


@dataclass(frozen=True)
class LGBMPredictor:
    booster: Any
    rounds: int
    problem: ProblemType
    raw: bool  # it adds to another model's scores

    def __call__(self, matrix: Array) -> Array:
        options = {"num_iteration": self.rounds, "raw_score": self.raw, "num_threads": 1}
        return np.asarray(self.booster.predict(matrix, **options))

    def __reduce__(self) -> tuple[Any, ...]:
        text = self.booster.model_to_string(num_iteration=self.rounds)
        return _restored, (text, self.rounds, self.problem, self.raw)


def _restored(text: str, rounds: int, problem: ProblemType, raw: bool) -> LGBMPredictor:
    return LGBMPredictor(lightgbm().Booster(model_str=text), rounds, problem, raw)


class _LightGBM:
    def parameters(self, problem: ProblemType) -> Collection[str]:
        return [*aliases.LIGHTGBM, "start", "class_weight"]

    def steps(self, inputs: FitInputs) -> Iterator[Checkpoint]:
        problem, rows = inputs.problem, inputs.targets
        own = aliases.by_main_name(inputs.params, aliases.LIGHTGBM)
        own |= coded(own, inputs.labels, range(len(inputs.labels)))
        params = _defaults(inputs, own) | own
        params["metric"] = "None"  # LightGBM gets no held targets to score
        objective = objectives.LIGHTGBM.named(params["objective"])
        assert objective
        usual = (
            _FIXED_ROUNDS if inputs.validation is None else max(_TREES // params["num_class"], 200)
        )
        most = params.pop("num_iterations", usual)
        last, rate = inputs.rounds or most, params["learning_rate"]
        patience = params.pop("early_stopping_round", None) or int(np.clip(2 / rate, 20, 150))
        weights = rows.weights
        if balance := params.pop("class_weight", None):
            from sklearn.utils.class_weight import compute_sample_weight

            weights = rows.scaled_weights * compute_sample_weight(balance, rows.target)
        start, held_start = inputs.start or (None, None)
        table = lightgbm().Dataset(
            inputs.matrix,
            rows.target,
            weight=weights,
            init_score=start,
            categorical_feature=inputs.coded,
            params=params,
        )
        booster = lightgbm().Booster(params, table)
        seen: list[Array] = []

        def look(predicted: Array, _: object) -> tuple[str, float, bool]:
            seen[:] = [as_asked(predicted, objective, problem)]
            return "", 0.0, False

        if inputs.validation is not None:
            blank = np.zeros(len(inputs.validation))
            booster.add_valid(
                table.create_valid(inputs.validation, blank, init_score=held_start, params=params),
                "held",
            )
        stride, past_warmup = max(1, round(0.25 / rate)), min(2.5 / rate, 80)
        for number in range(1, last + 1):
            booster.update()
            if number % stride == 0 or number in (1, last):
                if inputs.validation is not None:
                    booster.eval_valid(look)
                grown = booster.current_iteration()  # a round that finds no split adds no tree
                model: Predictor = LGBMPredictor(booster, grown, problem, raw=start is not None)
                if start is None:
                    model = AsAsked(model, objective, problem)
                yield Checkpoint(
                    number, model, seen[0] if seen else None, patience, number >= past_warmup
                )


def _defaults(inputs: FitInputs, own: dict[str, Any]) -> dict[str, Any]:
    """They give way where LightGBM could not combine them with the model's `own` parameters."""
    problem, (rows, width) = inputs.problem, inputs.matrix.shape
    absolute = problem.absolute and not (own.get("linear_tree") or own.get("monotone_constraints"))
    objective = {"regression": "l1" if absolute else "l2"}.get(problem.task, problem.task)
    goss = "goss" in (str(own.get(name)).lower() for name in ("boosting", "data_sample_strategy"))
    return {
        "objective": objective,
        "num_class": problem.classes if problem.task == "multiclass" else 1,
        "learning_rate": usual_rate(rows, problem),
        "num_leaves": usual_leaves(rows),
        "min_data_in_leaf": int(np.clip(rows // 60, 1, 12)),
        # Finer bins gain about 0.4% where there are rows to fill them and few columns to pay for.
        "max_bin": 1023 if 3_000 < rows < 100_000 and width <= min(60, 2.5e6 / rows) else 255,
        # Finding the bins sorts a copy of the sample, which can cost more than the trees do.
        "bin_construct_sample_cnt": max(1_500_000 // width, 25_000),
        "min_data_in_bin": 1 if rows < 200 else 3,
        "feature_fraction": 0.6 if width < 30 else 0.35,
        "bagging_fraction": 0.8 if rows > 20 and not goss else 1.0,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "min_data_per_group": int(np.clip(rows // 100, 5, 100)),
        "max_cat_to_onehot": 8,
        "seed": inputs.seed % 2**31,
        "num_threads": 1,
        "force_col_wise": True,  # left open, it is settled by a timing, and results would vary
        "verbosity": -1,
    }


LightGBM = _LightGBM()
