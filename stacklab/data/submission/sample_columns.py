"""Which columns of a sample come from the test file. All the others hold predictions."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.infer.compare_tables import added_columns, among, is_blank, is_constant
from stacklab.data.names import is_index, match_names, normalize_name
from stacklab.data.parse.categories import match_categories
from stacklab.data.parse.numbers import are_missing, matches
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.class_columns import numbered_columns
from stacklab.data.submission.ids import column_with_ids, looks_unique
from stacklab.errors import InputError

_GLUES = ("_", "-", " ", " x ", " X ", "_x_", "_X_", "__", " - ", ", ", *"|:/.,#@+", "")
_MOST_PASTED = 4
_MOST_EXAMPLES = 100


@dataclass(frozen=True)
class IdColumn:
    """One test column, several with `glue` between them, or with none the rows' numbers."""

    names: tuple[str, ...] = ()
    glue: str = ""


def is_example(n_rows: int, test: TableFile) -> bool:
    """Whether a sample is so short that it only shows the columns."""
    return n_rows <= min(_MOST_EXAMPLES, test.n_rows / 2)


def columns_from_test(
    columns: list[RawColumn],
    train: TableFile,
    test: TableFile,
    id_names: Sequence[str],
    targets: Sequence[str],
) -> dict[int, IdColumn]:
    """By position. `id_names` are the columns of --id, and `targets` those of --target."""
    headings = [column.name for column in columns]
    shared = match_names(headings, test.names)
    asked = among(targets or _placeholders(train, test), headings)
    found = {
        index: IdColumn((shared[column.name],))
        for index, column in enumerate(columns)
        if column.name in shared.keys() - asked and _may_be_copy(column, test, shared[column.name])
    }
    # The id may be under another heading, or be more than its heading says. It comes early.
    are_classes = numbered_columns(headings) and not headings[0].startswith("#")  # no header
    for index, column in enumerate(columns[:2] if len(columns) > 1 and not are_classes else []):
        is_sought = column.name not in asked and (index == 0 or not found)
        if is_sought and (source := _by_values(column, found.get(index), train, test, id_names)):
            found[index] = source
    if not found and not are_classes and not {*asked} & {*headings[:2]}:
        found = _joint_by_values(columns[:-1], test)
    if len(found) == len(columns):  # which is no fault if the test file has the target too
        repeating = [index for index in found if not looks_unique(columns[index])]
        has_id = len(repeating) < len(columns) > 1
        if has_id or (repeating and not added_columns(train, test)):
            del found[max(repeating or found)]
    first = columns[0]
    if len(found) == len(columns) or (len(columns) == 1 and _has_ids(first, train, test)):
        raise InputError(f"{first.file.name} has ids but no prediction column. Check --sep.")
    if not found and len(columns) > 1 and not are_classes and _looks_like_ids(first, train):
        if not id_names:
            raise InputError(
                f"No column of {test} holds the ids of {first.file.name}, such as "
                f"{first.quoted(0)}. Check --test and --sample."
            )
        found = {
            index: IdColumn((name,)) for index, name in enumerate(id_names[: len(columns) - 1])
        }
    return dict(sorted(found.items()))


def first_row_number(column: RawColumn, train: TableFile, test: TableFile) -> int | None:
    """If the column numbers the test rows: from 0 or 1, or on from the training rows."""
    values = column.strings()
    for first in (0, 1, train.n_rows, train.n_rows + 1):
        if pc.index(values, str(first)).as_py() >= 0:
            numbers = pa.array(np.arange(first, first + test.n_rows)).cast(values.type)
            if pc.all(pc.is_in(values, numbers)).as_py():
                return first
    return None


def _placeholders(train: TableFile, test: TableFile) -> list[str]:
    """A test file with all the columns may have one value, such as 0, in place of its targets."""
    if added_columns(train, test):
        return []
    pairs = match_names(train.names, test.names).items()
    suspects = [own for name, own in pairs if is_constant(test, own) > is_constant(train, name)]
    return [name for name in suspects if len(test.column(name).distinct()[0]) == 1]


def _may_be_copy(column: RawColumn, test: TableFile, name: str) -> bool:
    """A test file may have the target too, or a feature that is named like a class."""
    if is_blank(test, name) and are_missing(test.column(name).distinct()[0]).all():
        return False
    first = column.values[0]
    if pc.any(pc.not_equal(column.values, first)).as_py() or is_example(len(column.rows), test):
        return True
    return bool((match_categories(test.head[name], [first.as_py()]) == 0).all())


