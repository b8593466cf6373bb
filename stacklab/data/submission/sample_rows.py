"""Which test row each row of a sample is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.names import count_of, match_names, quote_list
from stacklab.data.read.table import RawColumn, RawColumns, TableFile
from stacklab.data.submission.ids import check_ids, ids_of, is_unique, paste, rows_by_id
from stacklab.data.submission.sample_columns import IdColumn, first_row_number, is_example
from stacklab.errors import InputError

_ADVICE = "Check --sample, --test and --id."


@dataclass(frozen=True)
class SampleRows:
    order: Array  # the test row of each row of the submission
    ids: Array | None = None  # in the test file's order, as the sample writes them
    first: int = 0  # where the sample numbers the rows, it starts here
    repeat: bool = False  # whether any of the ids does
    is_example: bool = False  # the sample only shows the columns
    notes: tuple[str, ...] = ()


def match_rows(
    columns: list[RawColumn],
    sources: dict[int, IdColumn],
    id_names: Sequence[str],
    train: TableFile,
    test: TableFile,
) -> SampleRows:
    name, n_rows = columns[0].file.name, len(columns[0].rows)
    keys = {index: source for index, source in sources.items() if source.names or not id_names}
    shows_training = not sources and n_rows == train.n_rows != test.n_rows
    rows = SampleRows(np.arange(test.n_rows), is_example=is_example(n_rows, test) or shows_training)
    if rows.is_example:
        note = (
            f"{name} does not list the test rows, so it gives only the columns. The submission "
            f"has the {test.n_rows:,} rows of {test}, in that file's order."
        )
        rows = replace(rows, notes=(note,))
    if not keys and not rows.is_example and n_rows != test.n_rows:
        count = count_of(n_rows, "row")
        raise InputError(f"{name} has {count} and {test} has {test.n_rows:,}. {_ADVICE}")
    if not sources:
        return rows

    parts = test.read(id_names or test.names[:1])
    for index in (index for index, source in sources.items() if not source.names):
        rows = replace(rows, first=first_row_number(columns[index], train, test) or 0)
    if keys and rows.is_example:
        _refuse_row_for_each_group(
            [parts[n] for source in keys.values() for n in source.names], columns[0]
        )
    if keys and not rows.is_example:
        ours = {index: _cells(source, parts, rows.first) for index, source in keys.items()}
        alone = [index for index in keys if len(keys) > 1 and is_unique(ours[index])][:1]
        wanted, ids = (paste([side[i] for i in alone or keys]) for side in (columns, ours))
        kept = np.ones(n_rows, bool)
        if not wanted.strings().equals(ids.strings()):
            check_ids(ids, f"So the rows of {name}, in another order, cannot be told apart.")
            kept = ~_are_training_rows(wanted, ids, [keys[i] for i in alone or keys], train)
            rows = replace(rows, order=_order(wanted.filter(kept), ids))
        if n_left := int((~kept).sum()):
            note = f"{name} also lists {count_of(n_left, 'training row')}, which are left out."
            rows = replace(rows, notes=(note,))
        for index, source in keys.items():
            if len(source.names) == 1:
                spelled = columns[index].filter(kept).strings().take(np.argsort(rows.order))
                parts[source.names[0]] = replace(ours[index], values=pa.chunked_array([spelled]))
    ids = ids_of(parts, id_names, rows.first)
    check_ids(ids, may_repeat=True)
    if not is_unique(ids):
        note = f"Some ids repeat in {test}, so the submission keeps that file's order."
        rows = replace(rows, repeat=True, notes=(*rows.notes, note))
    return replace(rows, ids=ids.to_numpy())


def _refuse_row_for_each_group(keys: list[RawColumn], sample: RawColumn) -> None:
    """Such a sample is short too, but it is no example."""
    if keys and len(paste(keys).distinct()[0]) == len(sample.rows) > 1:
        names = quote_list(column.name for column in keys)
        raise InputError(
            f"{sample.file.name} has one row for each {names}, and {keys[0].file.name} has "
            "several. stacklab predicts each test row, so you have to sum those up yourself."
        )


def _cells(source: IdColumn, parts: RawColumns, first_row: int) -> RawColumn:
    if not source.names:
        return ids_of(parts, (), first_row)
    return paste([parts[name] for name in source.names], source.glue)


def _are_training_rows(
    wanted: RawColumn, ids: RawColumn, keys: list[IdColumn], train: TableFile
) -> Array:
    """Some hosts make their sample from all rows, and score only the test rows."""
    names = {name for source in keys for name in source.names}
    in_train = match_names(names, train.names)
    if len(wanted.rows) <= len(ids.rows) or not names or len(in_train) < len(names):
        return np.zeros(len(wanted.rows), bool)
    parts = {name: train.column(own) for name, own in in_train.items()}
    trained = paste([_cells(source, parts, 0) for source in keys])
    return np.asarray((rows_by_id(wanted, ids) < 0) & (rows_by_id(wanted, trained) >= 0))


def _order(wanted: RawColumn, ids: RawColumn) -> Array:
    name, test = wanted.file.name, ids.file.name
    if not len(wanted.rows):
        raise InputError(f"{name} lists the training rows, and none of {test}. {_ADVICE}")
    order = rows_by_id(wanted, ids)
    absent = order < 0
    wanted.reject(absent, f"is not in {test} ({count_of(int(absent.sum()), 'such id')}). {_ADVICE}")
    uses = np.bincount(order, minlength=len(ids.rows))
    if (uses != 1).any():
        row = int(uses.argmax() if uses.max() > 1 else uses.argmin())
        problem = "repeats" if uses[row] else "lacks"
        raise InputError(f"{name} {problem} the id {ids.quoted(row)} of {test}. {_ADVICE}")
    return order
