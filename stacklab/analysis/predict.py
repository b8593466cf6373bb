"""Writing a file of predictions for new rows, with a run's predictor or one from a file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stacklab import files
from stacklab.core import Array
from stacklab.data.dataset import SubmissionFormat
from stacklab.data.names import quote_list, unique_names
from stacklab.data.submission import write
from stacklab.data.submission.answers import why_unfit
from stacklab.errors import InputError, for_the_target
from stacklab.lab.joint_submission import join_submissions
from stacklab.metrics.builtin import Metric
from stacklab.predictor.explanation import Explanations, explain_rows
from stacklab.predictor.options import check_coverage, decision_for, objective_for
from stacklab.predictor.predictions import predict_rows
from stacklab.predictor.several_targets import Trained, TrainedTargets
from stacklab.predictor.trained import TrainedStack
from stacklab.progress_line import Progress, no_progress
from stacklab.recipe import Answers, Task


@dataclass(frozen=True)
class PredictOptions:
    """The flags of `stacklab predict`."""

    proba: bool = False
    answers: Answers | None = None
    threshold: float | None = None
    interval: float | None = None
    explain: int | None = None

    def asked_answers(self) -> tuple[Answers | None, str]:
        """What the flags ask the file to hold, and the flag that asks."""
        asked: dict[Answers, str] = {}
        if self.answers:
            asked[self.answers] = f"--answers {self.answers}"
        if self.proba:
            asked["probabilities"] = "--proba"
        if self.threshold is not None:
            asked["labels"] = "--threshold"
        if len(asked) > 1:
            raise InputError(
                f"{asked['probabilities']} asks for probabilities and {asked['labels']} for "
                "labels. Pass one of them."
            )
        return next(iter(asked.items()), (None, ""))

    def by_target(self, trained: TrainedTargets) -> dict[str, "PredictOptions"]:
        """Each flag applies to the targets that it suits."""
        options = dict.fromkeys(trained.stacks, PredictOptions())
        answers, flag = self.asked_answers()
        if answers:
            tasks: list[Task] = ["binary"] if flag == "--threshold" else ["binary", "multiclass"]
            options |= dict.fromkeys(trained.with_task(tasks, flag), replace(self, interval=None))
        if self.interval is not None:
            regressions = trained.with_task(["regression"], "--interval")
            options |= dict.fromkeys(regressions, PredictOptions(interval=self.interval))
        return {name: replace(own, explain=self.explain) for name, own in options.items()}


def write_predictions(
    trained: Trained,
    path: Path,
    out: Path,
    options: PredictOptions,
    notes: list[str],
    progress: Progress = no_progress,
) -> int:
    """Write the predictions for the rows of `path`, and return how many there are."""
    if options.explain is not None and options.explain < 1:
        raise InputError(f"--explain takes a number of columns from 1, not {options.explain}.")
    if isinstance(trained, TrainedStack):
        content, _, rows = _predictions_csv(trained, path, options, notes, progress)
    else:
        tables = []
        for name, own in options.by_target(trained).items():
            with for_the_target(name):
                stack = trained.stacks[name]
                content, form, rows = _predictions_csv(
                    stack, path, own, notes, progress, f"{name}_"
                )
            tables.append((content, form))
        content = join_submissions(trained.format, tables)
    files.write(out, content)
    return rows


def _predictions_csv(
    predictor: TrainedStack,
    path: Path,
    options: PredictOptions,
    notes: list[str],
    progress: Progress,
    prefix: str = "",
) -> tuple[bytes, SubmissionFormat, int]:
    """The file, its format and its number of rows. Added columns begin with `prefix`."""
    schema, coverage = predictor.schema, options.interval
    asked, flag = options.asked_answers()
    decision = decision_for(predictor, options.threshold, "--threshold")
    objective = objective_for(predictor, asked or predictor.answers, flag)
    if coverage is not None:
        check_coverage(predictor, coverage, "--interval")

    predictions = predict_rows(predictor, path, notes, coverage)
    form = _format(predictor, objective.metric, asked)
    added = dict(predictions.bounds)
    if options.explain:
        explained = explain_rows(predictor, path, notes, progress)
        added |= _reasons(predictor, explained, options.explain)
    if added:
        form = _with_columns(form, predictor, [f"{prefix}{name}" for name in added])
    ids, order = predictions.ids, np.arange(len(predictions.values))
    if ids is None:
        ids = (order + schema.first_row).astype(str).astype(object)
        if schema.id and form.id_at is not None:
            form = _with_id_heading(form, "row")
            lacks = "lacks one of the id's columns" if schema.joint_id else "has no column"
            notes.append(
                f"{path} {lacks} {quote_list(schema.id_names)}, so its rows are numbered "
                f"from {schema.first_row}."
            )
    if predictor.sample_order and (predictions.ids is not None or not schema.id):
        order = predictor.sample_order.rows(ids)

    answers = write.final_answers(objective, predictions.values[order], decision, predictor.digits)
    write.check_answers(schema, objective.metric, ids[order], answers)
    columns = write.answer_columns(schema, form, objective.metric, answers)
    for cells in added.values():
        if cells.dtype == object:
            columns.append([_as_text(cell) for cell in cells[order]])
        else:
            columns.append(write.printable_floats(write.rounded(cells[order], predictor.digits)))
    return write.render_columns(form, ids[order], columns), form, len(ids)


def _reasons(predictor: TrainedStack, explained: Explanations, count: int) -> dict[str, Array]:
    """By heading: each row's largest shares, and what else adds up to its prediction."""
    shares, names = explained.shares, np.array(list(predictor.schema.kinds), object)
    columns, totals = {}, explained.baselines + shares.sum(axis=1)
    if explained.classes is None:
        columns["explained"] = totals
    else:
        columns["class"] = np.array(predictor.schema.classes, object)[explained.classes]
        columns["probability"] = totals.clip(0, 1)
    columns["baseline"] = explained.baselines
    ranked = np.argsort(-np.abs(shares), axis=1, kind="stable")
    shares = np.take_along_axis(shares, ranked, axis=1)
    for rank in range(min(count, len(names))):
        columns[f"reason_{rank + 1}"] = names[ranked[:, rank]]
        columns[f"share_{rank + 1}"] = shares[:, rank]
    return columns | {"other_shares": shares[:, count:].sum(axis=1)}


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula. A number is safe."""
    is_formula = name.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{name}" if is_formula and not re.fullmatch(r"[-+][\d.]+", name) else name


def _format(predictor: TrainedStack, metric: Metric, asked: Answers | None) -> SubmissionFormat:
    """That of the run's submission, unless flags ask for answers that it was not made for."""
    form, schema = predictor.submission_format, predictor.schema
    usual = predictor.answers or predictor.objective.metric.needs
    is_unfit = form.classes if asked == "labels" else why_unfit(form, schema, asked)
    if asked != usual and is_unfit:
        return write.default_submission_format(schema, metric)
    return form


