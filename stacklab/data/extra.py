"""Rows from --extra, which are never scored. They train in every fold, or give features."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.extra_means import fit_extra_features
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.data.checks.copies import extra_copies
from stacklab.data.dataset import Dataset
from stacklab.data.infer.roles import Roles
from stacklab.data.infer.target import TargetSpec, encode_target, labelled_rows
from stacklab.data.inputs import InputFiles
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.read.table import RawColumns, filter_rows
from stacklab.errors import InputError
from stacklab.metrics.objective import Objective
from stacklab.recipe import Kind


def read_extra(
    files: InputFiles, roles: Roles, kinds: dict[str, Kind], target_spec: TargetSpec
) -> RawColumns:
    """The extra rows that have a usable target, under the training file's column names."""
    table, notes = files.extra, files.notes
    if table is None:
        return {}
    with_role = [name for name in (roles.target, roles.weight, roles.group, roles.time) if name]
    in_file = match_names(dict.fromkeys([*with_role, *kinds]), table.names)
    needed = {"target": roles.target, "--time column": roles.time, "--group column": roles.group}
    for role, name in needed.items():
        if name and name not in in_file:
            raise InputError(f"{table} (--extra) lacks the {role} {quote(name)}. Add it there.")
    if absent := [name for name in kinds if name not in in_file]:
        listed = quote_list(absent)
        if len(absent) == len(kinds):
            raise InputError(f"{table} (--extra) has none of the features, such as {listed}.")
        notes.append(f"{table} lacks {listed}, so its rows have missing values there.")
    if roles.weight and roles.weight not in in_file:
        notes.append(f"{table} lacks {quote(roles.weight)}, so its rows get the mean weight.")

    numbers = [in_file[n] for n in in_file if kinds.get(n) == "number" and n not in with_role]
    read = table.read(in_file.values(), numbers)
    columns = {name: read[file_name] for name, file_name in in_file.items()}
    columns = filter_rows(columns, labelled_rows(columns[roles.target], files))
    if not target_spec.classes:
        return columns

    unknown = encode_target(columns[roles.target], target_spec) < 0
    if unknown.any():
        labels = quote_list(columns[roles.target].filter(unknown).distinct()[0].to_pylist())
        if unknown.all():
            raise InputError(
                f"{table} (--extra) has the labels {labels}, but the training file has "
                f"{quote_list(target_spec.classes)}. Use the same labels in both."
            )
        count = count_of(int(unknown.sum()), "row")
        notes.append(f"Left out {count} of {table} whose labels no training row has: {labels}.")
    return filter_rows(columns, ~unknown)


def extra_rows_to_keep(
    files: InputFiles, features: pd.DataFrame, target: Array, n_train: int
) -> Array:
    """A mask over the extra rows, which start at `n_train`: those that copy no training row."""
    is_copy, suspect_more = extra_copies(features, target, n_train)
    if n_copies := int(is_copy.sum()):
        files.notes.append(
            f"Left out {count_of(n_copies, 'row')} of {files.extra}: copies or near copies of "
            "training rows would leak the target into the validation folds."
        )
    if suspect_more:
        files.notes.append(
            f"Rows of {files.extra} are suspiciously similar to training rows. If some are "
            "copies, the scores are too optimistic. Compare with a run without --extra."
        )
    if files.recipe.extra_as != "features" and (n_kept := len(is_copy) - n_copies):
        count = count_of(n_kept, "row")
        files.inferred.append(f"{files.extra} adds {count} to every fold's training data.")
    return ~is_copy


def add_extra_features(dataset: Dataset, files: InputFiles) -> Dataset:
    """As --extra-as asks. Where the extra rows give only features, they then leave the table."""
    use, n_train, schema = files.recipe.extra_as, len(dataset.ids), dataset.schema
    if use == "rows" or len(dataset.target) == n_train:
        return dataset
    objective = Objective(schema.task, len(schema.classes), dataset.metric)
    table, targets = FeatureTable.of(dataset.features), dataset.targets_for(objective)
    usable = _rows_for_means(targets, n_train, files)
    extra = fit_extra_features(
        table, targets, objective.problem, n_train, usable, extra_rows_train=use == "both"
    )
    if extra.copied:
        files.notes.append(
            f"{files.extra} gives no target means for {quote_list(extra.copied)}: its rows with a "
            "training row's value there have that row's target too, so they seem to be copies."
        )
    if extra.columns:
        columns, rows = count_of(len(extra.columns), "column"), count_of(extra.rows, "row")
        files.inferred.append(f"{files.extra} gives the target means of {columns}, from {rows}.")
        dataset = replace(dataset, extra_features=extra)
    elif not extra.copied:
        files.notes.append(
            f"{files.extra} gives no features: it has no column of more than two values that "
            "training rows share."
        )
    return dataset.of_rows(np.arange(n_train)) if use == "features" else dataset


def _rows_for_means(targets: Targets, n_train: int, files: InputFiles) -> Array:
    """Every training row reads the means, so they come from rows that could train for any."""
    train, extra = np.arange(n_train), np.arange(n_train, len(targets))
    usable = targets.may_train_for(train, extra)
    if len(usable) < len(extra):
        which = (
            "share no --group with a training row"
            if targets.times is None
            else "come before every training row by --time, and before any --gap"
        )
        if not len(usable):
            raise InputError(
                f"--extra-as {files.recipe.extra_as} can take target means only from rows that "
                f"{which}, and {files.extra} has none. Pass --extra-as rows."
            )
        count = count_of(len(extra) - len(usable), "row")
        files.notes.append(
            f"The target means leave out {count} of {files.extra}, and take those that {which}."
        )
    usable = usable[targets.scaled_weights[usable] > 0]
    if not len(usable):
        raise InputError(
            f"The rows of {files.extra} that would give features have a --weight of 0."
        )
    return np.asarray(usable)
