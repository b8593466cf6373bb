"""The jobs that the `Backend` runs. Each imports what it needs, so that the app does not."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from stacklab.analysis.results import Comparison, Difference, Plan, Preview, Restacked
from stacklab.data.summary import Profile
from stacklab.errors import InputError
from stacklab.lab.runs import RunFolder
from stacklab.recipe import Model, Recipe, Task
from stacklab.tui.state.backend import report

if TYPE_CHECKING:
    from stacklab.analysis.plots import Curves, Matrix


def profile(recipe: Recipe) -> Profile:
    from stacklab.data.profile import profile

    return profile(recipe)


def column_names(recipe: Recipe) -> list[str]:
    from stacklab.data.profile import column_names

    return list(column_names(recipe))


def plan(recipe: Recipe) -> Plan:
    from stacklab.analysis.plan import plan

    return plan(recipe)


def check_model(name: str, model: Model, task: Task) -> None:
    from stacklab.analysis.plan import check_model

    check_model(name, model, task)


def restack(run: RunFolder, labels: list[str]) -> Restacked:
    from stacklab.analysis.restack import restack

    return restack(run, labels)


def data_is_unchanged(run: RunFolder) -> bool:
    from stacklab.analysis.restack import reload_data
    from stacklab.lab.artifacts import RunArtifacts

    artifacts = RunArtifacts(run)
    try:
        data = reload_data(artifacts)
    except InputError:
        return False
    return data.test_ids is None or data.test_ids.tolist() == artifacts.ids("test_ids").tolist()


def preview(run: RunFolder, what: str, members: list[str] | None) -> Preview:
    from stacklab.analysis.export import preview

    return preview(run, what, members)


def export(run: RunFolder, out: Path, what: str, members: list[str] | None) -> None:
    from stacklab.analysis.export import export_submission

    export_submission(run, out, what, members)


def difference(first: RunFolder, second: RunFolder) -> Difference:
    from stacklab.analysis.diff import difference

    return difference(first, second)


def curves(run: RunFolder, name: Literal["roc", "calibration", "residuals"]) -> "Curves":
    from stacklab.analysis.plots import calibration, residuals, roc

    return {"roc": roc, "calibration": calibration, "residuals": residuals}[name](run)


def matrix(run: RunFolder, name: Literal["correlation", "confusion"]) -> "Matrix":
    from stacklab.analysis.plots import confusion, correlation

    return {"correlation": correlation, "confusion": confusion}[name](run)


def greedy_path(run: RunFolder) -> list[tuple[str, float]]:
    from stacklab.analysis.restack import greedy_path

    return greedy_path(run)


def importance(run: RunFolder) -> list[tuple[str, float]]:
    from stacklab.analysis.importance import importance

    return importance(run, report)


def compare(recipe: Recipe) -> Comparison:
    from stacklab.analysis.compare import compare

    return compare(recipe, report)
