"""More models for a budget to spend on, and a first guess at what each costs.

A variant's parameters come from the seed and the table's shape, never from a score.
"""

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from stacklab.models.catalogue import RANDOM_SPLITS, RICH, RIDGE_ROWS, model_definition, with_params
from stacklab.models.portfolio import DatasetStats, usual_leaves, usual_penalty
from stacklab.recipe import AutoFeature, Model

_MEANS: tuple[AutoFeature, ...] = ("target", "crosses")

_Changes = tuple[dict[str, Any], tuple[AutoFeature, ...]]


class _Dice(Random):
    def between(self, low: float, high: float) -> float:
        """On a log scale, to two digits."""
        return float(f"{low * (high / low) ** self.random():.2g}")


def variant(family: str, number: int, stats: DatasetStats, seed: int) -> Model:
    """The first of a family is the model of that name as it stands."""
    model = model_definition(family, {})
    if number == 1:
        return model
    dice = _Dice(f"{family} {number} {seed}")
    proven = _proven(stats).get(family, [])[number - 2 :]
    params, auto = proven[0] if proven else _VARY[model.use](dice, stats, family)
    changes = {"auto_features": auto, "seed": dice.getrandbits(30)}
    return with_params(model, params).model_copy(
        update=changes | ({"log_target": None} if "objective" in params else {})
    )


def _proven(stats: DatasetStats) -> dict[str, list[_Changes]]:
    """The variants that most often earn their time. Random ones come after them."""
    penalty = round(usual_penalty(int(0.8 * stats.rows), stats.problem), 4)
    tweedie = {} if stats.problem.absolute else {"objective": "tweedie"}
    greedy = {"extra_trees": False, "min_child_samples": 12, "subsample": 0.8}
    sparing = (greedy | {"colsample_bytree": 0.2}, RICH)
    return {
        "lgbm-extra": [sparing] if stats.rows > 15_000 else [({"colsample_bytree": 0.8}, ())],
        "lgbm-gam": [(greedy, ()), sparing],
        "lgbm-log": [(RANDOM_SPLITS | tweedie, RICH), (RANDOM_SPLITS | {"start": "gam"}, RICH)],
        "lgbm": [({"colsample_bytree": 0.25}, RICH)],
        "extra-trees": [({"max_features": 0.5, "min_samples_leaf": 2}, ("arithmetic",))],
        "mlp-focus": [
            ({"alpha": penalty * 2, "n_iter_no_change": 12}, ("splines",)),
            ({"alpha": penalty / 2}, ("splines", *RICH)),
        ],
        "kernel": [({"focus": 0.15}, ("splines",)), ({"focus": 0.15}, ("splines", *RICH))],
    }


def _booster(dice: _Dice, stats: DatasetStats, family: str) -> _Changes:
    extra = family == "lgbm-extra" or dice.random() < (0.3 if family == "lgbm" else 0.5)
    rich = dice.random() < (0.7 if family == "lgbm-extra" else 0.5)
    leaves = usual_leaves(stats.rows) * dice.between(0.4, 2.5) * (1.5 if extra else 1)
    params: dict[str, Any] = {
        "extra_trees": extra,
        "num_leaves": dice.randint(3, 8) if family == "lgbm-shallow" else max(round(leaves), 4),
        "min_child_samples": round(dice.between(2, 12 if extra else 30)),
        "colsample_bytree": dice.between(0.3, 0.9) if extra else dice.between(0.15, 0.6),
        "subsample": dice.choice([0.7, 1.0, 1.0] if extra else [0.6, 0.8, 1.0]),
        "reg_lambda": dice.between(0.1, 10),
        "max_cat_to_onehot": dice.choice([4, 12, 40]),
    }
    if not rich and stats.width < 15:
        params["colsample_bytree"] = dice.between(0.45, 0.9)
    if family == "lgbm-log" and not stats.problem.absolute:
        params |= dice.choice([{}, {"start": "gam"}, {"objective": "tweedie"}])
    return params, (*RICH, *(("counts",) if dice.random() < 0.3 else ())) if rich else ()


def _network(dice: _Dice, stats: DatasetStats, family: str) -> _Changes:
    penalty = usual_penalty(int(0.8 * stats.rows), stats.problem)
    params = {
        "hidden_layer_sizes": dice.choice([[128, 64], [256, 64], [128, 128, 64], [192]]),
        "alpha": dice.between(penalty / 2.5, penalty * 2.5),
        "learning_rate_init": dice.between(0.002, 0.008),
        "focus": dice.choice([0.15, 0.25, 0.35]),
        "knots": dice.choice([12, 24, 48] if stats.numbers < 30 else [1, 4, 8]),
    }
    return params, ("splines", *dice.choice([(), (), _MEANS, RICH]))


def _kernel(dice: _Dice, stats: DatasetStats, family: str) -> _Changes:
    params = {
        "alpha": dice.between(0.002, 0.1),
        "mixing": dice.choice([0, 0.5, 0.9]),
        "power": dice.between(0.25, 0.5),
        "focus": dice.choice([0, 0.15, 0.3]),
        "knots": dice.choice([1, 8, 16, 32] if stats.numbers < 30 else [1, 1, 4, 8]),
    }
    return params, ("splines",)


def _additive(dice: _Dice, stats: DatasetStats, family: str) -> _Changes:
    params = {"focus": dice.choice([0, 0.15, 0.3]), "knots": dice.choice([1, 3, 8, 16])}
    return params, ("splines", *dice.choice([(), _MEANS, RICH]))


def _forest(dice: _Dice, stats: DatasetStats, family: str) -> _Changes:
    params = {"max_features": dice.between(0.15, 0.7), "min_samples_leaf": dice.randint(1, 4)}
    return params, dice.choice([(), ("arithmetic",)])


_VARY: dict[str, Callable[[_Dice, DatasetStats, str], _Changes]] = {
    "lgbm": _booster,
    "mlp": _network,
    "kernel": _kernel,
    "gam": _additive,
    "extra-trees": _forest,
}


def guessed_seconds(model: Model, stats: DatasetStats) -> float:
    """Of one fit, roughly, on a core of today. A booster's is for a learning rate of 1."""
    rows, params = 0.8 * stats.rows, model.params
    derived = 25 if "crosses" in (model.auto_features or ()) else 0
    splines = min(stats.numbers * 12, 400 + stats.numbers)
    spread = splines + stats.categories * 8 + 2 * derived
    if model.use == "lgbm":
        leaves = float(params.get("num_leaves", usual_leaves(int(rows))))  # type: ignore[arg-type]
        read = (stats.width + derived) * float(params.get("colsample_bytree", 0.5))  # type: ignore[arg-type]
        tree = leaves * (8e-6 + read * 1e-6) + rows * np.log2(leaves) * (8e-9 + read * 4e-10)
        return float(stats.trees * tree * (20 if stats.problem.task != "regression" else 45))
    if model.use == "kernel":
        some = min(rows, RIDGE_ROWS)
        return 0.02 + some**2 * (1e-7 + some * 2e-11 + spread * 1e-10) + rows * some * 1e-8
    if model.use == "mlp":
        return float(0.1 + rows**0.85 * (1 + spread / 150) * 4e-4)
    if model.use == "gam":
        return 0.03 + rows * spread * (1e-7 if stats.problem.task == "regression" else 4e-7)
    return float(0.1 + rows * np.sqrt(stats.width + derived) * 4e-5)
