"""Predictions made elsewhere, which --oof brings in, and the table that `export` writes for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from stacklab.core import Array
from stacklab.data.dataset import Dataset, Schema
from stacklab.data.names import ID_SEPARATOR, count_of, quote
from stacklab.data.parse.categories import are_numerals
from stacklab.data.parse.numbers import LARGEST, parse_numbers
from stacklab.data.read.formats import open_table
from stacklab.data.read.limits import release_arrow_memory
from stacklab.data.read.table import RawColumn
from stacklab.data.sources import Source, oof_files, split_name
from stacklab.data.submission.ids import IdIndex, fill_template
from stacklab.data.submission.oof_columns import (
    default_positions,
    expected_columns,
    folds_in,
    joint_id_in,
    predictions_in,
)
from stacklab.data.submission.write import (
    id_columns,
    plain_format,
    printable_floats,
    probability_columns,
    render_columns,
)
from stacklab.errors import InputError
from stacklab.metrics.builtin import METRICS
from stacklab.recipe import Recipe

_RANK_METRICS = [METRICS[name].function for name in ("auc", "gini", "average_precision")]


@dataclass(frozen=True)
class ExternalPredictions:
    """A value for each row, or with more than two classes a probability for each class code."""

    name: str
    oof: Array  # in the order of the data set's `ids`
    test: Array | None  # in the order of its `test_ids`
    folds: Array | None = None  # a code for each row of `oof`, if its file has a fold column

    def has_other_folds(self, validation: Sequence[Array]) -> bool:
        """Whether the file splits the rows differently from these validation folds.

        Only the first repeat counts, since it scores the stack, and only the rows that it predicts.
        """
        if self.folds is None:
            return False
        predicted, codes = np.zeros(len(self.folds), bool), []
        for rows in validation:
            if predicted[rows].any():
                break
            predicted[rows] = True
            codes.append(np.unique(self.folds[rows]))
        return any(len(found) > 1 for found in codes) or len(np.unique(codes)) < len(codes)


def read_external(
    folder: Path, dataset: Dataset, unscored: Array | None = None
) -> Iterator[ExternalPredictions]:
    """One member at a time, by name. The training rows that `unscored` marks may have no value."""
    pairs = _find_pairs(folder, needs_test=dataset.test_ids is not None)
    train = IdIndex(dataset.ids.to_numpy(object), "the training file")
    test = None if dataset.test_ids is None else IdIndex(dataset.test_ids, "the test file")
    with release_arrow_memory():
        for name, files in pairs.items():
            oof, folds = _read(files["oof"], train, dataset, unscored)
            test_values = _read(files["test"], test, dataset)[0] if test else None
            yield ExternalPredictions(name, oof, test_values, folds)


def predictions_table(schema: Schema, ids: Array, values: Array) -> bytes:
    """The CSV that `read_external` reads back as exactly these values."""
    columns = values.astype(np.float64).reshape(len(ids), -1).T
    if values.ndim > 1:
        names = probability_columns(schema)
    else:
        names = [probability_columns(schema)[1] if schema.task == "binary" else schema.target]
    return render_columns(plain_format(schema, names), ids, list(map(printable_floats, columns)))


def _find_pairs(folder: Path, *, needs_test: bool) -> dict[str, dict[str, Path]]:
    if not (pairs := oof_files(folder)):
        raise InputError(
            f"{folder} (--oof) holds no predictions. Name them NAME_oof and NAME_test, "
            "as .csv, .parquet or .npy."
        )
    for name, files in pairs.items():
        for part in ("oof", "test") if needs_test else ("oof",):
            if part not in files:
                (present,) = files.values()
                raise InputError(
                    f"{present.name} has no matching {part} file in {folder}. "
                    f"Add {name}_{part}{split_name(present.name)[1]}, or remove it."
                )
    return pairs


def _read(
    path: Path, index: IdIndex, dataset: Dataset, unscored: Array | None = None
) -> tuple[Array, Array | None]:
    """The checked predictions, and their folds if the file gives them."""
    if split_name(path.name)[1] == ".npy":
        values, folds = _read_npy(path, index, dataset.schema), None
    else:
        values, folds = _read_table(path, index, dataset)
    if unscored is not None:
        values[unscored] = 0.5  # any value that passes the checks
    return _check(values, path, index, dataset), folds


def _check(values: Array, path: Path, index: IdIndex, dataset: Dataset) -> Array:
    def require(valid: Array, problem: str) -> None:
        if not valid.all():
            bad = ~valid.reshape(len(values), -1).all(axis=1)
            raise InputError(
                f"{path.name}: the prediction for the id {quote(index.ids[bad.argmax()])} "
                f"{problem} ({count_of(int(bad.sum()), 'such row')}). Fix or remove the pair."
            )

    require(np.abs(values) <= LARGEST, "is missing or infinite")
    if dataset.schema.task == "multiclass" and values.ndim == 1:
        return _ordinal_probabilities(values, dataset, path.name)
    only_ranks_matter = values.ndim == 1 and dataset.metric.function in _RANK_METRICS
    if dataset.schema.task == "regression" or only_ranks_matter:
        return values
    require((values > -1e-6) & (values < 1 + 1e-6), "is not a probability from 0 to 1")
    values = values.clip(0, 1)
    if values.ndim == 1:
        return values
    sums = values.sum(axis=1, keepdims=True)
    require(sums > 0, "is 0 for every class")
    return values if np.abs(sums - 1).max() < 1e-4 else np.asarray(values / sums)


def _ordinal_probabilities(values: Array, dataset: Dataset, file: str) -> Array:
    """From a regressed ordinal class: 5.25 gives class 5 the probability 0.75, and class 6 0.25."""
    classes = dataset.schema.classes
    if dataset.metric.fitted != "cuts" or not are_numerals(classes):
        expected = expected_columns(dataset.schema)
        raise InputError(f"{file} has 1 column of predictions. It needs {expected}.")
    grades = [float(label.replace(",", ".")) for label in classes]
    return np.column_stack([np.interp(values, grades, share) for share in np.eye(len(grades))])


def _read_npy(path: Path, index: IdIndex, schema: Schema) -> Array:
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
    positions = default_positions(len(columns), schema, path.name)
    return _stack_columns([columns[position] for position in positions], schema)


def _read_table(path: Path, index: IdIndex, dataset: Dataset) -> tuple[Array, Array | None]:
    schema = dataset.schema
    with open_table(Source(path), Recipe(), id_columns(schema)) as table:
        if templates := joint_id_in(table, dataset):
            written = fill_template(ID_SEPARATOR.join(templates.values()), index.ids)
            index = IdIndex(np.array(written, object), index.owner)
        ids, columns = predictions_in(table, index, dataset, list(templates))
        folds = folds_in(table)
    values = _stack_columns([_numbers(column) for column in columns], schema)
    if schema.task == "binary" and columns[-1].name == probability_columns(schema)[0]:
        values = 1 - values  # exported by a run with the other --positive
    if ids is None:
        index.require_length(len(values), path.name)
        return values, folds
    rows = index.rows_in(ids)
    return values[rows], None if folds is None else folds[rows]


def _numbers(column: RawColumn) -> Array:
    parsed = parse_numbers(column)
    advice = "--oof takes probabilities or values, not labels."
    column.reject(parsed.unparsed, f"is not a number. {advice}")
    return parsed.values


def _stack_columns(columns: Sequence[Array], schema: Schema) -> Array:
    """Of two classes, only the positive one's column is kept."""
    many = schema.task == "multiclass" and len(columns) > 1
    return np.array(np.column_stack(columns) if many else columns[-1], np.float64)
