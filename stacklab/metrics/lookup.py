"""Finding a metric by name: a built-in one, a scikit-learn scorer, or the user's own function."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from stacklab.core import Array
from stacklab.errors import unknown
from stacklab.metrics.builtin import METRICS, Metric, Weights
from stacklab.recipe import Task
from stacklab.user_code.modules import import_object

# Scorers that steer a run as one of ours does. All but the squared one also score as ours do.
_TWINS = {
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


def metric_named(name: str, task: Task | None = None) -> Metric:
    """Any metric that a recipe may name. Without a `task`, rely on its `tasks` alone."""
    if ":" in name:
        from stacklab.metrics.custom import infer_metric

        own = import_object(name)
        return infer_metric(name, own, task, is_scorer=type(own).__module__.startswith("sklearn."))
    name = name.strip().lower()
    if name == "f1" and task == "multiclass":
        return replace(METRICS["f1_macro"], name=name)
    if top := re.fullmatch(r"map@([1-9]\d{0,3})", name):
        return replace(METRICS["map@3"], name=name, top=int(top[1]))
    if name in METRICS:
        return METRICS[name]
    if name in _TWINS:
        twin = METRICS[_TWINS[name]]
        function = _Signed(twin.function, twin.sign, 2 if name.startswith("neg_mean_sq") else 1)
        return replace(
            twin,
            name=name,
            function=function if twin.sign < 0 else twin.function,
            greater_is_better=True,
        )
    from sklearn.metrics import get_scorer, get_scorer_names

    from stacklab.metrics.custom import infer_metric

    if name not in get_scorer_names():
        raise unknown("metric", name, [*METRICS, *get_scorer_names()])
    return infer_metric(name, get_scorer(name), task, is_scorer=True)


@dataclass(frozen=True)
class _Signed:
    function: Callable[[Array, Array, Weights], float]
    sign: int
    power: int

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        return self.sign * self.function(truth, answer, weights) ** self.power
