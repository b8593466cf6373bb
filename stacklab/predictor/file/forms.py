"""The forms in which a predictor file holds what a run keeps as another library's object."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, tree
from sklearn.feature_extraction.text import CountVectorizer

from stacklab.lab.saved_model import LabModel
from stacklab.models.learners.arrays import ArrayPredictor, Forest, Network, Vocabulary
from stacklab.models.learners.catboost import CatBoostPredictor
from stacklab.models.learners.estimator import RescaledPredictor, SklearnPredictor
from stacklab.models.learners.lightgbm import LGBMPredictor
from stacklab.models.learners.mlp import MLPPredictor
from stacklab.models.learners.xgboost import XGBoostPredictor
from stacklab.predictor.file.boosters import dump_booster

# By exact class, since a subclass may predict in its own way.
_AS_ARRAYS: dict[type, Callable[[Any], Network | Forest]] = {
    linear_model.LogisticRegression: Network.of_linear,
    linear_model.Ridge: Network.of_linear,
    ensemble.ExtraTreesClassifier: Forest.of,
    ensemble.ExtraTreesRegressor: Forest.of,
    ensemble.RandomForestClassifier: Forest.of,
    ensemble.RandomForestRegressor: Forest.of,
    tree.DecisionTreeClassifier: Forest.of,
    tree.DecisionTreeRegressor: Forest.of,
}


def stored_form(value: Any) -> Any:
    """What stands for `value` in a file: for most values, itself."""
    match value:
        case LabModel():
            return value.load()
        case LGBMPredictor():
            return replace(value, booster=dump_booster("lightgbm", value.booster, value.rounds))
        case XGBoostPredictor():
            return replace(value, booster=dump_booster("xgboost", value.booster, value.rounds))
        case CatBoostPredictor():
            return replace(value, model=dump_booster("catboost", value.model, value.rounds))
        case MLPPredictor(problem=problem):
            codes = np.arange(problem.classes)
            network = ArrayPredictor(Network.of_mlp(value.network), problem, codes)
            if problem.has_classes:
                return network
            return RescaledPredictor(network, value.centre, value.spread)
        # Only an `exact` one reads an encoder's matrix, which has no missing values.
        case SklearnPredictor(exact=True) if type(value.estimator) in _AS_ARRAYS:
            model = _AS_ARRAYS[type(value.estimator)](value.estimator)
            return ArrayPredictor(model, value.problem, value.classes)
        case _ if type(value) is CountVectorizer:  # a text column's: it cannot be one's `features`
            return Vocabulary.of(value)
    return value
