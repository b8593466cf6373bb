"""Scoring a predictor on labelled rows, or two of them on the same rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.data.dataset import LabelledRows
from stacklab.data.frames import frame_table
from stacklab.data.labels import read_labels
from stacklab.data.names import normalize_name, quote, quote_list
from stacklab.data.parse.categories import match_labels
from stacklab.data.read.formats import open_table
from stacklab.data.read.table import TableFile
from stacklab.data.sources import source_at
from stacklab.data.submission.write import final_answers
from stacklab.engine.ensemble.scoring import score_with_interval
from stacklab.engine.ensemble.significance import paired_gain
from stacklab.engine.ensemble.verdict import verdict_of
from stacklab.errors import InputError
from stacklab.events import Score
from stacklab.metrics.objective import Objective
from stacklab.predictor.messages import without_training_flags
from stacklab.predictor.options import objective_for
from stacklab.predictor.predictions import notes_to_show, predict_rows
from stacklab.predictor.trained import TrainedStack
from stacklab.score_text import gain_sentence


class RunScore(Score):
    run: str
    cv_score: float | None
    cv_metric: str  # the run's own, whatever the rows were scored by
    cv_optimistic: bool


class Evaluation(RunScore):
    """What `evaluate --json` prints. A positive gain means that the other predictor is better."""

    metric: str
    other: RunScore | None = None
    gain: float | None = None
    gain_interval: tuple[float, float] | None = None
    verdict: str | None = None
    notes: list[str]
    targets: dict[str, "Evaluation"] = {}  # noqa: RUF012 (of several; the scores are then means)

    def describe_gain(self, first: str) -> str:
        """Of the other predictor over the one that is named `first`."""
        if self.gain is None or not (self.gain_interval and self.other):
            return self.verdict or ""
        rise = (self.other.score or 0) - (self.score or 0)
        gain = gain_sentence(self.metric, self.gain, self.gain_interval, first, rise)
        return f"{gain}: {self.verdict}."


def evaluate(first: TrainedStack, rows: Any, other: TrainedStack | None = None) -> Evaluation:
    """`rows` is a path or a frame.

    Both are scored by the first one's metric, with its weights, groups and positive class.
    """
    objective, notes = first.objective, list[str]()
    predictors = [first, other] if other else [first]
    codes = [_class_codes(first, predictor) for predictor in predictors]
    objectives = [_scored_as(objective, predictor) for predictor in predictors]
    labelled = _read_labels(first, rows, notes)
    truth = labelled.targets.target
    targets = replace(labelled.targets, target=objective.learned(truth))

    answers, scores = [], []
    for predictor, own_objective, own_codes in zip(predictors, objectives, codes, strict=True):
        predicted = predict_rows(predictor, rows, notes).values[labelled.rows]
        decision = predictor.pipeline.stack.final.decision
        own = final_answers(own_objective, predicted, decision, predictor.digits)
        answers.append(_in_first_order(own, own_codes, objective))
        scores.append(_score(predictor, objective, targets, answers[-1], notes))
        own_truth = np.argsort(own_codes)[truth] if len(own_codes) else truth
        learned = predictor.objective.learned(own_truth)
        for note in predictor.training.overlap_notes(labelled, learned):
            notes.append(f"The run {predictor.result.run}: {note}" if other else note)

    evaluation = Evaluation(
        **dict(scores[0]),
        metric=objective.metric.name,
        notes=notes_to_show(notes),
    )
    if other is None:
        return evaluation
    gain = paired_gain(objective, targets, new=answers[1], old=answers[0])
    interval = gain.interval() if gain else None
    before, after = (score.score for score in scores)
    if before is None or after is None:
        value, verdict = None, f"no verdict: {objective.metric.name} cannot score both"
    else:
        value = gain.value if gain else objective.metric.sign * (after - before)
        verdict = verdict_of(interval)
    comparison = {"other": scores[1], "gain": value, "gain_interval": interval, "verdict": verdict}
    return evaluation.model_copy(update=comparison)


@without_training_flags()
def _read_labels(predictor: TrainedStack, rows: Any, notes: list[str]) -> LabelledRows:
    schema, metric = predictor.schema, predictor.objective.metric
    columns, pipeline = predictor.training.scoring_columns, predictor.pipeline
    options = pipeline.read_options

    def labels_of(table: TableFile) -> LabelledRows:
        if any(dict(columns).values()):  # the weights, groups or times may be derived
            table = pipeline.derived.add_to_table(table, schema, options, [])
        return read_labels(table, schema, metric, columns, notes)

    if not isinstance(rows, Path):
        return labels_of(frame_table(rows, "rows"))
    with open_table(source_at(rows), options, pipeline.columns) as table:
        return labels_of(table)


def _class_codes(first: TrainedStack, predictor: TrainedStack) -> Array:
    """For each of a predictor's classes, the first one's code."""
    ours, theirs = first.schema, predictor.schema
    if normalize_name(ours.target) != normalize_name(theirs.target):
        raise InputError(
            f"One predicts {quote(ours.target)} and the other {quote(theirs.target)}, "
            "so they cannot be compared."
        )
    codes = match_labels(theirs.classes, ours.classes)
    if sorted(codes) != list(range(len(ours.classes))):
        one, another = (quote_list(schema.classes, 12) or "numbers" for schema in (ours, theirs))
        raise InputError(f"One predicts {one} and the other {another}, so they cannot be compared.")
    return codes


def _scored_as(objective: Objective, predictor: TrainedStack) -> Objective:
    """The predictor's own objective, made to give the answers that another's metric needs."""
    wanted, own = objective.metric, predictor.objective.metric
    if wanted.needs in ("probabilities", "ranking"):
        objective_for(predictor, "probabilities", f"Scoring the run {predictor.result.run}")
    return replace(predictor.objective, metric=replace(own, needs=wanted.needs, top=wanted.top))


def _in_first_order(answers: Array, codes: Array, objective: Objective) -> Array:
    needs = objective.metric.needs
    if needs == "values":
        return answers
    if needs != "probabilities":
        return np.asarray(codes[answers])
    if answers.ndim == 2:
        return answers[:, np.argsort(codes)]
    return answers if codes[1] == 1 else 1 - answers


def _score(
    predictor: TrainedStack,
    objective: Objective,
    targets: Targets,
    answers: Array,
    notes: list[str],
) -> RunScore:
    score, result = score_with_interval(objective, targets, answers), predictor.result
    if score.score is None:
        cause = objective.why_unscored(targets, answers).rstrip(".")
        notes.append(f"{objective.metric.name} cannot score these rows: {cause}.")
    return RunScore(
        **dict(score),
        run=result.run,
        cv_score=result.stack.score,
        cv_metric=result.metric,
        cv_optimistic=result.stack.optimistic,
    )
