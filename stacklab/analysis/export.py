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
from stacklab.analysis.restack import combined
from stacklab.analysis.results import Preview
from stacklab.core import Array
from stacklab.data.submission.oof import predictions_table
from stacklab.data.submission.write import check_submission, final_answers, render_submission
from stacklab.engine.ensemble.thresholds import decision_of
from stacklab.errors import InputError
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.run.outputs import check_out, check_recipe_out

_PREVIEW_LINES = 8


def preview(run: RunFolder, what: str = STACK, members: Sequence[str] | None = None) -> Preview:
    content, passed, rows = _submission(RunArtifacts(run), what, members)
    lines = [line.decode() for line in content.split(b"\n", _PREVIEW_LINES)[:-1]]
    return Preview(lines, passed, rows)


def export_submission(
    run: RunFolder, out: Path, what: str = STACK, members: Sequence[str] | None = None
) -> None:
    artifacts = RunArtifacts(run)
    check_out(out, artifacts.inputs, run.lab.folder)
    files.write(out, _submission(artifacts, what, members)[0])


def export_predictions(run: RunFolder, folder: Path, what: str = STACK) -> list[Path]:
    """The OOF and test predictions that --oof reads. A layer gives a pair for each member."""
    artifacts = RunArtifacts(run)
    if artifacts.recipe.mode == "naive":
        raise InputError("A naive run has no out-of-fold predictions to export.")
    ids = {"oof": artifacts.ids()}
    if artifacts.has_test:
        ids["test"] = artifacts.ids("test_ids")
    planned: dict[Path, tuple[str, str]] = {}
    for label in _layer(artifacts, what) or [what]:
        name = f"{STACK}-{run.id}" if label == STACK else re.sub(r"[^\w.+@ -]", "-", label)
        planned |= {folder / f"{name}_{half}.csv": (label, half) for half in ids}
    for path in planned:
        check_out(path, artifacts.inputs, run.lab.folder, "--oof")
    for path, (label, half) in planned.items():
        values = _filled_oof(artifacts, label) if half == "oof" else artifacts.test(label)
        values = artifacts.objective.exported(values[: len(ids[half])])
        files.write(path, predictions_table(artifacts.schema, ids[half], values))
    return list(planned)


def _filled_oof(artifacts: RunArtifacts, label: str) -> Array:
    """Under --time each step up predicts one fold fewer, and --oof needs all of layer 1's rows.

    Those rows get the mean of the highest layer that predicts them, which is out of fold too.
    """
    oof = artifacts.oof(label)
    if artifacts.recipe.time:
        for layer in reversed([*takewhile(lambda layer: label not in layer, artifacts.layers)]):
            oof = np.where(np.isnan(oof), sum(map(artifacts.oof, layer)) / len(layer), oof)
    return oof


def export_recipe(run: RunFolder, out: Path) -> None:
    """Its paths are relative to it. Where the run ran and wrote is left to the next command."""
    check_recipe_out(out, run.lab.folder)
    recipe = RunArtifacts(run).repeating()
    aside = ["out", "jobs", "cluster", *([] if recipe.from_lab else ["lab"])]
    home = out.resolve().parent
    moved = {k: Path(os.path.relpath(v.resolve(), home)) for k, v in recipe if isinstance(v, Path)}
    usual = {key: type(recipe).model_fields[key].default for key in aside}
    files.write(out, recipe.model_copy(update=moved | usual).to_toml())


def _layer(artifacts: RunArtifacts, what: str) -> list[str]:
    if not (match := re.fullmatch(r"layer:(-?\d+)", what)):
        return []
    if not 1 <= int(match[1]) <= len(artifacts.layers):
        raise InputError(f"There is no layer {match[1]}: the run has {len(artifacts.layers)}.")
    return list(artifacts.layers[int(match[1]) - 1])


def _submission(
    artifacts: RunArtifacts, what: str, members: Sequence[str] | None
) -> tuple[bytes, list[str], int]:
    objective, layout = artifacts.objective, artifacts.manifest.layout
    predicted, decision = artifacts.test(STACK), artifacts.arrays.get("decision")
    if what == STACK and members is not None and set(members) == set(artifacts.combined):
        members = None
    if labels := _layer(artifacts, what) or (members if what == STACK else None):
        stacked, test = combined(artifacts, labels, artifacts.recipe)
        predicted, decision = predicted if test is None else test, stacked.final.decision
    elif what != STACK:
        predicted = artifacts.test(what)
        decision = decision_of(next(m for m in artifacts.result.models if m.label == what))
        if (
            decision is None and objective.metric.built_in and objective.metric.fitted
        ):  # 0.1 kept none
            decision = artifacts.evaluator.decision(artifacts.oof(what))
    assert layout is not None
    order = artifacts.arrays["order"]
    parts = artifacts.schema, layout, objective.metric, artifacts.ids("test_ids")[order]
    answers = final_answers(objective, predicted[order], decision, artifacts.rows.target)
    return render_submission(*parts, answers), check_submission(*parts, answers), len(order)
