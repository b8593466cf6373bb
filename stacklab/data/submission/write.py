"""Checking and formatting a submission."""

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.names import count_of, normalize_name, quote, quote_list
from stacklab.errors import RunError
from stacklab.metrics.builtin import Metric
from stacklab.metrics.objective import Objective
from stacklab.models.preprocess.target_scale import spread_of

_DIGITS = 10
_VARYING_DIGITS = 6


def id_column(schema: Schema) -> str:
    """The name over the ids, or over the row numbers of a table that has none."""
    return schema.id or ("row" if normalize_name(schema.target) == "id" else "id")


def default_submission_format(schema: Schema, metric: Metric) -> SubmissionFormat:
    """The id and the target, or a column for each class where there are many probabilities."""
    id_name = id_column(schema)
    if metric.needs == "probabilities" and schema.task == "multiclass":
        names = (f"{schema.target}_{label}" for label in schema.classes)
        return SubmissionFormat(
            columns=(id_name, *names), classes=tuple(range(len(schema.classes)))
        )
    return SubmissionFormat(columns=(id_name, schema.target))


def final_answers(
    objective: Objective, predicted: Array, decision: Array | None, target: Array
) -> Array:
    """Rounded, since the last bits of a product depend on how many rows were multiplied at once.

    The training rows' `target`, as models learn it, says how many digits matter.
    """
    answer = objective.answer(np.asarray(predicted, float), decision)
    if answer.dtype.kind != "f":
        return answer
    digits = _DIGITS
    if objective.task == "regression":
        digits = _digits(objective.truth(target))
    rounded = (float(f"{value:.{digits}g}") for value in answer.ravel().tolist())
    return np.fromiter(rounded, float, answer.size).reshape(answer.shape)


def _digits(values: Array) -> int:
    """More than usual where the first ones are the same in every value."""
    if not len(values) or not 0 < (spread := spread_of(values)) < np.inf:
        return _DIGITS
    shared = np.ceil(np.log10(max(abs(values.mean()) / spread, 1)))
    return max(_DIGITS, int(shared) + _VARYING_DIGITS)


def render_submission(
    schema: Schema, layout: SubmissionFormat, metric: Metric, ids: Array, answer: Array
) -> bytes:
    """The checked rows, in the order given. `answer` is what `metric.needs`."""
    check_submission(schema, layout, metric, ids, answer)
    columns = _answer_columns(schema, layout, metric, answer)
    if layout.id_at is not None:
        columns.insert(layout.id_at, ids.tolist())
    return as_csv(layout.columns if layout.header else None, columns, layout.sep)


def check_submission(
    schema: Schema, layout: SubmissionFormat, metric: Metric, ids: Array, answer: Array
) -> list[str]:
    """The checks that were passed, a sentence each. One that fails raises RunError."""

    def require(sound: Array, trouble: str) -> None:
        if not sound.all():
            row = int(sound.reshape(len(ids), -1).all(axis=1).argmin())
            raise RunError(f"No submission was written: the id {quote(ids[row])} {trouble}.")

    if answer.shape not in _shapes(schema, metric, len(ids)):
        raise RunError(
            f"No submission was written: {metric.name} on {count_of(len(ids), 'row')} "
            f"cannot have predictions of shape {answer.shape}."
        )
    require(~pd.Index(ids, dtype=object).duplicated(), "comes more than once")
    require(pd.notna(ids) & (ids.astype(object) != ""), "is blank")
    require(np.isfinite(answer), "has no finite prediction")
    passed = [f"{count_of(len(ids), 'row')}, and every id once.", "No gaps; every value is finite."]
    if metric.needs == "values":
        if metric.loss == "log":
            require(answer >= 0, f"has a negative prediction, which {metric.name} cannot score")
        span = f"from {answer.min():.6g} to {answer.max():.6g}" if len(ids) else "nowhere"
        return [*passed, f"Values run {span}."]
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


def shortest(values: Array) -> list[object]:
    """Floats that print with the fewest digits that give them back."""
    values = values + values.dtype.type(0)  # turns -0.0 into 0.0
    return list((values.astype(str) if values.dtype == np.float32 else values).tolist())


def _shapes(schema: Schema, metric: Metric, rows: int) -> list[tuple[int, ...]]:
    if metric.needs == "ranking":
        return [(rows, min(metric.top, len(schema.classes)))]
    if metric.needs == "probabilities" and schema.task == "multiclass":
        return [(rows, len(schema.classes))]
    return [(rows,)]


def _answer_columns(
    schema: Schema, layout: SubmissionFormat, metric: Metric, answer: Array
) -> list[list[object]]:
    if metric.needs in ("labels", "ranking"):
        if layout.classes:
            return [(answer == code).astype(int).tolist() for code in layout.classes]
        labels = np.array(schema.classes, object)[answer.astype(int)].tolist()
        return [labels if metric.needs == "labels" else [" ".join(row) for row in labels]]
    if not layout.classes:
        return [shortest(answer)]
    if answer.ndim == 1:
        answer = np.column_stack([(1 - answer).round(15), answer])
    return [
        shortest(answer[:, code]) if code >= 0 else [0.0] * len(answer) for code in layout.classes
    ]
