"""The table of models. It names its learners without importing them, so it loads at once."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Literal

from stacklab.errors import unknown
from stacklab.models.parameters import aliases, objectives
from stacklab.models.parameters.aliases import Aliases
from stacklab.models.parameters.objectives import BoosterObjectives
from stacklab.recipe import AutoFeature, Model, Range, Space

# How columns become a matrix: categories as codes, few columns for trees, or imputed and scaled.
Family = Literal["native", "trees", "scaled"]
Unit = Literal["round", "epoch"]

KERNEL_ROWS = 10_000
NEIGHBOUR_ROWS = 20_000
RIDGE_ROWS = 4_000


@dataclass(frozen=True)
class CatalogueEntry:
    summary: str
    learner: str  # "module:name" within this package
    family: Family
    space: Space
    unit: Unit | None = None  # set where it learns in steps, and so can stop early
    auto_features: tuple[AutoFeature, ...] = ()
    package: str = "sklearn"
    shortcuts: dict[int, str] = field(default_factory=dict)  # what it does above so many rows
    aliases: Aliases = field(default_factory=dict)
    objectives: BoosterObjectives | None = None

    def installed(self) -> bool:
        return find_spec(self.package) is not None


def _log(low: float, high: float) -> Range:
    return Range(low=low, high=high, log=True)


def _even(low: float, high: float) -> Range:
    return Range(low=low, high=high)


_FOREST: Space = {"max_features": _even(0.1, 1.0), "min_samples_leaf": _log(1, 30)}

CATALOGUE = {
    "lgbm": CatalogueEntry(
        "LightGBM, stopped early",
        "lightgbm:LightGBM",
        "native",
        {
            "num_leaves": _log(4, 160),
            "min_child_samples": _log(2, 100),
            "colsample_bytree": _even(0.25, 1.0),
            "reg_lambda": _log(0.01, 30.0),
            "extra_trees": [False, True],
        },
        unit="round",
        package="lightgbm",
        aliases=aliases.LIGHTGBM,
        objectives=objectives.LIGHTGBM,
    ),
    "forest": CatalogueEntry("a random forest", "sklearn:FOREST", "trees", _FOREST),
    "extra-trees": CatalogueEntry(
        "extremely randomised trees", "sklearn:EXTRA_TREES", "trees", _FOREST
    ),
    "tree": CatalogueEntry(
        "one decision tree",
        "sklearn:TREE",
        "trees",
        {"max_depth": _even(2, 16), "min_samples_leaf": _log(1, 50)},
    ),
    "svm": CatalogueEntry(
        "a kernel support vector machine, with calibrated probabilities",
        "sklearn:SVM",
        "scaled",
        {"C": _log(0.1, 100.0), "gamma": _log(0.001, 1.0)},
        shortcuts={KERNEL_ROWS: "approximates its kernel"},
    ),
    "linear": CatalogueEntry(
        "logistic or ridge regression",
        "sklearn:LINEAR",
        "scaled",
        {"C": _log(0.001, 100.0)},
        aliases=aliases.LINEAR,
    ),
    "gam": CatalogueEntry(
        "a smooth curve for each column, added up",
        "gam:GAM",
        "scaled",
        {"knots": _log(2, 48)},
        unit="round",
        auto_features=("splines",),
    ),
    "knn": CatalogueEntry(
        "nearest neighbours",
        "sklearn:KNN",
        "scaled",
        {"n_neighbors": _log(3, 100), "weights": ["uniform", "distance"]},
        shortcuts={NEIGHBOUR_ROWS: f"keeps a sample of {NEIGHBOUR_ROWS:,} rows"},
    ),
    "mlp": CatalogueEntry(
        "a neural network with averaged weights, stopped early",
        "mlp:MLP",
        "scaled",
        {
            "hidden_layer_sizes": [[64], [128, 64], [256, 128], [128, 128, 64]],
            "alpha": _log(0.0001, 1.0),
            "learning_rate_init": _log(0.0005, 0.01),
        },
        unit="epoch",
        auto_features=("splines",),
    ),
    "kernel": CatalogueEntry(
        "kernel ridge regression that learns which directions matter",
        "kernel:KernelRidge",
        "scaled",
        {"alpha": _log(0.001, 0.3), "mixing": _even(0.0, 1.0), "power": _even(0.2, 0.5)},
        unit="round",
        auto_features=("splines",),
        shortcuts={RIDGE_ROWS: f"learns from a sample of {RIDGE_ROWS:,} rows"},
    ),
    "adaboost": CatalogueEntry(
        "AdaBoost on small trees",
        "sklearn:ADABOOST",
        "trees",
        {"n_estimators": _log(25, 300), "learning_rate": _log(0.03, 1.5)},
    ),
    "bagging": CatalogueEntry(
        "bagged decision trees",
        "sklearn:BAGGING",
        "trees",
        {"max_samples": _even(0.3, 1.0), "max_features": _even(0.4, 1.0)},
    ),
    "xgboost": CatalogueEntry(
        "XGBoost, stopped early",
        "optional_boosters:XGBoost",
        "native",
        {
            "max_depth": _even(2, 10),
            "min_child_weight": _log(0.1, 30.0),
            "colsample_bytree": _even(0.3, 1.0),
            "reg_lambda": _log(0.1, 30.0),
        },
        unit="round",
        package="xgboost",
        aliases=aliases.XGBOOST,
        objectives=objectives.XGBOOST,
    ),
    "catboost": CatalogueEntry(
        "CatBoost, cut back to its best round",
        "optional_boosters:CatBoost",
        "native",
        {"depth": _even(3, 8), "l2_leaf_reg": _log(0.5, 30.0)},
        unit="round",
        package="catboost",
        aliases=aliases.CATBOOST,
        objectives=objectives.CATBOOST,
    ),
}

RICH: tuple[AutoFeature, ...] = ("arithmetic", "target", "crosses")
RANDOM_SPLITS: dict[str, Any] = {"extra_trees": True, "min_child_samples": 4, "subsample": 1.0}

_PRESETS = {
    "lgbm-extra": (
        "LightGBM with random splits, on arithmetic and encoded crosses",
        Model(use="lgbm", params=RANDOM_SPLITS | {"colsample_bytree": 0.5}, auto_features=RICH),
    ),
    "lgbm-shallow": (
        "LightGBM with small trees and fine bins",
        Model(use="lgbm", params={"num_leaves": 6, "max_bin": 1023, "min_child_samples": 5}),
    ),
    "lgbm-gam": (
        "much as lgbm-extra, starting from gam's scores",
        Model(use="lgbm", params=RANDOM_SPLITS | {"start": "gam"}, auto_features=RICH),
    ),
    "lgbm-log": (
        "LightGBM on the log of the target (regression)",
        Model(use="lgbm", log_target=True),
    ),
    "mlp-focus": (
        "mlp with its inputs scaled by their importance",
        Model(use="mlp", params={"focus": 0.25}),
    ),
}
PRESETS = {name: model for name, (_, model) in _PRESETS.items()}


def describe(name: str) -> str:
    return CATALOGUE[name].summary if name in CATALOGUE else _PRESETS[name][0]


def canonical_name(name: str, defined: dict[str, Model]) -> str:
    """A model's name as the recipe or the catalogue spells it."""
    known = [*defined, *CATALOGUE, *PRESETS]
    if name in known or ":" in name:
        return name
    for option in known:
        if option.casefold().replace("_", "-") == name.casefold().replace("_", "-"):
            return option
    raise unknown("model", name, known)


def model_definition(name: str, defined: dict[str, Model]) -> Model:
    """What a name stands for, in terms of a catalogue entry or a class."""
    model = defined.get(canonical_name(name, defined)) or Model(use=name)
    use = canonical_name(model.use, {})
    if preset := PRESETS.get(use):
        own = {key: getattr(model, key) for key in model.model_dump(exclude_defaults=True)}
        params = with_params(preset, model.params).params
        return preset.model_copy(update=own | {"use": preset.use, "params": params})
    return model.model_copy(update={"use": use})


def aliases_of(model: Model) -> Aliases:
    return CATALOGUE[model.use].aliases if model.use in CATALOGUE else {}


def with_params(model: Model, params: dict[str, Any]) -> Model:
    """The model with `params` in place of its own, under whichever name it had them."""
    kept = aliases.without(model.params, params, aliases_of(model))
    return model.model_copy(update={"params": kept | params})
