"""Predictions made elsewhere, which --oof brings in, and the table that `export` writes for it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from stacklab.data.cells import Cells, Origin, Table
from stacklab.data.dataset import Dataset, Schema
from stacklab.data.ids import IdIndex
from stacklab.data.labels import class_columns, sorted_codes
from stacklab.data.limits import borrowing_memory
from stacklab.data.names import counted, is_index, listed, loose, matched, shown
from stacklab.data.numbers import LARGEST, parse_numbers
from stacklab.data.sources import Source, outside_files, split_name
from stacklab.data.submission import as_csv, id_column, shortest
from stacklab.data.tables import opened
from stacklab.engine.metrics import METRICS, Array
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_BY_RANK = (METRICS["auc"].function, METRICS["average_precision"].function)


@dataclass(frozen=True)
class Outside:
    """A value for each row, or with more than two classes a probability for each class code."""

    name: str
    oof: Array  # in the order of the data set's `ids`
    test: Array | None  # in the order of its `test_ids`


def read_outside(folder: Path, dataset: Dataset) -> Iterator[Outside]:
    """One member at a time, by name."""
    pairs = _pairs(folder, needs_test=dataset.test_ids is not None)
    train = IdIndex(dataset.ids, "the training file")
    test = None if dataset.test_ids is None else IdIndex(dataset.test_ids, "the test file")
    with borrowing_memory():
        for name, files in pairs.items():
            oof = _read(files["oof"], train, dataset)
            yield Outside(name, oof, _read(files["test"], test, dataset) if test else None)


def predictions_table(schema: Schema, ids: Array, values: Array) -> bytes:
    """The CSV that `read_outside` reads back as exactly these values."""
    columns = values.astype(np.float64).reshape(len(ids), -1).T
    names = _own_names(schema) if values.ndim > 1 else [_own_name(schema)]
    return as_csv([id_column(schema), *names], [ids.tolist(), *map(shortest, columns)], ",")


def _own_names(schema: Schema) -> list[str]:
    return [f"{schema.target}_{label}" for label in schema.classes]


def _own_name(schema: Schema) -> str:
    return _own_names(schema)[1] if schema.task == "binary" else schema.target


def _pairs(folder: Path, *, needs_test: bool) -> dict[str, dict[str, Path]]:
    if not (pairs := outside_files(folder)):
        raise InputError(
            f"{folder} (--oof) holds no predictions. Name them NAME_oof and NAME_test, "
            "as .csv, .parquet or .npy."
        )
    for name, files in pairs.items():
        for half in ("oof", "test") if needs_test else ("oof",):
            if half not in files:
                (lone,) = files.values()
                raise InputError(
                    f"{lone.name} has no partner in {folder}. "
                    f"Add {name}_{half}{split_name(lone.name)[1]}, or remove it."
                )
    return pairs


def _read(path: Path, index: IdIndex, dataset: Dataset) -> Array:
    is_array = split_name(path.name)[1] == ".npy"
    values = (_array if is_array else _table)(path, index, dataset)

    def require(sound: Array, trouble: str) -> None:
        if not sound.all():
            bad = ~sound.reshape(len(values), -1).all(axis=1)
            raise InputError(
                f"{path.name}: the prediction for the id {shown(index.ids[bad.argmax()])} "
                f"{trouble} ({counted(int(bad.sum()), 'such row')}). Mend it, or remove the pair."
            )

    require(np.abs(values) <= LARGEST, "is missing or infinite")
    if dataset.schema.task == "regression" or (
        values.ndim == 1 and dataset.metric.function in _BY_RANK
    ):
        return values
    require((values > -1e-6) & (values < 1 + 1e-6), "is not a probability from 0 to 1")
    values = values.clip(0, 1)
    if values.ndim == 1:
        return values
    sums = values.sum(axis=1, keepdims=True)
    require(sums > 0, "is 0 for every class")
    return values if np.abs(sums - 1).max() < 1e-4 else np.asarray(values / sums)


def _array(path: Path, index: IdIndex, dataset: Dataset) -> Array:
    try:
        stored = np.lib.format.open_memmap(path, mode="r")  # which cannot unpickle
    except (OSError, ValueError, OverflowError, SyntaxError, TokenError):
        stored = None
    if stored is None or stored.dtype.kind not in "biuf" or stored.ndim not in (1, 2):
        raise InputError(
            f"{path.name} is not a plain array of numbers. Save it with "
            "numpy.save(file, values.astype(float))."
        )
    index.require_length(len(stored), path.name)
    columns = stored.reshape(len(stored), -1).T
    places = _unnamed_places(len(columns), dataset.schema, path.name)
    return _joined([columns[place] for place in places])


def _table(path: Path, index: IdIndex, dataset: Dataset) -> Array:
    schema = dataset.schema
    with opened(Source(path), Recipe(), [id_column(schema)]) as table:
        if table.rows + 1 == len(index.ids) and _is_prediction(table.header[-1]):
            columns = table.read_headless()
            width = len(schema.classes) if schema.task == "multiclass" else 1
            ids = columns.pop(0) if len(columns) > width and index.holds(columns[0]) else None
            columns = [columns[at] for at in _unnamed_places(len(columns), schema, path.name)]
        else:
            id_name = _id_name(table, index, dataset)
            names = _prediction_names(table, id_name, schema)
            read = table.read([*filter(None, [id_name]), *names], names)
            ids, columns = read.get(id_name or ""), [read[name] for name in names]
    if ids is None:
        index.require_length(len(columns[0].rows), path.name)
    values = _joined([_numbers(cells) for cells in columns])
    if schema.task == "binary" and columns[0].name == _own_names(schema)[0]:
        values = 1 - values  # exported by a run with the other --positive
    return values if ids is None else values[index.rows_in(ids)]


def _is_prediction(name: str) -> bool:
    """Whether what stands where a header would is a prediction. pandas names columns 0, 1, 2."""
    return bool(re.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?", name))


def _id_name(table: Table, index: IdIndex, dataset: Dataset) -> str | None:
    """Without one, rows are matched by position."""
    layout, first = dataset.layout, table.names[0]
    usual = [id_column(dataset.schema)]
    if layout and layout.header and layout.id_at is not None:
        usual.append(layout.columns[layout.id_at])
    for name in usual:
        if found := matched([name], table.names):
            return found[name]
    head = table.head[first]
    if len(table.names) == 1 or (is_index(first) and head == list(map(str, range(len(head))))):
        return None
    cells = Cells(first, pa.chunked_array([head]), Origin(""), np.arange(len(head)))
    return first if is_index(first) or index.holds(cells) else None


def _prediction_names(table: Table, id_name: str | None, schema: Schema) -> list[str]:
    """The one column of predictions, or with more than two classes one for each class code."""
    names, file = [name for name in table.names if name != id_name], str(table)
    if schema.classes and set(own := _own_names(schema)) <= set(names):
        return own[1:] if schema.task == "binary" else own
    names = [n for n in names if not is_index(n) and not re.fullmatch(r"k?fold(id)?", loose(n))]
    names = [name for name in names if re.search(r"\d", "".join(table.head[name]))] or names
    if len(names) > 1:  # beside predictions, the target's name stands over the truth
        names = [name for name in names if loose(name) != loose(schema.target)]
    if len(names) <= 1:
        return [names[at] for at in _unnamed_places(len(names), schema, file)]
    if schema.classes and (codes := class_columns(names, schema.classes)):
        named = [names[codes.index(code)] for code in range(len(schema.classes))]
        return named[1:] if schema.task == "binary" else named
    if schema.classes and (numbers := class_columns(names, list(map(str, range(len(names)))))):
        return [names[numbers.index(at)] for at in _unnamed_places(len(names), schema, file)]
    raise InputError(
        f"Which of {listed(names)} in {file} are the predictions? Keep only the id "
        f"({shown(id_column(schema))}) and {_wanted(schema)}."
    )


def _unnamed_places(width: int, schema: Schema, file: str) -> list[int]:
    """Which columns to take when they have no names, and so stand in scikit-learn's order."""
    if width == 1 and schema.task != "multiclass":
        return [0]
    if width != len(schema.classes) or not width:
        raise InputError(
            f"{file} has {counted(width, 'column')} of predictions. It needs {_wanted(schema)}."
        )
    places = np.argsort(sorted_codes(schema)).tolist()
    return list(places[1:] if schema.task == "binary" else places)


def _wanted(schema: Schema) -> str:
    if schema.task == "multiclass":
        return f"a probability for each class, named as it is: {listed(schema.classes)}"
    return f"the probability of {shown(schema.classes[1])}" if schema.classes else "one value a row"


def _numbers(cells: Cells) -> Array:
    parsed = parse_numbers(cells)
    if parsed.strays.any():
        row = int(parsed.strays.argmax())
        raise InputError(
            f"{cells.where(row)}: {cells.quoted(row)} is not a number. "
            "--oof takes probabilities or values, not labels."
        )
    return parsed.values


def _joined(columns: Sequence[Array]) -> Array:
    return np.array(columns[0] if len(columns) == 1 else np.column_stack(columns), np.float64)
