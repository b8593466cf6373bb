"""The names that a recipe may use, for those who must not wait for numpy."""

COMBINERS = {
    "auto": "non-negative, shrunk weights; calibrated probabilities",
    "greedy": "forward selection with replacement, on the run's metric",
    "mean": "the plain average",
    "rank": "the average of ranks",
    "vote": "the share of votes; for regression, the median",
}

METRIC_NAMES = (
    *("accuracy", "balanced_accuracy", "auc", "average_precision", "logloss", "f1", "f1_macro"),
    *("mcc", "qwk", "map@3", "rmse", "rmsle", "mae", "r2"),
)
