"""Which columns of a file of predictions hold them, and which holds the ids."""

import re

import numpy as np
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.dataset import Dataset, Schema
from stacklab.data.names import count_of, is_index, match_names, normalize_name, quote, quote_list
from stacklab.data.parse.numbers import are_missing
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.class_columns import class_columns, sorted_codes
from stacklab.data.submission.ids import IdIndex, ids_of, paste
from stacklab.data.submission.write import id_columns, probability_columns
from stacklab.errors import InputError

_FRACTION = r"[-+]?(\d*[.,]\d+|[\d.,]+[eE][-+]?\d+)"


def predictions_in(
    table: TableFile, index: IdIndex, dataset: Dataset, id_names: list[str]
) -> tuple[RawColumn | None, list[RawColumn]]:
    """The ids, unless rows go by position; and one column, or one for each class code.

    `id_names` are the columns that hold a joint id.
    """
    schema = dataset.schema
    # pandas names columns 0, 1, 2, so only a fraction shows that there is no header.
    if table.n_rows + 1 == len(index.ids) and re.fullmatch(_FRACTION, table.header[-1]):
        columns, width = table.read_headerless(), len(id_columns(schema))
        has_ids = len(columns) > width and index.contains(paste(columns[:width]).values)
        ids, columns = (paste(columns[:width]), columns[width:]) if has_ids else (None, columns)
        return ids, [columns[i] for i in default_positions(len(columns), schema, str(table))]

    id_names = id_names or list(filter(None, [_id_name(table, index, dataset)]))
    others = [n for n in table.names if n not in id_names and not is_index(n) and not _is_fold(n)]
    names = _prediction_names(others, table, schema)
    if not id_names and len({*others} - {schema.target}) > len(names):
        raise InputError(
            f"{table} has no id column among {quote_list(table.names)}. "
            f"Name it {quote_list(id_columns(schema))}."
        )
    keys = id_names or list(filter(is_index, table.names))[:1]
    read = table.read([*keys, *names], names)
    ids = ids_of(read, keys) if keys else None
    if ids and not id_names and ids.strings().equals(ids_of(read, ()).strings()):
        ids = None  # the index that pandas saves holds no ids, only positions
    return ids, [read[name] for name in names]


def joint_id_in(table: TableFile, dataset: Dataset) -> dict[str, str]:
    """The columns that hold a joint id, or some of it, and the template of each."""
    schema, form = dataset.schema, dataset.submission_format
    templates = {name: f"{{{index}}}" for index, name in enumerate(schema.joint_id)}
    found = {name: templates[own] for own, name in match_names(templates, table.names).items()}
    if not form or not templates or len(found) == len(templates):
        return found
    pasted = {form.columns[at]: t for at, t in form.id_templates.items() if t.count("{") > 1}
    return found | {name: pasted[own] for own, name in match_names(pasted, table.names).items()}


def folds_in(table: TableFile) -> Array | None:
    """A code for each row's fold, if the file has a column of folds that is not all blank."""
    if (name := next(filter(_is_fold, table.names), None)) is None:
        return None
    texts, codes = table.column(name).distinct()
    return None if are_missing(texts).all() else codes


def _is_fold(name: str) -> bool:
    return bool(re.fullmatch(r"(k|cv)?folds?(id|idx|index|no|num|number)?", normalize_name(name)))


def _id_name(table: TableFile, index: IdIndex, dataset: Dataset) -> str | None:
    form, usual = dataset.submission_format, list(id_columns(dataset.schema))
    if form and form.header and form.id_at is not None:
        usual.append(form.columns[form.id_at])
    for name in usual:
        if found := match_names([name], table.names):
            return found[name]
    named = [name for name in table.names if not is_index(name)]
    if len(named) < 2 or named[0] == dataset.schema.target:
        return None
    head = table.head[named[0]]
    is_unique = len(set(head)) == len(head) and not any(re.fullmatch(_FRACTION, c) for c in head)
    return named[0] if is_unique or index.contains(pa.chunked_array([head])) else None


def _prediction_names(names: list[str], table: TableFile, schema: Schema) -> list[str]:
    """The one column of predictions, or one for each class code."""
    file = str(table)
    if schema.classes and set(exported := probability_columns(schema)) <= set(names):
        return exported
    names = [name for name in names if re.search(r"\d", "".join(table.head[name]))] or names
    if len(names) > 1:  # a column named as the target then has the true values
        names = [name for name in names if normalize_name(name) != normalize_name(schema.target)]
    if len(names) <= 1:
        return [names[i] for i in default_positions(len(names), schema, file)]
    if schema.classes and (codes := class_columns(names, schema.classes)):
        return [names[codes.index(code)] for code in range(len(schema.classes))]
    if schema.classes and (numbers := class_columns(names, list(map(str, range(len(names)))))):
        return [names[numbers.index(i)] for i in default_positions(len(names), schema, file)]
    raise InputError(
        f"Which of {quote_list(names)} in {file} are the predictions? Keep only the id "
        f"({quote_list(id_columns(schema))}) and {expected_columns(schema)}."
    )


def default_positions(width: int, schema: Schema, file: str) -> list[int]:
    """Which columns to take when they have no names, and so are in scikit-learn's order."""
    if width == 1:
        return [0]
    if width != len(schema.classes) or not width:
        count, expected = count_of(width, "column"), expected_columns(schema)
        raise InputError(f"{file} has {count} of predictions. It needs {expected}.")
    return list(np.argsort(sorted_codes(schema)).tolist())


def expected_columns(schema: Schema) -> str:
    if schema.task == "multiclass":
        return f"a probability for each class, in columns named {quote_list(schema.classes)}"
    if schema.classes:
        return f"the probability of {quote(schema.classes[1])}"
    return "one value per row"
