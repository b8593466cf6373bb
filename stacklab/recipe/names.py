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

METRIC_NAMES = (
    *("accuracy", "balanced_accuracy", "auc", "average_precision", "gini", "logloss", "brier"),
    *("f1", "f1_macro", "f1_weighted", "f1_micro", "mcc", "qwk", "map@3"),
    *("rmse", "mse", "rmsle", "mae", "medae", "mape", "rmspe", "smape", "pinball@0.5"),
    *("r2", "spearman"),
)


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
