"""The functions that the `Backend` runs. Only its process imports them, so the app stays light."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stacklab.analysis.explanations import (
    Dependence,
    Drift,
    Importance,
    RowShares,
    Slices,
    Thresholds,
    WorstRows,
)
from stacklab.analysis.results import (
    Comparison,
    Curves,
    Difference,
    Matrix,
    Members,
    NamedScores,
    Plan,
    Preview,
    Restacked,
)
from stacklab.data.summary import Profile
from stacklab.lab.runs import RunFolder
from stacklab.progress_line import Progress
from stacklab.recipe import Answers, Model, Recipe, Task


def _job(reference: str) -> Callable[..., Any]:
    return partial(_import_and_call, f"stacklab.{reference}")


def _import_and_call(reference: str, *arguments: object) -> Any:
    return resolve_name(reference)(*arguments)


profile: Callable[[Recipe], Profile] = _job("data.profile:profile")
column_names: Callable[[Recipe], list[str]] = _job("data.inputs:column_names")
plan: Callable[[Recipe], Plan] = _job("analysis.plan:plan")
check_model: Callable[[str, Model, Task], None] = _job("analysis.plan:check_model")
default_params: Callable[[Recipe, str, list[str]], dict[str, object]] = _job(
    "analysis.plan:default_params"
)
compare: Callable[[Recipe, Progress], Comparison] = _job("analysis.compare:compare")

restack: Callable[[RunFolder, list[str]], Restacked] = _job("analysis.restack:restack")
data_is_unchanged: Callable[[RunFolder], bool] = _job("analysis.restack:data_is_unchanged")
difference: Callable[[RunFolder, RunFolder], Difference] = _job("analysis.diff:difference")
preview: Callable[[RunFolder, str, Members, Answers | None], Preview] = _job(
    "analysis.export:preview"
)
export: Callable[[RunFolder, Path, str, Members, Answers | None], None] = _job(
    "analysis.export:export_submission"
)
export_oof: Callable[[RunFolder, Path], list[Path]] = _job("analysis.export:export_predictions")
export_recipe: Callable[[RunFolder, Path], None] = _job("analysis.export:export_recipe")
export_predictor: Callable[[RunFolder, Path, int | None], list[str]] = _job(
    "analysis.app_outputs:predictor"
)
predict: Callable[[RunFolder, Path, Path, Path | None, Progress, dict[str, Any]], list[str]] = _job(
    "analysis.app_outputs:predictions"
)
evaluate: Callable[[RunFolder, Path], list[str]] = _job("analysis.app_outputs:evaluation")
report: Callable[[RunFolder, Path, bool, float, str, Progress], None] = _job(
    "analysis.report:write_report"
)

roc: Callable[[RunFolder], Curves] = _job("analysis.plots:roc")
calibration: Callable[[RunFolder], Curves] = _job("analysis.plots:calibration")
residuals: Callable[[RunFolder], Curves] = _job("analysis.plots:residuals")
correlation: Callable[[RunFolder], Matrix] = _job("analysis.plots:correlation")
confusion: Callable[[RunFolder], Matrix] = _job("analysis.plots:confusion")
greedy_path: Callable[[RunFolder], NamedScores] = _job("analysis.restack:greedy_path")

importance: Callable[[RunFolder, Progress], Importance] = _job("analysis.explain:importance")
dependence: Callable[[RunFolder, str, Progress], Dependence] = _job("analysis.explain:dependence")
worst_rows: Callable[[RunFolder], WorstRows] = _job("analysis.explain:worst_rows")
explain_worst_row: Callable[[RunFolder, int], RowShares] = _job(
    "analysis.explain:explain_worst_row"
)
slices: Callable[[RunFolder], Slices] = _job("analysis.explain:slices")
drift: Callable[[RunFolder], Drift] = _job("analysis.explain:drift")
thresholds: Callable[[RunFolder, float], Thresholds] = _job("analysis.explain:thresholds")
feature_kinds: Callable[[RunFolder], dict[str, str]] = _job("analysis.plots:feature_kinds")
