"""The labels of rows that are only scored: those given to `evaluate`, or of a test file."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.data.dataset import LabelledRows, LabelType, Schema, ScoringColumns
from stacklab.data.infer.target import TargetSpec, encode_target, missing_targets
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.parse.categories import category_codes
from stacklab.data.parse.fold_columns import parse_groups, parse_times, parse_weights
from stacklab.data.parse.new_rows import NewRowParser
from stacklab.data.parse.numbers import are_missing
from stacklab.data.read.table import Arrow, RawColumn, TableFile
from stacklab.data.submission.ids import paste
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric
from stacklab.recipe import Recipe

_FEWEST_TIMES = 10  # fewer cannot be cut into the spans that an interval is taken over


def label_type_of(classes: Sequence[str], stored: Arrow = None) -> LabelType:
    """The type that the table `stored` them in. If it has none, one that loses nothing of them."""
    if stored is not None:
        if pa.types.is_boolean(stored):
            return "bool"
        if pa.types.is_integer(stored):
            return "int"
        return "float" if pa.types.is_floating(stored) else "str"
    patterns: dict[LabelType, str] = {
        "bool": r"True|False|TRUE|FALSE|true|false",
        "int": r"0|-?[1-9]\d{0,17}",
        "float": r"-?(0|[1-9]\d{0,8})(\.(\d{0,5}[1-9]|0+))?",
    }
    for label_type, pattern in patterns.items():
        if all(re.fullmatch(pattern, label, re.ASCII) for label in classes):
            return label_type
    return "str"


def typed_labels(classes: Sequence[str], label_type: LabelType) -> Array:
    """By class code, in the type that they had in training."""
    if label_type == "bool":
        return np.array([label.lower() == "true" for label in classes])
    if label_type == "str":
        return np.array(classes, object)
    return np.array(list(map(int if label_type == "int" else float, classes)))


def read_labels(
    table: TableFile, schema: Schema, metric: Metric, columns: ScoringColumns, notes: list[str]
) -> LabelledRows:
    """As training's were read. Rows without one are left out."""
    if (column := _column(table, schema.target)) is None:
        raise InputError(f"{table} lacks the target {quote(schema.target)}, so it has no score.")
    if not schema.classes:
        column = _with_decimal_mark(column, table, schema)
    is_labelled = _is_labelled(column, schema)
    if not is_labelled.any():
        raise InputError(f"{table} has no value in {quote(column.name)}, so it has no score.")
    column = column.filter(is_labelled)
    reading = schema.options_for(schema.target)
    target = encode_target(column, TargetSpec(schema.task, schema.classes, metric, reading))
    if schema.classes:
        known = quote_list(schema.classes, 12)
        column.reject(target < 0, f"is not among the labels of the training rows: {known}.")
    if n_missing := int((~is_labelled).sum()):
        notes.append(
            f"{table} has no {quote(column.name)} in {count_of(n_missing, 'row')}. "
            f"The score is of the other {len(target):,}."
        )

    def labelled(name: str | None) -> list[RawColumn]:
        found = _column(table, name)
        return [found.filter(is_labelled)] if found else []

    weight, group, time = labelled(columns.weight), labelled(columns.group), labelled(columns.time)
    if columns.weight and not weight:
        notes.append(f"{table} lacks the weights {quote(columns.weight)}, so its rows count alike.")
    if columns.group and not group:
        notes.append(
            f"{table} lacks the groups {quote(columns.group)}, so the interval takes its rows "
            "to be independent, and may be too narrow."
        )
    targets = Targets(
        target,
        weights=parse_weights(weight, len(target)) if weight else None,
        groups=parse_groups(group, notes) if group else None,
    )
    if time and (times := _times(time, schema)) is not None:
        targets = replace(targets, times=times)
    parts = [found for name in schema.id_names for found in labelled(name)]
    ids = paste(parts).to_numpy() if parts and len(parts) == len(schema.id_names) else None
    return LabelledRows(np.flatnonzero(is_labelled), targets, ids)


def read_test_labels(
    table: TableFile, schema: Schema, metric: Metric, columns: ScoringColumns, notes: list[str]
) -> LabelledRows | None:
    """A test file need not have labels, so nothing that its target column holds ends a run."""
    try:
        column = _column(table, schema.target)
        if column is None or len(column.filter(_is_labelled(column, schema)).distinct()[0]) < 2:
            return None  # at most a placeholder for the predictions
        return read_labels(table, schema, metric, columns, notes)
    except InputError as error:
        notes.append(f"The test rows are not scored. {error}")
        return None


def _is_labelled(column: RawColumn, schema: Schema) -> Array:
    """A word such as "NA" or "none" is a label only if training had it as a class."""
    texts, codes = column.distinct()
    is_missing = missing_targets(column) | are_missing(texts)[codes]
    return np.asarray(~is_missing | (category_codes(column, schema.classes) >= 0))


def _with_decimal_mark(column: RawColumn, table: TableFile, schema: Schema) -> RawColumn:
    """As for a feature, "1.250" means what it did in training unless the file shows otherwise."""
    alone = schema.model_copy(update={"id": None, "kinds": {schema.target: "number"}})
    return replace(column, file=NewRowParser(table, alone, Recipe(), []).read()[schema.target].file)


def _times(columns: list[RawColumn], schema: Schema) -> Array | None:
    """They only shape the interval, which can do without them."""
    try:
        times = parse_times(columns, schema.kinds.get(columns[0].name))
    except InputError:
        return None
    return times if times.max() + 1 >= _FEWEST_TIMES else None


def _column(table: TableFile, name: str | None) -> RawColumn | None:
    found = match_names([name], table.names) if name else {}
    return table.column(*found.values()) if found else None
