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
from stacklab.data.submission.class_columns import class_columns, sorted_codes
from stacklab.data.submission.ids import rows_by_id
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric


@dataclass(frozen=True)
class SampleFile:
    name: str
    sep: str
    header: list[str] | None
    columns: list[RawColumn]
    id_at: int | None
    id: str | None  # the test file's column that holds the same ids, if one does

    @property
    def answers(self) -> list[RawColumn]:
        return [cells for at, cells in enumerate(self.columns) if at != self.id_at]

    @property
    def answer_names(self) -> list[str]:
        return [name for at, name in enumerate(self.header or []) if at != self.id_at]


def read_sample(
    table: TableFile, train: TableFile, test: TableFile, id_name: str | None
) -> SampleFile:
    """`id_name` is the test file's column that --id names."""
    header = [table.header[position] for position in table.positions.values()]
    named = match_names(header, [*train.names, *test.names])
    is_data = table.rows + 1 == test.rows and all(name.isdigit() for name in named)
    is_data = is_data or (not named and _is_number(header[0]))
    columns = table.read_headless() if is_data else list(table.read(table.names).values())
    sample = SampleFile(str(table), table.sep, None if is_data else header, columns, None, id_name)
    if len(columns) == 1:
        if _tells_rows_apart(columns[0]) and _holder(columns[0], test, None) in named.values():
            raise InputError(
                f"{table} lists ids and has no column for the answers. Check --sample and --sep."
            )
        return sample
    in_test = {} if is_data else match_names(table.names, [id_name] if id_name else test.names)
    for at, cells in enumerate(columns):
        if cells.name in in_test and (id_name or _tells_rows_apart(cells)):
            return replace(sample, id_at=at, id=in_test[cells.name])
    if not is_data and (name := in_test.get(columns[0].name)):
        return replace(sample, id_at=0, id=name)
    for at, cells in enumerate(columns[:2]):
        if _tells_rows_apart(cells) and (name := _holder(cells, test, id_name)):
            return replace(sample, id_at=at, id=name)
    return replace(sample, id_at=0)


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdigit()


def _tells_rows_apart(column: RawColumn) -> bool:
    first = column.values[:1000]
    return len(pc.unique(first)) == len(first)


def _holder(ids: RawColumn, test: TableFile, only: str | None) -> str | None:
    """The test column whose first values are all different, and all among these ids."""
    known = ids.texts()
    for name, head in test.head.items():
        distinct = only in (None, name) and len(set(head)) == len(head)
        if distinct and (match_categories(pa.array(head, known.type), known) >= 0).all():
            return name
    return None


def first_row(sample: SampleFile, rows: int) -> int:
    """Where the sample starts to count, when the test file has no ids and it numbers the rows."""
    if sample.id_at is None:
        return 0
    ids = sample.columns[sample.id_at]
    for first in (0, 1):
        numbers = pa.array(np.arange(first, first + rows)).cast(ids.values.type)
        if pc.all(pc.is_in(ids.values, numbers)).as_py() and str(first) in ids.spelled():
            return first
    raise InputError(
        f"No column of the test file holds the ids of {sample.name}, such as {ids.quoted(0)}. "
        "Name the id column with --id, or the right sample with --sample."
    )


def row_order(sample: SampleFile, ids: RawColumn) -> tuple[Array, Array]:
    """The test row for each of the sample's rows, and the test ids as the sample spells them."""
    count, test = len(sample.columns[0].rows), ids.origin.name
    if sample.id_at is None:
        if count != len(ids.rows):
            raise InputError(
                f"{sample.name} has {count_of(count, 'row')} and {test} has {len(ids.rows):,}. "
                "Name the right files with --sample and --test."
            )
        return np.arange(count), ids.spelled()
    wanted = sample.columns[sample.id_at]
    if wanted.values.equals(ids.values):
        return np.arange(count), ids.spelled()
    order = rows_by_id(wanted, ids)
    advice = "Check --sample, --test and --id."
    if (lost := order < 0).any():
        row = int(lost.argmax())
        raise InputError(
            f"{wanted.origin.where(row)}: the id {wanted.quoted(row)} is not in {test} "
            f"({count_of(int(lost.sum()), 'such id')}). {advice}"
        )
    uses = np.bincount(order, minlength=len(ids.rows))
    if (uses != 1).any():
        row = int(uses.argmax() if uses.max() > 1 else uses.argmin())
        trouble = "repeats" if uses[row] else "lacks"
        raise InputError(f"{sample.name} {trouble} the id {ids.quoted(row)} of {test}. {advice}")
    spelled = np.empty(count, object)
    spelled[order] = wanted.spelled()
    return order, spelled


def infer_submission_format(
    sample: SampleFile, schema: Schema, metric: Metric, notes: list[str]
) -> SubmissionFormat:
    """Refuses a sample that has no room for what the metric asks for."""
    names, width = sample.answer_names, len(sample.answers)
    codes: tuple[int, ...] = ()
    if width > 1:
        codes = _class_codes(sample, schema, metric, notes)
    elif metric.needs == "probabilities" and schema.task == "multiclass":
        raise InputError(
            f"{metric.name} needs a column for each of the {len(schema.classes)} classes, and "
            f"{sample.name} has one. Pass another --metric, such as accuracy, or another --sample."
        )
    elif metric.needs == "labels":
        texts, _ = sample.answers[0].distinct()
        if (match_categories(texts, pa.array(schema.classes, texts.type)) < 0).all() and texts[
            0
        ].as_py():
            notes.append(
                f"{sample.name} holds {quote(texts[0].as_py())}, which is not a label. With "
                f"{metric.name} the submission holds labels: {quote_list(schema.classes)} "
                "(--metric)."
            )
    elif metric.needs == "probabilities" and names[:1] == [schema.classes[0]] != [schema.target]:
        raise InputError(
            f"{sample.name} asks for the probability of {quote(names[0])}. "
            f"Pass --positive {quote(names[0])}."
        )
    return SubmissionFormat(
        columns=tuple(sample.header or [""] * len(sample.columns)),
        id_at=sample.id_at,
        classes=codes,
        header=sample.header is not None,
        sep=sample.sep,
    )


def _class_codes(
    sample: SampleFile, schema: Schema, metric: Metric, notes: list[str]
) -> tuple[int, ...]:
    names, width = sample.answer_names, len(sample.answers)
    if schema.task == "regression" or metric.needs == "ranking":
        raise InputError(
            f"{sample.name} has {width} columns to fill, and {metric.name} fills one. Several "
            "targets are not supported; if the columns are classes, pass --metric logloss."
        )
    if sample.header is None and width == len(schema.classes):
        order = sorted_codes(schema)
        labels = quote_list(schema.classes[code] for code in order)
        notes.append(f"{sample.name} has no header, so its columns are taken to be {labels}.")
        return order
    codes = class_columns(names, schema.classes)
    if codes is None:
        raise InputError(
            f"The {width} columns of {sample.name}{f' ({quote_list(names)})' if names else ''} "
            f"do not name the classes of {quote(schema.target)} ({quote_list(schema.classes)}). "
            "Several targets are not supported; check --target and --sample."
        )
    if unseen := [name for name, code in zip(names, codes, strict=True) if code < 0]:
        notes.append(
            f"No training row is of the class {quote_list(unseen)}, so it gets probability 0."
        )
    return codes
