"""What a file of predictions holds where --answers, and not the metric, decides."""

from dataclasses import replace

from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.names import quote
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric
from stacklab.recipe import Answers


def answering(metric: Metric, answers: Answers | None, asked_by: str = "") -> Metric:
    """The metric, as if it needed these answers. `asked_by` is the flag or method that asks."""
    if answers is None or answers == metric.needs:
        return metric
    asked_by = asked_by or f"--answers {answers}"
    if metric.needs == "values":
        raise InputError(f"{asked_by} is for classification, and this task is regression.")
    if metric.fitted == "cuts":
        raise InputError(
            f"{asked_by} needs probabilities. Under {metric.name} there are none, since the "
            "models learn the classes as numbers. Train with a metric such as logloss."
        )
    return replace(metric, needs=answers)


def why_unfit(form: SubmissionFormat, schema: Schema, answers: Answers | None) -> str | None:
    """Why a format cannot hold these answers, if it cannot."""
    if answers != "probabilities" or form.classes:
        return None
    if schema.task == "multiclass":
        return f"it has one column for predictions, and there are {len(schema.classes)} classes"
    negative = schema.classes[0]
    if form.prediction_names == [negative] != [schema.target]:
        return f"it wants the probability of {quote(negative)}, which is not the positive class"
    return None


def check_fit(form: SubmissionFormat, schema: Schema, answers: Answers | None) -> None:
    if reason := why_unfit(form, schema, answers):
        raise InputError(f"The sample submission cannot hold --answers {answers}: {reason}.")
