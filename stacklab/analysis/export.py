"""Writing out a run's submission, predictions, recipe or predictor.

`what` is "stack", a model's label, or "layer:N" for that layer under the run's combiner.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from stacklab import files
from stacklab.analysis.pruning import smaller_predictor
from stacklab.analysis.restack import combine
from stacklab.analysis.results import Members, Preview
from stacklab.core import Array
from stacklab.data.submission.oof import predictions_table
from stacklab.data.submission.sample_format import PASS_LABELS
from stacklab.engine.ensemble.thresholds import decision_of
from stacklab.errors import InputError, for_the_target
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.joint_submission import join_submissions
from stacklab.lab.model_check import check_rows
from stacklab.lab.runs import RunFolder
from stacklab.lab.submission import Submission, assemble_submission
from stacklab.lab.targets import finished_targets, joint_format
from stacklab.predictor.file import is_predictor_file, save_predictor, save_targets
from stacklab.predictor.from_run import predictor_of_run
from stacklab.predictor.several_targets import TrainedTargets
from stacklab.predictor.trained import TrainedStack
from stacklab.recipe import Answers
from stacklab.recipe.targets import folder_name
from stacklab.run.outputs import check_out, check_recipe_out, check_writable, relative_paths

_PREVIEW_LINES = 8


def preview(
    run: RunFolder, what: str = STACK, members: Members = None, answers: Answers | None = None
) -> Preview:
    content, submissions = _submission_csv(run, what, members, answers)
    lines = [line.decode() for line in content.split(b"\n", _PREVIEW_LINES)[:-1]]
    checks = (check for submission in submissions for check in submission.passed_checks())
    needs = {submission.metric.needs for submission in submissions}
    other: Answers | None = "labels" if "probabilities" in needs else None
    other = other or ("probabilities" if "labels" in needs else None)
    notes = result.notes if other == "labels" and (result := run.result()) else []
    warnings = [note.partition(PASS_LABELS)[0] for note in notes if PASS_LABELS in note]
    return Preview(lines, list(dict.fromkeys(checks)), len(submissions[0].ids), warnings, other)


def export_submission(
    run: RunFolder,
    out: Path,
    what: str = STACK,
    members: Members = None,
    answers: Answers | None = None,
) -> None:
    check_out(out, inputs_of(run), run.lab.folder)
    files.write(out, _submission_csv(run, what, members, answers)[0])


def inputs_of(run: RunFolder) -> list[Path]:
    """The files that a finished run read, which no output may replace."""
    runs = finished_targets(run).values() or [run]
    return list(dict.fromkeys(path for own in runs for path in RunArtifacts(own).inputs))


def _submission_csv(
    run: RunFolder, what: str, members: Members, answers: Answers | None
) -> tuple[bytes, list[Submission]]:
    """Of several targets, `answers` applies to those that have classes."""
    if not (runs := finished_targets(run)):
        assert not isinstance(members, Mapping)
        submission = _submission(RunArtifacts(run), what, members, answers)
        return submission.to_csv(), [submission]
    targets = {name: RunArtifacts(own) for name, own in runs.items()}
    any_classes = any(artifacts.schema.classes for artifacts in targets.values())
    submissions = []
    for name, artifacts in targets.items():
        kept = members.get(name) if isinstance(members, Mapping) else members
        asked = answers if artifacts.schema.classes or not any_classes else None
        with for_the_target(name):
            submissions.append(_submission(artifacts, what, kept, asked))
    tables = ((submission.to_csv(), submission.format) for submission in submissions)
    return join_submissions(joint_format(run), tables), submissions


def export_predictions(run: RunFolder, folder: Path, what: str = STACK) -> list[Path]:
    """The OOF and test predictions that --oof reads. A layer gives a pair for each member."""
    if runs := finished_targets(run):
        folders = {own: folder / folder_name(name, list(runs)) for name, own in runs.items()}
        return [path for own in folders for path in export_predictions(own, folders[own], what)]
    artifacts = RunArtifacts(run)
    if artifacts.recipe.mode == "naive":
        raise InputError("A naive run has no out-of-fold predictions to export.")
    ids = {"oof": artifacts.ids()}
    if artifacts.has_test:
        ids["test"] = artifacts.ids("test_ids")
    planned: dict[Path, tuple[str, str]] = {}
    for label in _layer(artifacts, what) or [what]:
        name = re.sub(r"[^\w.+@ -]", "-", f"{STACK}-{run.id}"[:80] if label == STACK else label)
        planned |= {folder / f"{name}_{side}.csv": (label, side) for side in ids}
    for path in planned:
        check_out(path, artifacts.inputs, run.lab.folder, "--oof")
    for path, (label, side) in planned.items():
        values = _filled_oof(artifacts, label) if side == "oof" else artifacts.test(label)
        values = artifacts.objective.exported(values[: len(ids[side])])
        files.write(path, predictions_table(artifacts.schema, ids[side], values))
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
    recipe = run.replay_recipe() if finished_targets(run) else RunArtifacts(run).replay_recipe()
    left_out = ["out", "jobs", "cluster", *([] if recipe.from_lab else ["lab"])]
    relative = relative_paths(recipe, out.resolve().parent)
    defaults = {key: type(recipe).model_fields[key].default for key in left_out}
    files.write(out, recipe.model_copy(update=relative | defaults).to_toml())


def export_predictor(
    run: RunFolder,
    out: Path,
    notes: list[str],
    max_models: int | None = None,
    flag: str = "--predictor",
) -> list[str]:
    """Write the file, and return what `max_models` cost and saved, a sentence each."""
    named = f"{flag} {out}".lstrip()
    check_writable(out, inputs_of(run), run.lab.folder, named, is_text=False)
    if out.is_file() and out.stat().st_size and not is_predictor_file(out):
        raise InputError(f"{named} exists, and is not a predictor file. Name another file.")

    runs = finished_targets(run)
    stacks, rows, report = {}, {}, list[str]()
    for artifacts in map(RunArtifacts, runs.values() or [run]):
        name = artifacts.schema.target
        stacks[name], lines = _stack_to_export(artifacts, max_models, notes)
        rows[name] = check_rows(artifacts)
        report += [f"{name}: {line}" for line in lines] if runs else lines
    if runs:
        pickled = save_targets(TrainedTargets(stacks, joint_format(run)), out, rows)
    else:
        pickled = save_predictor(stacks[name], out, rows[name])
    if pickled:
        notes.append(f"These are pickled, and load only with --trust: {', '.join(pickled)}.")
    if function := artifacts.manifest.function:
        notes.append(
            f"{out} holds every row that {function.reference} saw, without the target, so "
            "that new rows are counted among them. Treat it as you would the data."
        )
    return report


def _stack_to_export(
    artifacts: RunArtifacts, max_models: int | None, notes: list[str]
) -> tuple[TrainedStack, list[str]]:
    if max_models is None:
        return predictor_of_run(artifacts, notes), []
    predictor, pruning = smaller_predictor(artifacts, max_models, notes)
    return predictor, pruning.lines() if pruning else []


def _layer(artifacts: RunArtifacts, what: str) -> list[str]:
    if not (match := re.fullmatch(r"layer:(-?\d+)", what)):
        return []
    if not 1 <= int(match[1]) <= len(artifacts.layers):
        raise InputError(f"There is no layer {match[1]}: the run has {len(artifacts.layers)}.")
    return list(artifacts.layers[int(match[1]) - 1])


def _submission(
    artifacts: RunArtifacts, what: str, members: Sequence[str] | None, answers: Answers | None
) -> Submission:
    """Of the stack, `members` picks some to combine again."""
    predicted, decision = artifacts.test(STACK), artifacts.arrays.get("decision")
    is_subset = what == STACK and members is not None and set(members) != set(artifacts.combined)
    if labels := members if is_subset else _layer(artifacts, what):
        stack_fit, test = combine(artifacts, artifacts.members(labels), artifacts.recipe)
        assert test is not None
        predicted, decision = test, stack_fit.final.decision
    elif what != STACK:
        predicted, decision = artifacts.test(what), _decision_of_member(artifacts, what)
    return assemble_submission(artifacts, predicted, decision, answers)


def _decision_of_member(artifacts: RunArtifacts, label: str) -> Array | None:
    decision = decision_of(next(m for m in artifacts.result.models if m.label == label))
    metric = artifacts.objective.metric
    if decision is None and metric.built_in and metric.fitted:  # release 0.1 stored none
        return artifacts.evaluator.decision(artifacts.oof(label))
    return decision
