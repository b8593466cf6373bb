"""Checking and formatting a submission."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.names import count_of, normalize_name, quote, quote_list
from stacklab.data.submission.ids import fill_template
from stacklab.errors import RunError
from stacklab.metrics.builtin import Metric
from stacklab.metrics.objective import Objective
from stacklab.models.preprocess.target_scale import spread_of

_DIGITS = 10
_VARYING_DIGITS = 6


def id_columns(schema: Schema) -> tuple[str, ...]:
    """The headings of the ids, or of the row numbers of a table that has none."""
    return schema.id_names or ("row" if normalize_name(schema.target) == "id" else "id",)


def plain_format(schema: Schema, headings: Sequence[str]) -> SubmissionFormat:
    """The id's columns, and then these."""
    templates = tuple(f"{{{index}}}" for index in range(len(schema.joint_id)))
    return SubmissionFormat(columns=(*id_columns(schema), *headings), templates=templates)


def probability_columns(schema: Schema) -> list[str]:
    """The headings that stacklab writes over the probabilities, by class code."""
    return [f"{schema.target}_{label}" for label in schema.classes]


def default_submission_format(schema: Schema, metric: Metric) -> SubmissionFormat:
    """The id and the target, or a column for each class where there are many probabilities."""
    if metric.needs == "probabilities" and schema.task == "multiclass":
        codes = tuple(range(len(schema.classes)))
        return plain_format(schema, probability_columns(schema)).model_copy(
            update={"classes": codes}
        )
    return plain_format(schema, [schema.target])


def final_answers(
    objective: Objective, predicted: Array, decision: Array | None, digits: int
) -> Array:
    """Rounded, since the last bits of a product depend on how many rows were multiplied at once."""
    answer = objective.answer(np.asarray(predicted, float), decision)
    return rounded(answer, digits) if answer.dtype.kind == "f" else answer


def rounded(values: Array, digits: int) -> Array:
    each = (float(f"{value:.{digits}g}") for value in values.ravel().tolist())
    return np.fromiter(each, float, values.size).reshape(values.shape)


def as_submitted(form: SubmissionFormat, answer: Array) -> Array:
    """Whole numbers, if the sample asks for them."""
    if not form.whole:
        return answer
    return np.asarray(np.rint(answer.clip(0) if form.whole == "counts" else answer))


def significant_digits(objective: Objective, target: Array) -> int:
    """More where all the training rows' values, given as models learn them, start alike."""
    if objective.task != "regression":
        return _DIGITS
    values = objective.truth(target)
    if not len(values) or not 0 < (spread := spread_of(values)) < np.inf:
        return _DIGITS
    shared = np.ceil(np.log10(max(abs(values.mean()) / spread, 1)))
    return max(_DIGITS, int(shared) + _VARYING_DIGITS)


def render_submission(
    schema: Schema, form: SubmissionFormat, metric: Metric, ids: Array, answer: Array
) -> bytes:
    """The checked rows, in the order given. `answer` is what `metric.needs`."""
    check_submission(schema, form, metric, ids, answer)
    return render_columns(form, ids, answer_columns(schema, form, metric, answer))


def render_columns(form: SubmissionFormat, ids: Array, columns: list[list[object]]) -> bytes:
    columns = list(columns)
    for at, template in form.id_templates.items():
        cells = fill_template(template, ids, form.first_row) if form.templates else ids.tolist()
        columns.insert(at, cells)
    return as_csv(form.columns if form.header else None, columns, form.sep)


def check_submission(
    schema: Schema, form: SubmissionFormat, metric: Metric, ids: Array, answer: Array
) -> list[str]:
    """The checks that were passed, a sentence each. One that fails raises RunError."""
    passed = check_answers(schema, metric, ids, answer)
    if form.labels and metric.needs == "labels":
        passed[-1] = f"Labels are spelled as in the sample: {quote_list(form.labels)}."
    _require(ids, pd.notna(ids) & (ids.astype(object) != ""), "is blank")
    if form.ids_repeat:
        return [f"{count_of(len(ids), 'row')}, one for each test row.", *passed]
    _require(ids, ~pd.Index(ids, dtype=object).duplicated(), "comes more than once")
    return [f"{count_of(len(ids), 'row')}, and every id once.", *passed]


