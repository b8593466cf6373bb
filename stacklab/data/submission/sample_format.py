"""The format of a submission, from the sample's columns, the target and the metric."""

from typing import Literal

from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.infer.compare_tables import among
from stacklab.data.infer.target import TargetSpec, encode_target
from stacklab.data.inputs import InputFiles
from stacklab.data.names import quote, quote_list
from stacklab.data.parse.categories import match_categories
from stacklab.data.parse.numbers import matches
from stacklab.data.read.table import RawColumn
from stacklab.data.submission.answers import answering, check_fit
from stacklab.data.submission.class_columns import class_columns, numbered_columns, sorted_codes
from stacklab.data.submission.sample import SampleFile
from stacklab.data.submission.spelling import sample_spelling
from stacklab.data.submission.write import default_submission_format
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric

PASS_LABELS = " If the host wants labels, pass --answers labels."
_WITHOUT = "To write a submission in another shape, pass --sample none."


def infer_submission_format(
    files: InputFiles, schema: Schema, metric: Metric, target: RawColumn
) -> SubmissionFormat:
    """Refuses a sample whose columns do not fit --answers, or what the metric needs."""
    sample, answers = files.sample, files.recipe.answers
    metric = answering(metric, answers)
    if sample is None:
        return default_submission_format(schema, metric)
    codes: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    if len(sample.predictions) > 1:
        codes = _class_codes(sample, schema, metric, files)
    else:
        _check_single_column(sample, schema, metric, files)
        if metric.needs == "labels" and not answers:
            labels = _labels(sample, schema, metric, files)
    is_plain = len(schema.id_names) <= 1 and [*filter(None, sample.templates)] in ([], ["{0}"])
    form = SubmissionFormat(
        columns=tuple(sample.header or [""] * len(sample.columns)),
        id_at=sample.id_index,
        classes=codes,
        header=sample.header is not None,
        sep=sample.sep,
        templates=() if is_plain else tuple(sample.templates),
        first_row=0 if is_plain else sample.rows.first,
        ids_repeat=sample.rows.repeat,
        labels=labels,
        whole=_whole(sample, metric, target, files) if schema.task == "regression" else None,
    )
    check_fit(form, schema, answers)
    return form


def _check_single_column(
    sample: SampleFile, schema: Schema, metric: Metric, files: InputFiles
) -> None:
    names = sample.prediction_names
    if (asked := among(names, files.train.names)) and schema.target not in asked:
        files.notes.append(
            f"{sample.name} asks for {quote_list(names)}, but that column of the submission "
            f"will have predictions of {quote(schema.target)}. Check --target."
        )
    if metric.needs != "probabilities" or files.recipe.answers:
        return
    if schema.task == "multiclass":
        raise InputError(
            f"{metric.name} needs a column for each of the {len(schema.classes)} classes, and "
            f"{sample.name} has one. Pass --answers labels or another --metric, such as accuracy. "
            f"{_WITHOUT}"
        )
    is_unnamed = sample.header == ["0"]  # as pandas heads a lone column, whatever it holds
    if names[:1] == [schema.classes[0]] != [schema.target] and not is_unnamed:
        label = quote(names[0])
        raise InputError(
            f"{sample.name} wants the probability of {label}. Pass --positive {label}."
        )
    cells = sample.predictions[0].distinct()[0]
    is_word = ~matches(cells, r"^[-+.\d]*$") & (
        match_categories(cells.to_pylist(), schema.classes) >= 0
    )
    if is_word.all():
        files.notes.append(
            f"{sample.name} has the label {quote(cells[0].as_py())}, but with {metric.name} the "
            f"submission has probabilities.{PASS_LABELS}"
        )


def _labels(
    sample: SampleFile, schema: Schema, metric: Metric, files: InputFiles
) -> tuple[str, ...]:
    cells, classes = sample.predictions[0].distinct()[0].to_pylist(), schema.classes
    has_positive = files.recipe.positive is not None
    if labels := sample_spelling(cells, classes, sample.name, has_positive=has_positive):
        pairs = (f"{quote(new)} for {quote(old)}" for new, old in zip(labels, classes, strict=True))
        files.notes.append(
            f"Labels are spelled as in {sample.name}: {quote_list(pairs, show=str)}. "
            "To keep training's spelling, pass --answers labels."
        )
    elif cells[0] and (match_categories(cells, classes) < 0).all():
        files.notes.append(
            f"{sample.name} has {quote(cells[0])}, which is not a label. With {metric.name}, "
            f"the submission will have labels: {quote_list(classes)} (--metric)."
        )
    return labels


def _whole(
    sample: SampleFile, metric: Metric, target: RawColumn, files: InputFiles
) -> Literal["integers", "counts"] | None:
    """A 0 in a sample is no demand for integers, and rounding costs under most metrics.

    It is done for a sample that calls itself the format, since such a host checks the types. It is
    also done for counts under the absolute error, where the best answer is a whole one anyway.
    """
    if not matches(sample.predictions[0].distinct()[0], r"^-?\d+$").all():
        return None
    values = encode_target(target, TargetSpec("regression", (), metric))
    is_free = metric.loss == "absolute" and values.min() in (0, 1)
    if (values % 1 != 0).any() or not (is_free or "format" in sample.name.lower()):
        return None
    files.inferred.append(
        f"The submission is rounded: {sample.name} and {quote(target.name)} hold whole numbers. "
        "Scores are of the unrounded predictions."
    )
    return "counts" if values.min() >= 0 else "integers"


def _class_codes(
    sample: SampleFile, schema: Schema, metric: Metric, files: InputFiles
) -> tuple[int, ...]:
    names, width, classes = sample.prediction_names, len(sample.predictions), schema.classes
    listed = f" ({quote_list(names)})" if names else ""
    codes = class_columns(names, classes) if classes else None
    if codes is None and len(targets := among(names, files.train.names)) > 1:
        raise InputError(
            f"{sample.name} asks for several targets{listed}, and --target names one. Name them "
            f"all, as in --target {quote(','.join(targets))}. {_WITHOUT}"
        )
    if schema.task == "regression" or metric.needs == "ranking":
        may_be_classes = len(files.train.column(schema.target).distinct()[0]) <= width + 1
        advice = "If they are classes, pass --metric logloss. " * may_be_classes
        raise InputError(
            f"{sample.name} has {width} columns that the test file does not fill{listed}, and "
            f"{metric.name} needs one. {advice}{_WITHOUT}"
        )
    numbers = numbered_columns(names) if names else tuple(range(width))
    if codes is None and numbers and width == len(classes):
        codes = tuple(sorted_codes(schema)[number] for number in numbers)
        has = "only numbers its columns" if names else "has no header"
        labels = quote_list((classes[code] for code in codes), 20)
        files.notes.append(f"{sample.name} {has}, so its columns are taken to be {labels}.")
        return codes
    if codes is None:
        raise InputError(
            f"The {width} columns of {sample.name}{listed} do not name the classes of "
            f"{quote(schema.target)} ({quote_list(classes)}). Check --target. {_WITHOUT}"
        )
    if unseen := quote_list(name for name, code in zip(names, codes, strict=True) if code < 0):
        files.notes.append(f"No training row has the class {unseen}, so it gets probability 0.")
    return codes
