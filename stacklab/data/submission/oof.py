"""Predictions made elsewhere, which --oof brings in, and the table that `export` writes for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.dataset import Dataset, Schema
from stacklab.data.names import count_of, quote
from stacklab.data.parse.categories import NUMERAL
from stacklab.data.parse.numbers import LARGEST, matches, parse_numbers
from stacklab.data.read.formats import open_table
from stacklab.data.read.limits import release_arrow_memory
from stacklab.data.read.table import RawColumn
from stacklab.data.sources import Source, oof_files, split_name
from stacklab.data.submission.ids import IdIndex
from stacklab.data.submission.oof_columns import (
    folds_in,
    own_name,
    own_names,
    predictions_in,
    unnamed_places,
    wanted,
)
from stacklab.data.submission.write import as_csv, id_column, shortest
from stacklab.errors import InputError
from stacklab.metrics.builtin import METRICS
from stacklab.recipe import Recipe

_BY_RANK = (METRICS["auc"].function, METRICS["average_precision"].function)


@dataclass(frozen=True)
class ExternalPredictions:
    """A value for each row, or with more than two classes a probability for each class code."""

    name: str
    oof: Array  # in the order of the data set's `ids`
    test: Array | None  # in the order of its `test_ids`
    folds: Array | None = None  # a code for each row of `oof`, if its file has a fold column

    def has_other_folds(self, held: Sequence[Array]) -> bool:
        """Whether the file parts the rows otherwise than a run whose fits predict `held`.

        Only the first repeat counts, since it scores the stack, and only the rows that it predicts.
        """
        if self.folds is None:
            return False
        predicted, codes = np.zeros(len(self.folds), bool), []
        for rows in held:
            if predicted[rows].any():
                break
            predicted[rows] = True
            codes.append(np.unique(self.folds[rows]))
        return any(len(own) > 1 for own in codes) or len(np.unique(codes)) < len(codes)


def read_external(
    folder: Path, dataset: Dataset, unread: Array | None = None
) -> Iterator[ExternalPredictions]:
    """One member at a time, by name. The training rows that `unread` marks may have gaps."""
    pairs = _pairs(folder, needs_test=dataset.test_ids is not None)
    train = IdIndex(dataset.ids, "the training file")
    test = None if dataset.test_ids is None else IdIndex(dataset.test_ids, "the test file")
    with release_arrow_memory():
        for name, files in pairs.items():
            values, folds = _read(files["oof"], train, dataset)
            oof = _checked(values, files["oof"], train, dataset, unread)
            if test is None:
                yield ExternalPredictions(name, oof, None, folds)
            else:
                values, _ = _read(files["test"], test, dataset)
                yield ExternalPredictions(
                    name, oof, _checked(values, files["test"], test, dataset), folds
                )


def predictions_table(schema: Schema, ids: Array, values: Array) -> bytes:
    """The CSV that `read_outside` reads back as exactly these values."""
    columns = values.astype(np.float64).reshape(len(ids), -1).T
    names = own_names(schema) if values.ndim > 1 else [own_name(schema)]
    return as_csv([id_column(schema), *names], [ids.tolist(), *map(shortest, columns)], ",")


def _pairs(folder: Path, *, needs_test: bool) -> dict[str, dict[str, Path]]:
    if not (pairs := oof_files(folder)):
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


def _read(path: Path, index: IdIndex, dataset: Dataset) -> tuple[Array, Array | None]:
    """The predictions, and their folds if the file gives them."""
    if split_name(path.name)[1] == ".npy":
        return _array(path, index, dataset), None
    return _table(path, index, dataset)


def _checked(
    values: Array, path: Path, index: IdIndex, dataset: Dataset, unread: Array | None = None
) -> Array:
    if unread is not None and unread.any():
        values[unread] = 0.5

    def require(sound: Array, trouble: str) -> None:
        if not sound.all():
            bad = ~sound.reshape(len(values), -1).all(axis=1)
            raise InputError(
                f"{path.name}: the prediction for the id {quote(index.ids[bad.argmax()])} "
                f"{trouble} ({count_of(int(bad.sum()), 'such row')}). Mend it, or remove the pair."
            )

    require(np.abs(values) <= LARGEST, "is missing or infinite")
    if dataset.schema.task == "multiclass" and values.ndim == 1:
        return _between_grades(values, dataset, path.name)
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


def _between_grades(values: Array, dataset: Dataset, file: str) -> Array:
    """A regressed grade, shared between its neighbours: 5.25 is three parts 5 and one part 6."""
    classes = dataset.schema.classes
    if dataset.metric.fitted != "cuts" or not matches(pa.array(classes), NUMERAL).all():
        raise InputError(f"{file} has 1 column of predictions. It needs {wanted(dataset.schema)}.")
    grades = [float(label.replace(",", ".")) for label in classes]
    return np.column_stack([np.interp(values, grades, share) for share in np.eye(len(grades))])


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
    indexes = unnamed_places(len(columns), dataset.schema, path.name)
    return _joined([columns[place] for place in indexes], dataset.schema)


def _table(path: Path, index: IdIndex, dataset: Dataset) -> tuple[Array, Array | None]:
    schema = dataset.schema
    with open_table(Source(path), Recipe(), [id_column(schema)]) as table:
        ids, columns = predictions_in(table, index, dataset)
        folds = folds_in(table)
    values = _joined([_numbers(cells) for cells in columns], schema)
    if schema.task == "binary" and columns[-1].name == own_names(schema)[0]:
        values = 1 - values  # exported by a run with the other --positive
    if ids is None:
        index.require_length(len(values), path.name)
        return values, folds
    rows = index.rows_in(ids)
    return values[rows], None if folds is None else folds[rows]


def _numbers(column: RawColumn) -> Array:
    parsed = parse_numbers(column)
    if parsed.unparsed.any():
        row = int(parsed.unparsed.argmax())
        raise InputError(
            f"{column.where(row)}: {column.quoted(row)} is not a number. "
            "--oof takes probabilities or values, not labels."
        )
    return parsed.values


def _joined(columns: Sequence[Array], schema: Schema) -> Array:
    """Of two classes, only the positive one's column is kept."""
    many = schema.task == "multiclass" and len(columns) > 1
    return np.array(np.column_stack(columns) if many else columns[-1], np.float64)