def check_answers(schema: Schema, metric: Metric, ids: Array, answer: Array) -> list[str]:
    """As `check_submission`, for rows whose ids may repeat."""
    require = partial(_require, ids)
    if answer.shape != _expected_shape(schema, metric, len(ids)):
        raise RunError(
            f"No submission was written: {metric.name} on {count_of(len(ids), 'row')} "
            f"cannot have predictions of shape {answer.shape}."
        )
    require(np.isfinite(answer), "has no finite prediction")
    passed = ["No missing or infinite values."]
    if metric.needs == "values":
        if metric.loss == "log":
            require(answer >= 0, f"has a negative prediction, which {metric.name} cannot score")
        span = f"Values run from {answer.min():.6g} to {answer.max():.6g}." if len(ids) else None
        return [*passed, span] if span else passed
    if metric.needs == "probabilities":
        require((answer >= 0) & (answer <= 1), "has a probability outside 0 to 1")
        if answer.ndim == 1:
            return [*passed, f"Probabilities of {quote(schema.classes[1])} lie between 0 and 1."]
        require(np.abs(answer.sum(axis=1) - 1) < 1e-3, "has probabilities that do not sum to 1")
        return [*passed, "Probabilities lie between 0 and 1, and each row sums to 1."]
    require(np.isin(answer, np.arange(len(schema.classes))), "has a class that training lacks")
    if metric.needs == "ranking":
        require(np.diff(np.sort(answer), axis=1) > 0, "has one label twice")
        return [*passed, f"Each row ranks {count_of(answer.shape[1], 'different label')}."]
    return [*passed, f"Labels are spelled as in training: {quote_list(schema.classes)}."]


def as_csv(header: Sequence[str] | None, columns: Iterable[Sequence[object]], sep: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sep, lineterminator="\n")
    if header:
        writer.writerow(header)
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def printable_floats(values: Array) -> list[object]:
    """Floats that print with the fewest digits that give them back."""
    values = values + values.dtype.type(0)  # turns -0.0 into 0.0
    return list((values.astype(str) if values.dtype == np.float32 else values).tolist())


def _require(ids: Array, valid: Array, problem: str) -> None:
    if not valid.all():
        row = int(valid.reshape(len(ids), -1).all(axis=1).argmin())
        raise RunError(f"No submission was written: the id {quote(ids[row])} {problem}.")


def _expected_shape(schema: Schema, metric: Metric, rows: int) -> tuple[int, ...]:
    if metric.needs == "ranking":
        return rows, min(metric.top, len(schema.classes))
    if metric.needs == "probabilities" and schema.task == "multiclass":
        return rows, len(schema.classes)
    return (rows,)


def answer_columns(
    schema: Schema, form: SubmissionFormat, metric: Metric, answer: Array
) -> list[list[object]]:
    if metric.needs in ("labels", "ranking"):
        if form.classes:
            return [(answer == code).astype(int).tolist() for code in form.classes]
        labels = np.array(form.labels or schema.classes, object)[answer.astype(int)].tolist()
        return [labels if metric.needs == "labels" else [" ".join(row) for row in labels]]
    if form.whole:
        return [list(map(int, as_submitted(form, answer).tolist()))]
    if not form.classes:
        return [printable_floats(answer)]
    if answer.ndim == 1:
        answer = np.column_stack([(1 - answer).round(15), answer])
    zeros = np.zeros(len(answer))  # for a class that no training row has
    return [printable_floats(answer[:, code] if code >= 0 else zeros) for code in form.classes]
