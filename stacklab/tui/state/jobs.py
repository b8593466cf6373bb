"""What the app asks of its child. The imports are inside, so that only the child pays for them."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from stacklab.data.summary import Profile
from stacklab.errors import InputError
from stacklab.lab.runs import Run
from stacklab.recipe import Model, Recipe, Task
from stacklab.study.records import Comparison, Difference, Plan, Preview, Restacked
from stacklab.tui.state.child import report

if TYPE_CHECKING:
    from stacklab.study.plots import Curves, Matrix


def profile(recipe: Recipe) -> Profile:
    from stacklab.data.profile import profile

    return profile(recipe)


def column_names(recipe: Recipe) -> list[str]:
    from stacklab.data.profile import column_names

    return list(column_names(recipe))


def plan(recipe: Recipe) -> Plan:
    from stacklab.study.plan import plan

    return plan(recipe)


def check_model(name: str, model: Model, task: Task) -> None:
    from stacklab.study.plan import check_model

    check_model(name, model, task)


def restack(run: Run, labels: list[str]) -> Restacked:
    from stacklab.study.restack import restack

    return restack(run, labels)


def data_is_unchanged(run: Run) -> bool:
    from stacklab.lab.archive import Archive
    from stacklab.study.restack import unchanged_setup

    archive = Archive(run)
    try:
        data = unchanged_setup(archive).data
    except InputError:
        return False
    return data.test_ids is None or data.test_ids.tolist() == archive.ids("test_ids").tolist()


def preview(run: Run, what: str, members: list[str] | None) -> Preview:
    from stacklab.study.export import preview

    return preview(run, what, members)


def export(run: Run, out: Path, what: str, members: list[str] | None) -> None:
    from stacklab.study.export import export_submission

    export_submission(run, out, what, members)


def difference(first: Run, second: Run) -> Difference:
    from stacklab.study.history import difference

    return difference(first, second)


def curves(run: Run, name: Literal["roc", "calibration", "residuals"]) -> "Curves":
    from stacklab.study.plots import calibration, residuals, roc

    return {"roc": roc, "calibration": calibration, "residuals": residuals}[name](run)


def matrix(run: Run, name: Literal["correlation", "confusion"]) -> "Matrix":
    from stacklab.study.plots import confusion, correlation

    return {"correlation": correlation, "confusion": confusion}[name](run)


def greedy_path(run: Run) -> list[tuple[str, float]]:
    from stacklab.study.restack import greedy_path

    return greedy_path(run)


def importance(run: Run) -> list[tuple[str, float]]:
    from stacklab.study.importance import importance

    return importance(run, report)


def compare(recipe: Recipe) -> Comparison:
    from stacklab.study.compare import compare

    return compare(recipe, report)
