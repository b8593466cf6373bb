"""Reading a recipe's files into a data set, and new rows as its test file was read."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.checks.copies import copy_codes, copy_warnings, extra_copies
from stacklab.data.checks.leaks import leak_warnings
from stacklab.data.checks.time_order import later_test_notes
from stacklab.data.dataset import Dataset, Schema
from stacklab.data.extra import filter_rows, read_extra
from stacklab.data.infer.roles import Roles, asked_id, assign_roles
from stacklab.data.infer.target import encode_target, infer_target, labelled_rows
from stacklab.data.names import count_of, match_names, quote, quote_list, resolve_column
from stacklab.data.parse import fold_columns
from stacklab.data.parse.conventions import Conventions
from stacklab.data.parse.features import (
    RawColumns,
    infer_all_parse_options,
    infer_kinds,
    parse_features,
)
from stacklab.data.parse.new_categories import NewValues
from stacklab.data.read.formats import open_table
from stacklab.data.read.limits import release_arrow_memory
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.sources import Source, find_sources, source_at
from stacklab.data.submission.ids import check_ids, row_numbers
from stacklab.data.submission.sample import (
    SampleFile,
    first_row,
    infer_submission_format,
    read_sample,
    row_order,
)
from stacklab.data.submission.write import default_submission_format
from stacklab.errors import InputError
from stacklab.recipe import Recipe

MOST_NOTES = 30


@dataclass(frozen=True)
class OpenFiles:
    """A recipe's open files, and the roles that their first rows show."""

    name: str
    train: TableFile
    test: TableFile | None
    extra: TableFile | None
    sample: SampleFile | None
    roles: Roles
    inferred: list[str]
    notes: list[str]


def load(recipe: Recipe) -> Dataset:
    with open_inputs(recipe) as inputs:
        return dataset_of(inputs, recipe)


