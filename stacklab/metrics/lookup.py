"""Finding a metric by name: a built-in one, a scikit-learn scorer, or the user's own function."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from stacklab.core import Array
from stacklab.errors import InputError, suggestion
from stacklab.metrics.builtin import METRICS, Metric, MetricFunction, Weights, pinball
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
    "neg_median_absolute_error": "medae",
    "neg_mean_absolute_percentage_error": "mape",
    "neg_brier_score": "brier",
}
# What hosts, and the functions of scikit-learn, call our metrics.
_OTHER_NAMES = {
    "accuracy": "accuracy_score",
    "balanced_accuracy": "balanced_accuracy_score",
    "auc": "roc_auc_score auc_roc auroc",
    "average_precision": "average_precision_score",
    "gini": "normalized_gini normalised_gini gini_coefficient normalized_gini_coefficient",
    "logloss": "log_loss",
    "brier": "brier_score brier_score_loss",
    "f1": "f1_score",
    "f1_macro": "macro_f1",
    "f1_weighted": "weighted_f1",
    "f1_micro": "micro_f1",
    "qwk": "quadratic_weighted_kappa",
    "rmse": "root_mean_squared_error",
    "mse": "mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
    "mae": "mean_absolute_error",
    "medae": "median_absolute_error median_ae mdae",
    "mape": "mean_absolute_percentage_error",
    "smape": "symmetric_mean_absolute_percentage_error",
    "r2": "r2_score",
}
_ALIASES = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}


def metric_from(name: str, function: object, task: Task | None) -> Metric:
    """From the user's function, or from a scorer of scikit-learn."""
    from stacklab.metrics.custom import infer_metric

    is_scorer = type(function).__module__.startswith("sklearn.")
    return infer_metric(name, function, task, is_scorer=is_scorer)


def metric_named(name: str, task: Task | None = None) -> Metric:
    """Any metric that a recipe may name. Without a `task`, rely on its `tasks` alone."""
    if ":" in name:
        return metric_from(name, import_object(name), task)
    asked, name = name.strip(), re.sub(r"(?<=\w)[ -](?=[a-z])", "_", name.strip().lower())
    name = _ALIASES.get(name, name)
    if name == "gini" and task == "regression":
        return replace(METRICS[name], needs="values")
    if found := re.fullmatch(r"(?:mean_)?(?:pinball|quantile)(?:_loss)?(?:@(.*))?", name):
        return pinball(_quantile(found[1] or "", asked))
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
        hint = suggestion(name, [*METRICS, *_ALIASES, *get_scorer_names()])
        raise InputError(
            f"Unknown metric {asked!r}. {hint} A metric of your own is named as module:function."
        )
    return metric_from(name, get_scorer(name), task)


def _quantile(text: str, metric: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise InputError(f"The metric {metric!r} needs a quantile between 0 and 1, as in pinball@0.9.")


@dataclass(frozen=True)
class _Negated:
    function: MetricFunction
    power: int

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        return -(self.function(truth, answer, weights) ** self.power)
