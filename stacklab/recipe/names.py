"""The files, combiners and metrics that a recipe may name. Importing this does not load numpy."""

from stacklab.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# Where one table comes in several forms, the earliest is read.
FORMATS = (".csv", ".tsv", ".parquet", ".pq", ".tab", ".txt", *WORKBOOKS)
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")

COMBINERS = {
    "auto": "non-negative, shrunk weights; calibrated probabilities",
    "greedy": "forward selection with replacement, on the run's metric",
    "mean": "the plain average",
    "rank": "the average of ranks",
    "vote": "the share of votes; for regression, the median",
}

CLASS_METRICS = {
    "accuracy": "the share of rows that get the right class",
    "balanced_accuracy": "the mean over classes of the share of their rows that are right",
    "auc": "how often a positive row ranks above a negative one",
    "average_precision": "the mean precision over all thresholds, which suits a rare class",
    "gini": "how well the predictions order the rows, from 0 by chance to 1",
    "logloss": "the error of the probabilities, which punishes confident mistakes",
    "brier": "the mean squared error of the probabilities",
    "f1": "the balance of precision and recall for the positive class",
    "f1_macro": "the balance of precision and recall, with all classes counting equally",
    "f1_weighted": "the balance of precision and recall, with classes counting by size",
    "f1_micro": "the balance of precision and recall over all rows, which equals accuracy",
    "mcc": "the correlation between predicted and true classes",
    "qwk": "the agreement on ordered grades, where far misses cost more",
    "map@3": "how high the true class stands among three guesses",
}
REGRESSION_METRICS = {
    "rmse": "the typical error in the target's units, where large misses count more",
    "mse": "the mean squared error",
    "rmsle": "the typical error of the logarithms, so 0.1 is about 10%",
    "mae": "the mean error in the target's units",
    "medae": "the median error in the target's units",
    "mape": "the mean error as a share of the true value",
    "rmspe": "the typical error as a share of the true value, where large misses count more",
    "smape": "the mean error relative to the sizes of truth and prediction",
    "pinball@0.5": "the error of a predicted quantile",
    "r2": "the share of the target's variance that the predictions explain",
    "spearman": "the correlation between the orders of predicted and true values",
    "gini": CLASS_METRICS["gini"],
}
METRIC_NAMES = tuple(CLASS_METRICS | REGRESSION_METRICS)

MODES = {
    "holdout": "one split scores the models: quick, but the score is noisier",
    "cv": "every row is predicted by models that did not train on it",
    "multilayer": "as cv, and further layers of models learn from those predictions",
    "naive": "no rows are held out, so the score flatters: for teaching only",
}


def metrics_for(task: str | None) -> dict[str, str]:
    """Their descriptions by their names. Without a task, all of them."""
    if task == "multiclass":
        return {name: text for name, text in CLASS_METRICS.items() if name != "gini"}
    by_task = {"binary": CLASS_METRICS, "regression": REGRESSION_METRICS}
    return by_task.get(task or "", CLASS_METRICS | REGRESSION_METRICS)


def describe_metric(name: str) -> str:
    """Empty for a metric of the user's, or of scikit-learn."""
    family, _, level = name.partition("@")
    if family == "map" and level != "3":
        return f"how high the true class stands among {level} guesses"
    return metrics_for(None).get("pinball@0.5" if family == "pinball" else name, "")


def combiner_in_effect(name: str, *, passthrough: bool, multilayer: bool) -> str:
    """Without a later layer, only a model as combiner can read the features."""
    if name not in COMBINERS or not passthrough or multilayer:
        return name
    if name != "auto":
        raise InputError(
            f"--passthrough has no meaning for {name}, which cannot read features. "
            "Choose a model as the combiner, or add a layer."
        )
    return "linear"
