"""Explaining a finished run, from the rows and the models that the lab keeps of it."""

from stacklab.analysis.explain.distributions import column_drift, drift
from stacklab.analysis.explain.errors import explain_worst_row, worst_rows, worst_rows_frame
from stacklab.analysis.explain.partial_dependence import dependence
from stacklab.analysis.explain.permutation import importance
from stacklab.analysis.explain.threshold_costs import thresholds
from stacklab.analysis.explain.weak_slices import slices

__all__ = [
    "column_drift",
    "dependence",
    "drift",
    "explain_worst_row",
    "importance",
    "slices",
    "thresholds",
    "worst_rows",
    "worst_rows_frame",
]
