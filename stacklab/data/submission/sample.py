"""The sample submission: which of its columns is what, and which test row each of its rows is."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.dataset import Schema, SubmissionFormat
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.parse.categories import match_categories
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.answers import answering, check_fit
from stacklab.data.submission.class_columns import class_columns, sorted_codes
from stacklab.data.submission.ids import rows_by_id
from stacklab.data.submission.write import default_submission_format
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric
from stacklab.recipe import Answers


@dataclass(frozen=True)
class SampleFile:
    name: str
    sep: str
    header: list[str] | None
    columns: list[RawColumn]
    id_index: int | None
    id: str | None  # the test file's column that holds the same ids, if one does

    @property
    def predictions(self) -> list[RawColumn]:
        return [column for index, column in enumerate(self.columns) if index != self.id_index]

    @property
    def prediction_names(self) -> list[str]:
        return [name for index, name in enumerate(self.header or []) if index != self.id_index]

    def with_predictions(self, indexes: list[int]) -> "SampleFile":
        own = [i for i in range(len(self.columns)) if i != self.id_index]
        kept = [i for i in range(len(self.columns)) if i not in own or own.index(i) in indexes]
        return replace(
            self,
            header=self.header and [self.header[i] for i in kept],
            columns=[self.columns[i] for i in kept],
            id_index=None if self.id_index is None else kept.index(self.id_index),
        )


def read_sample(
    table: TableFile, train: TableFile, test: TableFile, id_name: str | None
) -> SampleFile:
    """`id_name` is the test file's column that --id names."""
    header = [table.header[position] for position in table.positions.values()]
    named = match_names(header, [*train.names, *test.names])
    is_headerless = table.n_rows + 1 == test.n_rows and all(name.isdigit() for name in named)
    is_headerless = is_headerless or (not named and header[0].replace(".", "", 1).isdigit())
    if is_headerless:
        sample = SampleFile(str(table), table.sep, None, table.read_headerless(), None, id_name)
    else:
        columns = list(table.read(table.names).values())
        sample = SampleFile(str(table), table.sep, header, columns, None, id_name)
    columns = sample.columns
    if len(columns) == 1:
        if _matching_test_column(columns[0], test, None) in named.values():
            raise InputError(f"{table} has ids but no prediction column. Check --sample and --sep.")
        return sample
    candidates = [id_name] if id_name else test.names
    in_test = {} if is_headerless else match_names(table.names, candidates)
    for index, column in enumerate(columns):
        if column.name in in_test and (id_name or _looks_unique(column)):
            return replace(sample, id_index=index, id=in_test[column.name])
    if name := in_test.get(columns[0].name):
        return replace(sample, id_index=0, id=name)
    for index, column in enumerate(columns[:2]):
        if name := _matching_test_column(column, test, id_name):
            return replace(sample, id_index=index, id=name)
    return replace(sample, id_index=0)


def _looks_unique(column: RawColumn) -> bool:
    first = column.values[:1000]
    return len(pc.unique(first)) == len(first)


def _matching_test_column(ids: RawColumn, test: TableFile, only: str | None) -> str | None:
    """The test column whose first values are all different, and all among these ids."""
    if not _looks_unique(ids):
        return None
    known = ids.strings()
    for name, head in test.head.items():
        distinct = only in (None, name) and len(set(head)) == len(head)
        if distinct and (match_categories(head, known) >= 0).all():
            return name
    return None


def first_row_number(sample: SampleFile, rows: int) -> int:
    """0 or 1: where the sample's row numbers start, when the test file has no id column."""
    if sample.id_index is None:
        return 0
    ids = sample.columns[sample.id_index]
    for first in (0, 1):
        numbers = pa.array(np.arange(first, first + rows)).cast(ids.values.type)
        if pc.all(pc.is_in(ids.values, numbers)).as_py() and str(first) in ids.to_numpy():
            return first
    raise InputError(
        f"No column of the test file holds the ids of {sample.name}, such as {ids.quoted(0)}. "
        "Pass the id column with --id, or the right sample with --sample."
    )


