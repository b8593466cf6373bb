"""From a run's predictions to a submission. A run, `export` and `predict` all come here."""

from dataclasses import dataclass

from stacklab.core import Array
from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.submission import write
from stacklab.data.submission.answers import answering, check_fit
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.training_profile import load_profile
from stacklab.metrics.builtin import Metric
from stacklab.metrics.objective import Objective
from stacklab.recipe import Answers


@dataclass(frozen=True)
class Submission:
    schema: Schema
    format: SubmissionFormat
    metric: Metric  # what it needs is what the file holds
    ids: Array
    answers: Array

    def to_csv(self) -> bytes:
        """Raises RunError if a check fails."""
        return write.render_submission(*vars(self).values())

    def passed_checks(self) -> list[str]:
        return write.check_submission(*vars(self).values())


def assemble_submission(
    artifacts: RunArtifacts,
    predicted: Array,
    decision: Array | None,
    answers: Answers | None = None,
) -> Submission:
    """From predictions of the run's test rows. `answers` overrides the run's own."""
    schema, order = artifacts.schema, artifacts.arrays["order"]
    metric = answering(artifacts.objective.metric, answers or artifacts.recipe.answers)
    layout = submission_format(artifacts)
    if answers and not _had_sample(artifacts):
        layout = write.default_submission_format(schema, metric)
    check_fit(layout, schema, answers)
    objective = Objective(schema.task, len(schema.classes), metric)
    values = write.final_answers(objective, predicted[order], decision, digits_of(artifacts))
    values = write.as_submitted(layout, values)
    return Submission(schema, layout, metric, artifacts.ids("test_ids")[order], values)


def submission_format(artifacts: RunArtifacts) -> SubmissionFormat:
    return artifacts.manifest.layout or _default_format(artifacts)


def digits_of(artifacts: RunArtifacts) -> int:
    return write.significant_digits(artifacts.objective, artifacts.targets.target)


def _default_format(artifacts: RunArtifacts) -> SubmissionFormat:
    metric = answering(artifacts.objective.metric, artifacts.recipe.answers)
    return write.default_submission_format(artifacts.schema, metric)


def _had_sample(artifacts: RunArtifacts) -> bool:
    known = load_profile(artifacts).profile.has_sample
    return submission_format(artifacts) != _default_format(artifacts) if known is None else known
