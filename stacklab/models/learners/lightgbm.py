"""LightGBM, driven round by round."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import ThreadpoolController

from stacklab.core import Array, fit_resources
from stacklab.core.targets import ProblemType
from stacklab.errors import RunError
from stacklab.models.catalogue.lightgbm import DETERMINISTIC, LGBM, default_leaves
from stacklab.models.learners.base import Checkpoint, FitInputs, Predictor
from stacklab.models.learners.bitwise_trees import BitwiseTrees
from stacklab.models.learners.boosting import (
    NormalisedPredictor,
    given_params,
    normalise,
    objective_of,
)
from stacklab.models.parameters.objectives import needs_squared_error
from stacklab.models.shared_work import shared

_FIXED_ROUNDS = 300  # without early stopping, where the recipe gives no n_estimators
_MAX_TREES = 10_000
_SHAREABLE_BINS = {"feature_pre_filter": False, "data_random_seed": 0}  # whatever leaves and seed
_HISTOGRAM_MB = 100  # on a wide table, those of all leaves would outweigh the matrix
_BITWISE_ROWS = 5_000  # fewer do not pay for reading the trees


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
        if len(matrix) >= _BITWISE_ROWS and matrix.dtype == np.float32 and self._bitwise:
            return self._bitwise(matrix)
        options = {"num_iteration": self.rounds, "raw_score": self.raw, "num_threads": 1}
        return np.asarray(self.booster.predict(matrix, **options))

    @cached_property
    def _bitwise(self) -> BitwiseTrees | None:
        text = self.booster.model_to_string(num_iteration=self.rounds)
        return BitwiseTrees.parse(text, raw=self.raw)

    def __reduce__(self) -> tuple[Any, ...]:
        text = self.booster.model_to_string(num_iteration=self.rounds)
        return _restored, (text, self.rounds, self.problem, self.raw)


def _restored(text: str, rounds: int, problem: ProblemType, raw: bool) -> LGBMPredictor:
    return LGBMPredictor(lightgbm().Booster(model_str=text), rounds, problem, raw)


def parameters(problem: ProblemType) -> Collection[str]:
    return [*LGBM.aliases, "start", "class_weight"]


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    problem, targets, validation = inputs.problem, inputs.targets, inputs.validation
    given = given_params(LGBM, inputs)
    params = _defaults(inputs, given) | given
    params["metric"] = "None"  # it gets no validation targets to score
    objective, rate = objective_of(LGBM, params), params["learning_rate"]
    limit = _FIXED_ROUNDS if validation is None else max(_MAX_TREES // params["num_class"], 200)
    limit = params.pop("num_iterations", limit)
    patience = params.pop("early_stopping_round", None) or int(np.clip(2 / rate, 20, 150))
    weights = targets.weights
    if class_weight := params.pop("class_weight", None):
        weights = targets.scaled_weights * compute_sample_weight(class_weight, targets.target)
    init_score, validation_init = inputs.init_scores or (None, None)
    with _threads(params):
        data = _binned(inputs, weights, params).set_init_score(init_score)
        booster, predicted = lightgbm().Booster(params, data), None
        if validation is not None:
            blank = np.zeros(len(validation))
            valid = data.create_valid(validation, blank, init_score=validation_init, params=params)
            booster.add_valid(valid, "validation")
    rounds_asked, has_validation = inputs.rounds, validation is not None
    del inputs, validation  # the trees need only the bins

    def keep_predictions(values: Array, _: object) -> tuple[str, float, bool]:
        """A custom metric is handed the validation rows' predictions, at no extra cost."""
        nonlocal predicted
        predicted = normalise(values, objective, problem)
        return "", 0.0, False

    last, stride, warmup = rounds_asked or limit, max(1, round(0.25 / rate)), min(2.5 / rate, 80)
    for number in range(1, last + 1):
        with _threads(params):
            booster.update()
        if number % stride == 0 or number in (1, last):
            if has_validation:
                with _threads(params):
                    booster.eval_valid(keep_predictions)
            rounds = booster.current_iteration()  # a round that finds no split adds no tree
            model: Predictor = LGBMPredictor(booster, rounds, problem, raw=init_score is not None)
            if init_score is None:
                model = NormalisedPredictor(model, objective, problem)
            yield Checkpoint(number, model, predicted, patience, number >= warmup)


