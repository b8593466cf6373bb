"""Reading a recipe's files into a data set, and new rows as its test file was read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.checks.copies import copy_groups, copy_warnings, seen_row_warnings
from stacklab.data.checks.drift import time_order_warnings
from stacklab.data.checks.leaks import leak_warnings
from stacklab.data.dataset import Dataset, ParseOptions, Schema, ScoringColumns
from stacklab.data.derived import NOTHING_DERIVED, DerivedColumns
from stacklab.data.extra import add_extra_features, extra_rows_to_keep, read_extra
from stacklab.data.features.apply import AppliedFunction, apply_function
from stacklab.data.frames import with_trained_types
from stacklab.data.infer.roles import Roles, assign_roles, feature_kinds
from stacklab.data.infer.target import TargetSpec, encode_target, infer_target, labelled_rows
from stacklab.data.inputs import InputFiles, open_inputs
from stacklab.data.join.apply import join_side_tables
from stacklab.data.join.side_table import own_features
from stacklab.data.labels import label_type_of, read_test_labels
from stacklab.data.names import match_names, resolve_column
from stacklab.data.parse.columns import infer_all_parse_options, parse_features
from stacklab.data.parse.fold_columns import add_fold_columns, group_copies
from stacklab.data.parse.new_rows import NewRowParser
from stacklab.data.read.formats import open_table
from stacklab.data.read.limits import release_arrow_memory
from stacklab.data.read.table import RawColumns, TableFile, filter_rows
from stacklab.data.several_targets import one_hot_notes, shared_rows, without_other_targets
from stacklab.data.sources import source_at
from stacklab.data.submission.ids import ids_of
from stacklab.data.submission.sample import row_order
from stacklab.data.submission.sample_format import infer_submission_format
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe
from stacklab.user_code.features import feature_code

MOST_NOTES = 30
_MAX_CHUNK_CELLS = 20_000_000


def load(recipe: Recipe) -> Dataset:
    with open_inputs(recipe) as files:
        return dataset_of(*files_for_target(files))


def files_for_target(files: InputFiles) -> tuple[InputFiles, Roles, AppliedFunction | None]:
    """As the models will see them: without other targets, and with the columns that are added."""
    files = join_side_tables(without_other_targets(files))
    if reference := feature_code(files.recipe).function:
        return apply_function(files, reference)
    return files, assign_roles(files), None


def dataset_of(files: InputFiles, roles: Roles, applied: AppliedFunction | None) -> Dataset:
    train = _read_train(files, roles)
    target_spec = infer_target(train[roles.target], files)
    kinds = feature_kinds(train, roles, files)
    extra = read_extra(files, roles, kinds, target_spec)
    schema = _infer_schema(files, roles, target_spec, kinds, [train, extra])
    form = infer_submission_format(files, schema, target_spec.metric, train[roles.target])
    dataset = _parse_training_rows(files, roles, schema, target_spec, train, extra, applied)
    if files.test:
        dataset = _add_test_rows(replace(dataset, submission_format=form), files.test, files)
    dataset = _check_copies(dataset, files, applied, train[roles.target].rows)
    dataset = add_extra_features(dataset, files)
    _shorten(files.notes)
    return dataset


def read_rows(
    path: Path,
    schema: Schema,
    recipe: Recipe,
    chunk_rows: int = 100_000,
    notes: list[str] | None = None,
    derived: DerivedColumns = NOTHING_DERIVED,
) -> Iterator[tuple[Array | None, pd.DataFrame]]:
    """The ids and features of new rows, chunk by chunk, in the file's order. Ids are optional."""
    names, notes = derived.inputs(schema.kinds), [] if notes is None else notes
    with release_arrow_memory(), open_table(source_at(path), recipe, names) as opened:
        table = derived.add_to_table(opened, schema, recipe, notes)
        if len(match_names(schema.id_names, table.names)) < len(schema.id_names):
            schema = schema.model_copy(update={"id": None})
        parser = NewRowParser(table, schema, recipe, notes)
        size = max(1, min(chunk_rows, _MAX_CHUNK_CELLS // len(parser.in_file)))
        for columns in parser.chunks(size):
            ids = ids_of(columns, schema.id_names).to_numpy() if schema.id else None
            yield ids, parser.parse(columns)
        parser.note_new_categories()


def column_named(name: str, schema: Schema) -> str:
    """The feature that a recipe means by `name`."""
    if name in (schema.target, *schema.id_names) and name not in schema.kinds:
        role = "target" if name == schema.target else "id"
        raise InputError(f"{name!r} is the {role}, so a model cannot read it.")
    return resolve_column(name, list(schema.kinds))


def _read_train(files: InputFiles, roles: Roles) -> RawColumns:
    """The labelled rows of the columns that the run uses."""
    no_role = ("feature", "dropped", "train only")
    with_role = [name for name, role in roles.by_column.items() if role not in no_role]
    maybe_numbers = {name for name in roles.features if roles.kinds.get(name) in (None, "number")}
    names = dict.fromkeys([*with_role, *roles.features])
    columns = files.train.read(names, maybe_numbers - set(with_role))
    return filter_rows(columns, labelled_rows(columns[roles.target], files))


def _infer_schema(
    files: InputFiles,
    roles: Roles,
    target_spec: TargetSpec,
    kinds: dict[str, Kind],
    tables: list[RawColumns],
) -> Schema:
    readings = infer_all_parse_options(kinds, tables, files.notes)
    if target_spec.reading != ParseOptions():
        readings[roles.target] = target_spec.reading
    return Schema(
        target=roles.target,
        id=roles.id,
        joint_id=roles.id_names if len(roles.id_names) > 1 else (),
        task=target_spec.task,
        classes=target_spec.classes,
        kinds=kinds,
        readings=readings,
        first_row=files.sample.rows.first if files.sample else 0,
        sep=files.train.sep,
        decimal=files.train.info.decimal,
        new_is_missing=False,
    )


def _parse_training_rows(
    files: InputFiles,
    roles: Roles,
    schema: Schema,
    target_spec: TargetSpec,
    train: RawColumns,
    extra: RawColumns,
    applied: AppliedFunction | None,
) -> Dataset:
    notes = files.notes
    ids = pd.arrays.ArrowExtensionArray(ids_of(train, schema.id_names).values)
    target = encode_target(train[roles.target], target_spec)
    fold_columns = [roles.fold_columns(train)]  # taken first: parsing frees the features' cells
    features = parse_features(train, schema, notes)
    notes += one_hot_notes(files.all_targets)
    notes += leak_warnings(features, target, is_classification=bool(schema.classes))

    if extra:
        extra_fold_columns = roles.fold_columns(extra)
        target = np.r_[target, encode_target(extra[roles.target], target_spec)]
        features = pd.concat([features, parse_features(extra, schema, notes)], ignore_index=True)
        rows = train[roles.target].rows, extra[roles.target].rows
        originals = applied.original_rows(*rows) if applied else features
        own = own_features(originals, files.side_tables)
        keep_extra = extra_rows_to_keep(files, own, target, len(ids))
        if not keep_extra.all():
            keep = np.r_[np.ones(len(ids), bool), keep_extra]
            features, target = features[keep].reset_index(drop=True), target[keep]
        if keep_extra.any():
            fold_columns.append(filter_rows(extra_fold_columns, keep_extra))

    dataset = Dataset(
        name=files.name,
        schema=schema,
        metric=target_spec.metric,
        features=features,
        target=target,
        ids=ids,
        unused=[n for n in (*files.train.names, *files.all_targets) if n not in schema.kinds],
        inferred=files.inferred,
        notes=notes,
        shared_rows=shared_rows(files, roles),
        has_sample=files.sample is not None,
        label_type=label_type_of(schema.classes, files.train.type_of(roles.target)),
        function=applied.record if applied else None,
        function_rows=applied.rows if applied else b"",
        side_tables=files.side_tables,
    )
    return add_fold_columns(dataset, fold_columns, roles, files.recipe)


def _add_test_rows(dataset: Dataset, table: TableFile, files: InputFiles) -> Dataset:
    if not dataset.function:  # which has read all the files in training's types
        table = with_trained_types(table, files.train, dataset.schema, files.recipe, files.notes)
    parser = NewRowParser(table, dataset.schema, files.recipe, files.notes)
    columns = parser.read()
    ids = ids_of(columns, dataset.schema.id_names, dataset.schema.first_row)
    order, test_ids = row_order(files.sample, ids)
    test = parser.parse(columns)
    parser.note_new_categories()
    if dataset.times is None and dataset.fold_codes is None:
        files.notes.extend(time_order_warnings(dataset.features[: len(dataset.ids)], test))
    schema = parser.updated_schema()
    labels = read_test_labels(
        table, schema, dataset.metric, ScoringColumns.of(files.recipe), files.notes
    )
    if labels:
        labelled = test.iloc[labels.rows], labels.targets.target
        files.notes.extend(seen_row_warnings(dataset.features, dataset.target, *labelled))
    return replace(
        dataset, schema=schema, test=test, test_ids=test_ids, order=order, test_labels=labels
    )


def _check_copies(
    dataset: Dataset, files: InputFiles, applied: AppliedFunction | None, rows: Array
) -> Dataset:
    """Only the training `rows` are searched, since extra rows that copy them were left out."""
    train = slice(len(rows))
    features, target, test = dataset.features[train], dataset.target[train], dataset.test
    if applied:  # a column that it makes from the id would hide them
        features, test = applied.original_rows(rows), applied.original_test
    own = own_features(features, files.side_tables)  # so may one that is joined by it
    searched = [features] if own is features else [own, features]
    if files.recipe.group_copies:
        return _group_copies(dataset, [copy_groups(table, target) for table in searched])
    groups = dataset.groups if dataset.fold_codes is None else dataset.fold_codes
    for table in searched if dataset.times is None else ():
        compared = None if test is None else test[table.columns]
        if warnings := copy_warnings(table, target, groups, compared):
            files.notes.extend(warnings)
            break
    return dataset


def _group_copies(dataset: Dataset, found: list[Array]) -> Dataset:
    n_repeated = int(np.any([np.bincount(copies)[copies] > 1 for copies in found], axis=0).sum())
    if not n_repeated:
        dataset.inferred.append("No training row has a copy (--group-copies).")
        return dataset
    dataset.inferred.append(f"{n_repeated:,} training rows stay in one fold with their copies.")
    for copies in found:
        dataset = replace(dataset, groups=group_copies(dataset, copies))
    return dataset


def _shorten(notes: list[str]) -> None:
    """A note may have come twice: a file may be joined twice, and --features reads cells too."""
    notes[:] = dict.fromkeys(notes)
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"There are {len(notes) - MOST_NOTES:,} more notes on the data."]