def row_order(sample: SampleFile | None, ids: RawColumn) -> tuple[Array, Array]:
    """The test row for each row of the submission, and the test ids as the sample writes them."""
    n_test, test = len(ids.rows), ids.file.name
    advice = "Check --sample, --test and --id."
    if sample and sample.id_index is None and (count := len(sample.columns[0].rows)) != n_test:
        rows = count_of(count, "row")
        raise InputError(f"{sample.name} has {rows} and {test} has {n_test:,}. {advice}")
    if not sample or sample.id_index is None:
        return np.arange(n_test), ids.to_numpy()
    wanted = sample.columns[sample.id_index]
    if wanted.values.equals(ids.values):
        return np.arange(n_test), ids.to_numpy()
    order = rows_by_id(wanted, ids)
    absent = order < 0
    wanted.reject(absent, f"is not in {test} ({count_of(int(absent.sum()), 'such id')}). {advice}")
    uses = np.bincount(order, minlength=n_test)
    if (uses != 1).any():
        row = int(uses.argmax() if uses.max() > 1 else uses.argmin())
        problem = "repeats" if uses[row] else "lacks"
        raise InputError(f"{sample.name} {problem} the id {ids.quoted(row)} of {test}. {advice}")
    test_ids = np.empty(n_test, object)
    test_ids[order] = wanted.to_numpy()
    return order, test_ids


def infer_submission_format(
    sample: SampleFile | None,
    train: TableFile,
    schema: Schema,
    metric: Metric,
    notes: list[str],
    answers: Answers | None = None,
) -> SubmissionFormat:
    """Refuses a sample whose columns do not fit the `answers`, or those that the metric needs."""
    metric = answering(metric, answers)
    if sample is None:
        return default_submission_format(schema, metric)
    names, width = sample.prediction_names, len(sample.predictions)
    codes: tuple[int, ...] = ()
    if width > 1:
        codes = _class_codes(sample, schema, metric, notes)
    elif not answers:
        _check_single_column(sample, schema, metric, notes)
    in_train = match_names(names, train.names)
    if width == 1 and in_train and schema.target not in in_train.values():
        notes.append(
            f"{sample.name} asks for {quote_list(in_train)}, but that column of the submission "
            f"will have predictions of {quote(schema.target)}. Check --target."
        )
    form = SubmissionFormat(
        columns=tuple(sample.header or [""] * len(sample.columns)),
        id_at=sample.id_index,
        classes=codes,
        header=sample.header is not None,
        sep=sample.sep,
    )
    check_fit(form, schema, answers)
    return form


def _check_single_column(
    sample: SampleFile, schema: Schema, metric: Metric, notes: list[str]
) -> None:
    names = sample.prediction_names
    if metric.needs == "probabilities" and schema.task == "multiclass":
        raise InputError(
            f"{metric.name} needs a column for each of the {len(schema.classes)} classes, and "
            f"{sample.name} has one. Pass another --metric, such as accuracy, or another --sample."
        )
    if metric.needs == "labels":
        texts, _ = sample.predictions[0].distinct()
        example = texts[0].as_py()
        if example and (match_categories(texts, schema.classes) < 0).all():
            notes.append(
                f"{sample.name} has {quote(example)}, which is not a label. With {metric.name}, "
                f"the submission will have labels: {quote_list(schema.classes)} (--metric)."
            )
    elif metric.needs == "probabilities" and names[:1] == [schema.classes[0]] != [schema.target]:
        label = quote(names[0])
        raise InputError(
            f"{sample.name} wants the probability of {label}. Pass --positive {label}."
        )


def _class_codes(
    sample: SampleFile, schema: Schema, metric: Metric, notes: list[str]
) -> tuple[int, ...]:
    names, width = sample.prediction_names, len(sample.predictions)
    if schema.task == "regression" or metric.needs == "ranking":
        raise InputError(
            f"{sample.name} has {width} prediction columns, and {metric.name} needs one. Several "
            "targets are not supported; if the columns are classes, pass --metric logloss."
        )
    if sample.header is None and width == len(schema.classes):
        order = sorted_codes(schema)
        labels = quote_list(schema.classes[code] for code in order)
        notes.append(f"{sample.name} has no header, so its columns are taken to be {labels}.")
        return order
    codes = class_columns(names, schema.classes)
    if codes is None:
        listed = f" ({quote_list(names)})" if names else ""
        raise InputError(
            f"The {width} columns of {sample.name}{listed} "
            f"do not name the classes of {quote(schema.target)} ({quote_list(schema.classes)}). "
            "Several targets are not supported; check --target and --sample."
        )
    if unseen := quote_list(name for name, code in zip(names, codes, strict=True) if code < 0):
        notes.append(f"No training row has the class {unseen}, so it gets probability 0.")
    return codes