def _by_values(
    column: RawColumn,
    by_name: IdColumn | None,
    train: TableFile,
    test: TableFile,
    id_names: Sequence[str],
) -> IdColumn | None:
    if not looks_unique(column):
        return by_name or _by_repeated_values(column, test)
    is_short = is_example(len(column.rows), test)
    if by_name and (is_short or column_with_ids(column, test, by_name.names)):
        return by_name
    if is_short and among([column.name], added_columns(train, test)):
        return None  # so few values of a target may equal ids by chance
    is_numbering = not by_name and first_row_number(column, train, test) is not None
    if is_numbering and is_index(column.name):
        return IdColumn()
    if not is_short:
        name = column_with_ids(column, test, id_names)
    else:
        name = _column_with_examples(column, train, test, id_names)
    if name:
        return IdColumn((name,))
    return IdColumn() if is_numbering else _pasted(column, test) or by_name


def _by_repeated_values(column: RawColumn, test: TableFile) -> IdColumn | None:
    """Ids that repeat under another heading can only be known by their order."""
    first = column.values[:200].to_pylist()
    if len(set(first)) <= len(first) / 2:
        return None
    same = (name for name, head in test.head.items() if head == first[: len(head)])
    return next((IdColumn((name,)) for name in same), None)


def _joint_by_values(columns: list[RawColumn], test: TableFile) -> dict[int, IdColumn]:
    """A joint id under other headings or none: the first columns, if the test file has them."""
    names: list[str] = []
    for column in columns[:_MOST_PASTED]:
        cells, distinct = column.strings(), set(column.distinct()[0].to_pylist())
        likely = [n for n in test.names if n not in names and distinct.issuperset(test.head[n])]
        own = {name: test.column(name).strings() for name in likely if len(distinct) > 1}
        same = [name for name in own if own[name].sort().equals(cells.sort())]
        if not same:
            break
        names.append(max(same, key=lambda name: own[name].equals(cells)))
    return {index: IdColumn((name,)) for index, name in enumerate(names) if len(names) > 1}


def _column_with_examples(
    column: RawColumn, train: TableFile, test: TableFile, id_names: Sequence[str]
) -> str | None:
    """Hosts take their example rows from the start of either file."""
    for table in (test, train):
        for name, own in match_names(id_names or test.names, table.names).items():
            head = table.head[own]
            if (
                len(set(head)) == len(head)
                and (match_categories(column.strings(), head) >= 0).all()
            ):
                return name
    return None


def _pasted(column: RawColumn, test: TableFile) -> IdColumn | None:
    """Grows a row of test columns for as long as their cells make the start of an id."""
    ids = sorted(column.values.to_pylist())
    n_rows = min(len(ids), 20)

    def fits(source: IdColumn, *, is_whole: bool) -> bool:
        cells = (test.head[name][:n_rows] for name in source.names)
        texts = [source.glue.join(row) for row in zip(*cells, strict=True)]
        if is_whole and len(set(texts)) < len(texts):
            return False
        starts = texts if is_whole else [text + source.glue for text in texts]
        nearest = (ids[min(bisect_left(ids, start), len(ids) - 1)] for start in starts)
        pairs = zip(nearest, starts, strict=True)
        return all(one == start if is_whole else one.startswith(start) for one, start in pairs)

    names = [name for name in test.names if all(test.head[name][:n_rows])]
    # Without glue, any two columns of digits would make a number.
    glues = _GLUES[:-1] if ids[0].isdigit() and len(ids[0]) < 6 else _GLUES
    grown = [IdColumn((name,), glue) for glue in glues for name in names]
    for _ in range(_MOST_PASTED - 1):
        starts = list(islice((each for each in grown if fits(each, is_whole=False)), 20))
        grown = [IdColumn((*s.names, n), s.glue) for s in starts for n in names if n not in s.names]
        if whole := [each for each in grown if fits(each, is_whole=True)]:
            return max(whole, key=lambda source: _evidence(source, column, test))
    return None


def _evidence(source: IdColumn, column: RawColumn, test: TableFile) -> tuple[bool, bool]:
    """Where every pair occurs both ways, the heading tells which comes first, or else the rows."""
    pattern = ".*".join(re.escape(normalize_name(name)) for name in source.names)
    rows = zip(*(test.head[name] for name in source.names), strict=True)
    texts = [source.glue.join(row) for row in rows]
    is_in_order = column.values[: len(texts)].to_pylist() == texts
    return bool(re.search(pattern, normalize_name(column.name))), is_in_order


def _has_ids(column: RawColumn, train: TableFile, test: TableFile) -> bool:
    return not among([column.name], train.names) and column_with_ids(column, test) is not None


def _looks_like_ids(column: RawColumn, train: TableFile) -> bool:
    has_fractions = matches(column.strings()[:200], r"^-?\d*[.,]\d+([eE].*)?$").any()
    is_prediction = has_fractions or among([column.name], train.names)
    return looks_unique(column) and not is_prediction