def _threads(params: dict[str, Any]) -> AbstractContextManager[Any]:
    """With 0 threads, LightGBM asks OpenMP. Resetting its own parameter would reseed the trees."""
    if params["num_threads"] != 0 or not fit_resources.is_scheduled():
        return nullcontext()
    return _openmp().limit(limits=fit_resources.current().threads())  # type: ignore[no-any-return]


@cache
def _openmp() -> ThreadpoolController:
    lightgbm()
    return ThreadpoolController().select(user_api="openmp")


def _binned(inputs: FitInputs, weights: Array | None, params: dict[str, Any]) -> Any:
    """Bins take long to find only on a long table, whose parameters also let models share them."""
    options = {"weight": weights, "categorical_feature": inputs.categorical, "params": params}
    data = lightgbm().Dataset(inputs.matrix, inputs.targets.target, **options)
    settings = data.get_params()
    is_general = settings.get("feature_pre_filter") is False and "data_random_seed" in settings
    if not (fit_resources.current().shares_matrix and is_general) or params.get("linear_tree"):
        return data.construct()

    def load(path: Path) -> Any:
        return lightgbm().Dataset(path, params=params).construct()

    def dump(constructed: Any, path: Path) -> None:
        try:
            constructed.save_binary(path)
        except lightgbm().basic.LightGBMError as error:
            raise OSError from error

    key = inputs.matrix, inputs.targets.target, weights, inputs.categorical, settings
    return shared(key, data.construct, dump, load)


def default_params(inputs: FitInputs) -> dict[str, Any]:
    own = {"extra_trees": False, "max_depth": -1, "lambda_l1": 0.0}  # as LightGBM has them
    return own | _defaults(inputs, given_params(LGBM, inputs))


def _defaults(inputs: FitInputs, given: dict[str, Any]) -> dict[str, Any]:
    """They give way where LightGBM could not combine them with the `given` parameters."""
    problem, (rows, width) = inputs.problem, inputs.matrix.shape
    regression: dict[str, Any] = {"objective": "l2"}
    if problem.absolute and not needs_squared_error(given):
        regression = {"objective": "l1"}
        if problem.quantile and given.get("objective", "quantile") == "quantile":
            regression = {"objective": "quantile", "alpha": problem.quantile}
    sampling = [str(given.get(name)).lower() for name in ("boosting", "data_sample_strategy")]
    assert LGBM.parallelism
    long: dict[str, Any] = {}
    if LGBM.parallelism.most_threads(given, rows) > 1:
        long = DETERMINISTIC | _SHAREABLE_BINS | {"histogram_pool_size": _HISTOGRAM_MB}
        long["num_threads"] = 0 if fit_resources.is_scheduled() else 1
    return {
        **(regression if problem.task == "regression" else {"objective": problem.task}),
        "num_class": problem.outputs,
        "learning_rate": 0.06 if rows * problem.outputs < 20_000 and problem.outputs < 8 else 0.1,
        "num_leaves": default_leaves(rows),
        "min_data_in_leaf": int(np.clip(rows // 60, 1, 12)),
        # Finer bins gain about 0.4% where there are rows to fill them and few columns to pay for.
        "max_bin": 1023 if 3_000 < rows < 100_000 and width <= min(60, 2.5e6 / rows) else 255,
        # Finding the bins sorts a copy of the sample, which can cost more than the trees do.
        "bin_construct_sample_cnt": max(1_500_000 // width, 25_000),
        "min_data_in_bin": 1 if rows < 200 else 3,
        "feature_fraction": 0.6 if width < 30 else 0.35,
        "bagging_fraction": 0.8 if rows > 20 and "goss" not in sampling else 1.0,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "min_data_per_group": int(np.clip(rows // 100, 5, 100)),
        "max_cat_to_onehot": 8,
        "seed": inputs.seed % 2**31,
        "force_col_wise": True,  # left open, it is settled by a timing, and results would vary
        "verbosity": -1,
        "num_threads": 1,
        **long,
    }
