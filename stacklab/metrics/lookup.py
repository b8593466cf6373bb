"""Finding a metric by name: a built-in one, a scikit-learn scorer, or the user's own function."""

import re
from dataclasses import dataclass, replace

from stacklab.core import Array
from stacklab.errors import unknown
from stacklab.metrics.builtin import METRICS, Metric, MetricFunction, Weights
from stacklab.recipe import Task
from stacklab.user_code.modules import import_object

# Scorers that steer a run as one of ours does. They differ at most in sign and by a square.
_EQUIVALENTS = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "matthews_corrcoef": "mcc",
    "neg_log_loss": "logloss",
    "neg_root_mean_squared_error": "rmse",
    "neg_root_mean_squared_log_error": "rmsle",
    "neg_mean_absolute_error": "mae",
    "neg_mean_squared_error": "rmse",
    "neg_mean_squared_log_error": "rmsle",
}


def metric_from(name: str, function: object, task: Task | None) -> Metric:
    """From the user's function, or from a scorer of scikit-learn."""
    from stacklab.metrics.custom import infer_metric

    is_scorer = type(function).__module__.startswith("sklearn.")
    return infer_metric(name, function, task, is_scorer=is_scorer)


def metric_named(name: str, task: Task | None = None) -> Metric:
    """Any metric that a recipe may name. Without a `task`, rely on its `tasks` alone."""
    if ":" in name:
        return metric_from(name, import_object(name), task)
    name = name.strip().lower()
    if name == "f1" and task == "multiclass":
        return replace(METRICS["f1_macro"], name=name)
    if top := re.fullmatch(r"map@([1-9]\d{0,3})", name):
        return replace(METRICS["map@3"], name=name, top=int(top[1]))
    if name in METRICS:
        return METRICS[name]
    if name in _EQUIVALENTS:
        ours = METRICS[_EQUIVALENTS[name]]
        power = 2 if name.startswith("neg_mean_squared") else 1
        function = ours.function if ours.greater_is_better else _Negated(ours.function, power)
        return replace(ours, name=name, function=function, greater_is_better=True)
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        raise unknown("metric", name, [*METRICS, *get_scorer_names()])
    return metric_from(name, get_scorer(name), task)


@dataclass(frozen=True)
class _Negated:
    function: MetricFunction
    power: int

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        return -(self.function(truth, answer, weights) ** self.power)
