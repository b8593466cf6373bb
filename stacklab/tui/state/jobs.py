"""The functions that the `Backend` runs. Only its process imports them, so the app stays light."""

from stacklab.analysis.explanations import Importance
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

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
from stacklab.recipe import Model, Recipe, Task


def _job(reference: str) -> Callable[..., Any]:
    return partial(_import_and_call, f"stacklab.{reference}")


def _import_and_call(reference: str, *arguments: object) -> Any:
    return resolve_name(reference)(*arguments)


profile: Callable[[Recipe], Profile] = _job("data.profile:profile")
column_names: Callable[[Recipe], list[str]] = _job("data.inputs:column_names")
plan: Callable[[Recipe], Plan] = _job("analysis.plan:plan")
check_model: Callable[[str, Model, Task], None] = _job("analysis.plan:check_model")
compare: Callable[[Recipe, Progress], Comparison] = _job("analysis.compare:compare")

restack: Callable[[RunFolder, list[str]], Restacked] = _job("analysis.restack:restack")
data_is_unchanged: Callable[[RunFolder], bool] = _job("analysis.restack:data_is_unchanged")
difference: Callable[[RunFolder, RunFolder], Difference] = _job("analysis.diff:difference")
preview: Callable[[RunFolder, str, Members], Preview] = _job("analysis.export:preview")
export: Callable[[RunFolder, Path, str, Members], None] = _job("analysis.export:export_submission")
export_predictor: Callable[[RunFolder, Path], list[str]] = _job(
    "analysis.export:export_whole_predictor"
)

roc: Callable[[RunFolder], Curves] = _job("analysis.plots:roc")
calibration: Callable[[RunFolder], Curves] = _job("analysis.plots:calibration")
residuals: Callable[[RunFolder], Curves] = _job("analysis.plots:residuals")
correlation: Callable[[RunFolder], Matrix] = _job("analysis.plots:correlation")
confusion: Callable[[RunFolder], Matrix] = _job("analysis.plots:confusion")
greedy_path: Callable[[RunFolder], NamedScores] = _job("analysis.restack:greedy_path")
importance: Callable[[RunFolder, Progress], Importance] = _job("analysis.explain:importance")
