"""Writing out a run's submission, predictions or recipe.

`what` is "stack", a model's label, or "layer:N" for that layer under the run's combiner.
"""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from stacklab import files
from stacklab.data.outside import predictions_table
from stacklab.data.submission import checks, render
from stacklab.engine.decisions import decision_of
from stacklab.errors import InputError
from stacklab.lab.archive import STACK, Archive
from stacklab.lab.runs import Run
from stacklab.models.rows import Array
from stacklab.run.outputs import check_out, check_recipe_out
from stacklab.run.submitting import final_answers
from stacklab.study.records import Preview
from stacklab.study.restack import combined

_PREVIEW_LINES = 8


def preview(run: Run, what: str = STACK, members: Sequence[str] | None = None) -> Preview:
    content, passed, rows = _submission(Archive(run), what, members)
    lines = [line.decode() for line in content.split(b"\n", _PREVIEW_LINES)[:-1]]
    return Preview(lines, passed, rows)


def export_submission(
    run: Run, out: Path, what: str = STACK, members: Sequence[str] | None = None
) -> None:
    archive = Archive(run)
    check_out(out, archive.inputs, run.lab.folder)
    files.write(out, _submission(archive, what, members)[0])


def export_predictions(run: Run, folder: Path, what: str = STACK) -> list[Path]:
    """The OOF and test predictions that --oof reads. A layer gives a pair for each member."""
    archive = Archive(run)
    if archive.recipe.mode == "naive":
        raise InputError("A naive run has no out-of-fold predictions to export.")
    ids = {"oof": archive.ids()}
    if archive.has_test:
        ids["test"] = archive.ids("test_ids")
    planned: dict[Path, tuple[str, str]] = {}
    for label in _layer(archive, what) or [what]:
        name = f"{STACK}-{run.id}" if label == STACK else re.sub(r"[^\w.+@ -]", "-", label)
        planned |= {folder / f"{name}_{half}.csv": (label, half) for half in ids}
    for path in planned:
        check_out(path, archive.inputs, run.lab.folder, "--oof")
    for path, (label, half) in planned.items():
        values = _filled_oof(archive, label) if half == "oof" else archive.test(label)
        values = archive.goal.exported(values[: len(ids[half])])
        files.write(path, predictions_table(archive.schema, ids[half], values))
    return list(planned)


def _filled_oof(archive: Archive, label: str) -> Array:
    """Under --time each step up predicts one fold fewer, and --oof needs all of layer 1's rows.

    Those rows get the mean of the highest layer that predicts them, which is out of fold too.
    """
    oof = archive.oof(label)
    if archive.recipe.time:
        for layer in reversed([*takewhile(lambda layer: label not in layer, archive.layers)]):
            oof = np.where(np.isnan(oof), sum(map(archive.oof, layer)) / len(layer), oof)
    return oof


def export_recipe(run: Run, out: Path) -> None:
    """Its paths are relative to it. Where the run ran and wrote is left to the next command."""
    check_recipe_out(out, run.lab.folder)
    recipe = Archive(run).repeating()
    aside = ["out", "jobs", "cluster", *([] if recipe.from_lab else ["lab"])]
    home = out.resolve().parent
    moved = {k: Path(os.path.relpath(v.resolve(), home)) for k, v in recipe if isinstance(v, Path)}
    usual = {key: type(recipe).model_fields[key].default for key in aside}
    files.write(out, recipe.model_copy(update=moved | usual).to_toml())


def _layer(archive: Archive, what: str) -> list[str]:
    if not (match := re.fullmatch(r"layer:(-?\d+)", what)):
        return []
    if not 1 <= int(match[1]) <= len(archive.layers):
        raise InputError(f"There is no layer {match[1]}: the run has {len(archive.layers)}.")
    return list(archive.layers[int(match[1]) - 1])


def _submission(
    archive: Archive, what: str, members: Sequence[str] | None
) -> tuple[bytes, list[str], int]:
    goal, layout = archive.goal, archive.manifest.layout
    predicted, decision = archive.test(STACK), archive.arrays.get("decision")
    if what == STACK and members is not None and set(members) == set(archive.combined):
        members = None
    if labels := _layer(archive, what) or (members if what == STACK else None):
        stacked, test = combined(archive, labels, archive.recipe)
        predicted, decision = predicted if test is None else test, stacked.final.decision
    elif what != STACK:
        predicted = archive.test(what)
        decision = decision_of(next(m for m in archive.result.models if m.label == what))
        if decision is None and goal.metric.built_in and goal.metric.fitted:  # 0.1 kept none
            decision = archive.judge.decision(archive.oof(what))
    assert layout is not None
    order = archive.arrays["order"]
    parts = archive.schema, layout, goal.metric, archive.ids("test_ids")[order]
    answers = final_answers(goal, predicted[order], decision, archive.rows.target)
    return render(*parts, answers), checks(*parts, answers), len(order)