def _with_id_heading(form: SubmissionFormat, heading: str) -> SubmissionFormat:
    """Row numbers under the name of the id would pass for ids."""
    columns = form.prediction_names
    columns.insert(form.id_at or 0, heading)
    return form.model_copy(update={"columns": tuple(columns), "templates": ()})


def _with_columns(
    form: SubmissionFormat, predictor: TrainedStack, added: list[str]
) -> SubmissionFormat:
    """With a header, and with the id first, so that the added columns follow the prediction."""
    schema = predictor.schema
    if not form.header:
        names = [write.probability_columns(schema)[code] for code in form.classes] or [
            schema.target
        ]
        plain, kept = write.plain_format(schema, names), {"sep", "classes", "labels"}
        unnumbered = SubmissionFormat(columns=tuple(names), id_at=None)
        form = (unnumbered if form.id_at is None else plain).model_copy(
            update=form.model_dump(include=kept)
        )
    headings = [*(form.columns[at] for at in form.id_templates), *form.prediction_names]
    templates = tuple(form.id_templates.values()) if form.templates else ()
    columns = tuple(unique_names([*headings, *added]))
    id_at = None if form.id_at is None else 0
    changes = {"columns": columns, "id_at": id_at, "templates": templates, "whole": None}
    return form.model_copy(update=changes)