def read_rows(
    path: Path,
    schema: Schema,
    recipe: Recipe,
    chunk_rows: int = 100_000,
    notes: list[str] | None = None,
) -> Iterator[tuple[Array, pd.DataFrame]]:
    """The ids and features of new rows, in the file's order."""
    notes, new_values = [] if notes is None else notes, NewValues(schema)
    with release_arrow_memory(), open_table(source_at(path), recipe, list(schema.kinds)) as table:
        file = Conventions.of(table, schema, recipe, notes)
        size = max(1, min(chunk_rows, 20_000_000 // len(file.own)))
        for chunk in table.chunks(file.own.values(), file.plain, size):
            columns = file.columns(chunk)
            ids = _ids(columns, schema).spelled()
            features = parse_features(columns, schema, notes)
            new_values.add(features)
            yield ids, features
        notes += new_values.notes(table)


def column_named(name: str, schema: Schema) -> str:
    """The feature that a recipe means by `name`."""
    if name in (schema.target, schema.id) and name not in schema.kinds:
        role = "target" if name == schema.target else "id"
        raise InputError(f"{name!r} is the {role}, so a model cannot read it.")
    return resolve_column(name, list(schema.kinds))


@contextmanager
def open_inputs(recipe: Recipe) -> Iterator[OpenFiles]:
    sources = find_sources(recipe)
    if sources.sample and not sources.test:
        raise InputError("--sample lists the rows of a test file. Name that with --test.")
    with release_arrow_memory(), ExitStack() as stack:
        train = stack.enter_context(open_table(sources.train, recipe))
        if len(train.names) < 2:
            raise InputError(f"{train} has only one column. Name its separator with --sep.")

        def beside(source: Source | None, options: Recipe = recipe) -> TableFile | None:
            return stack.enter_context(open_table(source, options, train.names)) if source else None

        test, extra = beside(sources.test), beside(sources.extra)
        shape = beside(sources.sample, recipe.model_copy(update={"header_row": None}))
        sample = None
        if shape and test:
            sample = read_sample(shape, train, test, asked_id(recipe, train, test))
        inferred: list[str] = []
        notes = [note for table in (train, test, extra, shape) if table for note in table.notes]
        roles = assign_roles(recipe, train, test, sample, inferred, notes)
        yield OpenFiles(sources.name, train, test, extra, sample, roles, inferred, notes)


def dataset_of(inputs: OpenFiles, recipe: Recipe) -> Dataset:
    roles, sample, inferred, notes = inputs.roles, inputs.sample, inputs.inferred, inputs.notes
    train = _training_cells(inputs, recipe)
    target_spec = infer_target(train[roles.target], sample, recipe, inferred, notes)
    if not (kinds := infer_kinds(train, roles)) and not (recipe.oof or recipe.from_lab):
        raise InputError(
            f"{inputs.train} has no column left to learn from. Check --drop, --id and --test."
        )
    tally = Counter(kinds.values())
    inferred.append(f"Features: {', '.join(f'{n:,} {k}' for k, n in tally.items())} (--kind).")
    extra = (
        read_extra(inputs.extra, roles, kinds, target_spec, recipe, notes) if inputs.extra else {}
    )
    numbered = sample and inputs.test and roles.id is None
    schema = Schema(
        target=roles.target,
        id=roles.id,
        task=target_spec.task,
        classes=target_spec.classes,
        kinds=kinds,
        readings=infer_all_parse_options(kinds, [train, extra], notes),
        first_row=first_row(sample, inputs.test.rows) if sample and inputs.test and numbered else 0,
        sep=inputs.train.sep,
        decimal=inputs.train.origin.decimal,
        new_is_missing=False,
    )
    layout = infer_submission_format(sample, schema, target_spec.metric, notes) if sample else None
    asked = match_names(sample.answer_names, inputs.train.names) if sample else {}
    if sample and len(sample.answers) == 1 and asked and roles.target not in asked.values():
        notes.append(
            f"{sample.name} asks for {quote_list(asked)}, and the submission will hold "
            f"predictions of {quote(roles.target)} under that name. Check --target."
        )

    ids = _ids(train, schema.model_copy(update={"first_row": 0})).spelled()
    target = encode_target(train[roles.target], target_spec)
    parts = [_special(train, roles)]
    features = parse_features(train, schema, notes)
    notes += leak_warnings(features, target, classes=bool(target_spec.classes))
    if extra:
        labels, special = encode_target(extra[roles.target], target_spec), _special(extra, roles)
        features = pd.concat([features, parse_features(extra, schema, notes)], ignore_index=True)
        target = np.r_[target, labels]
        fresh = _fresh(features, target, len(ids), inputs)
        if not fresh.all():
            keep = np.r_[np.ones(len(ids), bool), fresh]
            features, target = features[keep].reset_index(drop=True), target[keep]
        if fresh.any():
            parts.append(filter_rows(special, fresh))

    def cells(name: str) -> list[RawColumn]:
        return [part[name] for part in parts if name in part]

    rows, time = len(target), roles.time
    dataset = Dataset(
        name=inputs.name,
        schema=schema,
        metric=target_spec.metric,
        features=features,
        target=target,
        ids=ids,
        weights=fold_columns.weights_of(cells(roles.weight), rows) if roles.weight else None,
        groups=fold_columns.groups_of(cells(roles.group), notes) if roles.group else None,
        times=fold_columns.times_of(cells(time), roles.kinds.get(time)) if time else None,
        fold_codes=fold_columns.folds_of(cells(roles.fold)[0]) if roles.fold else None,
        test=None,
        test_ids=None,
        submission_format=layout,
        order=None,
        unused=[name for name in inputs.train.names if name not in kinds],
        inferred=inferred,
        notes=notes,
    )
    if inputs.test:
        dataset = _with_test(dataset, inputs.test, sample, recipe)
    if recipe.group_copies:
        dataset = _with_copies_grouped(dataset)
    elif not time:
        scored = slice(len(ids))
        together = dataset.groups if dataset.fold_codes is None else dataset.fold_codes
        notes += copy_warnings(features[scored], target[scored], together, dataset.test)
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"There are {len(notes) - MOST_NOTES:,} more notes on the data."]
    return dataset


def _fresh(features: pd.DataFrame, target: Array, scored: int, inputs: OpenFiles) -> Array:
    """Which extra rows repeat no training row."""
    is_copy, doubtful = extra_copies(features, target, scored)
    if copies := int(is_copy.sum()):
        inputs.notes.append(
            f"Left out {count_of(copies, 'row')} of {inputs.extra} that training has too, or "
            "nearly. Such copies would teach each fold its own answers."
        )
    if doubtful:
        inputs.notes.append(
            f"Rows of {inputs.extra} resemble training rows more than chance explains. Some may be "
            "copies that cannot be singled out, and flatter the scores. Try a run without --extra."
        )
    if added := len(is_copy) - copies:
        inputs.inferred.append(f"{inputs.extra} adds {count_of(added, 'row')} to every fold.")
    return ~is_copy


def _with_copies_grouped(dataset: Dataset) -> Dataset:
    """Only the scored rows are searched, since extra rows that repeat them were left out."""
    scored = len(dataset.ids)
    copies = copy_codes(dataset.features[:scored], dataset.target[:scored])
    repeated = int((np.bincount(copies)[copies] > 1).sum())
    if not repeated:
        dataset.inferred.append("No training row has a copy (--group-copies).")
        return dataset
    dataset.inferred.append(f"{repeated:,} training rows stay in one fold with their copies.")
    groups = fold_columns.with_copies(
        dataset.groups, copies, len(dataset.target), dataset.fold_codes
    )
    return replace(dataset, groups=groups)


def _training_cells(inputs: OpenFiles, recipe: Recipe) -> RawColumns:
    roles = inputs.roles
    special = [
        n for n, role in roles.of.items() if role not in ("feature", "dropped", "train only")
    ]
    numbers = {n for n in roles.features if roles.kinds.get(n, "number") == "number"} - {*special}
    columns = inputs.train.read(dict.fromkeys([*special, *roles.features]), numbers)
    return filter_rows(columns, labelled_rows(columns[roles.target], recipe, inputs.notes))


def _special(columns: RawColumns, roles: Roles) -> RawColumns:
    names = (roles.weight, roles.group, roles.time, roles.fold)
    return {name: columns[name] for name in names if name is not None and name in columns}


def _ids(columns: RawColumns, schema: Schema) -> RawColumn:
    if schema.id is not None and schema.id in columns:
        return columns[schema.id]
    any_column = next(iter(columns.values()))
    return row_numbers(any_column.rows, schema.first_row, any_column.origin)


def _with_test(
    dataset: Dataset, table: TableFile, sample: SampleFile | None, recipe: Recipe
) -> Dataset:
    schema = dataset.schema
    file = Conventions.of(table, schema, recipe, dataset.notes)
    columns = file.columns(table.read(file.own.values(), file.plain)) if file.own else {}
    columns = columns or table.read(table.names[:1])  # outside predictions need no feature
    ids = _ids(columns, schema)
    check_ids(ids)
    order, spelled = row_order(sample, ids) if sample else (np.arange(table.rows), ids.spelled())
    test = parse_features(columns, schema, dataset.notes)
    new_values = NewValues(schema)
    new_values.add(test)
    dataset.notes.extend(new_values.notes(table))
    if dataset.times is None and dataset.fold_codes is None:
        dataset.notes.extend(later_test_notes(dataset.features[: len(dataset.ids)], test))
    return replace(
        dataset,
        schema=file.learned(schema),
        test=test,
        test_ids=spelled,
        order=order,
        submission_format=dataset.submission_format
        or default_submission_format(schema, dataset.metric),
    )
