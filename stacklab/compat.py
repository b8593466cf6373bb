"""Letting the pickles of release 0.1 find the classes that have moved or been renamed since.

Users unpickle their estimators themselves, so the old names have to be importable. The fields of
these classes are part of the stored format: a new one needs a default.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

# By the module in 0.1: the module today, and the classes that changed their names. A class that
# went to another module has that before its name.
_MOVED: dict[str, tuple[str, dict[str, str]]] = {
    "engine.combiners": (
        "engine.ensemble.combiners",
        {"Learned": "FittedMetaLearner", "Ranked": "RankAverage", "Voted": "Vote"},
    ),
    "engine.judge": ("engine.ensemble.evaluation", {"Final": "FittedEnsemble"}),
    "engine.weights": (
        "engine.ensemble.weights",
        {"Softmax": "SoftmaxBlend", "Weighted": "WeightedAverage"},
    ),
    "estimators.stack": ("engine.stack", {"Stack": "FittedStack"}),
    "models.additive": ("models.learners.gam", {"Linear": "GAMPredictor"}),
    "models.blocks": (
        "models.preprocess.blocks",
        {
            "_Centred": "Centred",
            "_Gap": "IsMissing",
            "_Ramps": "LinearSpline",
            "_Scaled": "Standardised",
        },
    ),
    "models.boosters": ("models.learners.lightgbm", {}),
    "models.encoding": ("models.preprocess.encoder", {}),
    "models.extras": (
        "models.learners.xgboost",
        {
            "_XGBoosted": "XGBoostPredictor",
            "_CatBoosted": "models.learners.catboost:CatBoostPredictor",
        },
    ),
    "models.features": (
        "models.preprocess.features",
        {
            "Label": "CategoryColumn",
            "Length": "TextLength",
            "Lookup": "CategoryStatistic",
            "Pair": "Arithmetic",
            "Plain": "NumberColumn",
            "Word": "WordPresence",
        },
    ),
    "models.fill": ("models.preprocess.impute", {"Fill": "GroupImputer"}),
    "models.foreign": (
        "models.learners.estimator",
        {
            "Constant": "ConstantPredictor",
            "Estimated": "SklearnPredictor",
            "Rescaled": "RescaledPredictor",
        },
    ),
    "models.kernel": ("models.learners.kernel", {"Smoothed": "KernelPredictor"}),
    "models.network": ("models.learners.mlp", {"Averaged": "MLPPredictor"}),
    "models.preparing": ("models.preprocess.preprocessor", {"Preparation": "Preprocessor"}),
    "models.rows": ("core.targets", {"Problem": "ProblemType"}),
    "models.training": (
        "models.training",
        {"Fitted": "FittedModel", "_Log": "models.preprocess.target_scale:LogTarget"},
    ),
}


def allow_old_pickles() -> None:
    for old, (new, renamed) in _MOVED.items():
        name = f"stacklab.{old}"
        module = import_module(name) if old == new else ModuleType(name)
        vars(sys.modules.setdefault(name, module))["__getattr__"] = partial(_moved, new, renamed)


def _moved(module: str, renamed: dict[str, str], name: str) -> object:
    # Tools look through every loaded module for names such as __file__, which must import nothing.
    other, _, current = renamed.get(name, name).rpartition(":")
    names = {} if name.startswith("__") else vars(import_module(f"stacklab.{other or module}"))
    if current not in names:
        raise AttributeError(name)
    return names[current]
