"""Data with several targets. Each is loaded as if the files had no other, but shares its folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import SharedRows, Targets
from stacklab.data.infer.roles import Roles
from stacklab.data.infer.target import encode_target, infer_target, labelled_rows, missing_targets
from stacklab.data.inputs import InputFiles
from stacklab.data.names import match_names, quote, quote_list, resolve_column
from stacklab.data.parse.categories import category_codes, find_categories
from stacklab.data.parse.fold_columns import parse_groups
from stacklab.data.parse.numbers import parse_numbers
from stacklab.data.read.added import without_columns
from stacklab.data.read.table import RawColumn, TableFile
from stacklab.data.submission.joint_format import JointFormat
from stacklab.data.submission.target_columns import columns_by_target, with_header
from stacklab.data.summary import TargetSummary
from stacklab.errors import InputError, for_the_target
from stacklab.metrics.lookup import metric_named
from stacklab.recipe import Recipe

_MOST_CLASSES = 20  # a target with more different values takes no part in stratifying


def without_other_targets(files: InputFiles) -> InputFiles:
    """The files as one of several targets sees them. No other target can become a feature."""
    recipe, train = files.recipe, files.train
    if not recipe.all_targets:
        return files
    targets = [resolve_column(name, train.names, "all-targets") for name in recipe.all_targets]
    target = resolve_column(recipe.target or "", targets, "all-targets")
    others = [name for name in targets if name != target]

    def without_others(table: TableFile | None) -> TableFile | None:
        return table and without_columns(table, match_names(others, table.names).values())

    sample, extra = files.sample, without_others(files.extra)
    if sample:
        indexes = columns_by_target(sample, targets, files.notes)[target]
        sample = with_header(sample, targets).with_predictions(indexes)
    in_extra = match_names(targets, files.extra.names) if files.extra else {}
    if in_extra and target not in in_extra:
        files.notes.append(f"{extra} (--extra) lacks this target, so it is not used here.")
        extra = None
    of_others = match_names(recipe.kind, others)
    kinds = {name: kind for name, kind in recipe.kind.items() if name not in of_others}
    return replace(
        files,
        recipe=recipe.model_copy(update={"kind": kinds}),
        train=without_columns(train, others),
        test=without_others(files.test),
        extra=extra,
        sample=sample,
        all_targets=train.read(targets),
    )


def shared_rows(files: InputFiles, roles: Roles) -> SharedRows | None:
    """Folds by time or from a column are the same for all targets without this."""
    if not files.all_targets or roles.time or roles.fold or files.recipe.group_copies:
        return None
    groups = parse_groups([files.train.column(roles.group)], []) if roles.group else None
    strata = _rarest_labels(list(files.all_targets.values()))
    labelled = ~missing_targets(files.all_targets[roles.target])
    return SharedRows(Targets(strata, groups=groups), np.flatnonzero(labelled))


def _rarest_labels(columns: Sequence[RawColumn]) -> Array:
    """A code for each row's rarest label, of any target. Having no value counts as a label."""
    n_rows = len(columns[0].rows)
    strata, sizes = np.zeros(n_rows, int), np.full(n_rows, n_rows)
    for column in columns:
        missing = missing_targets(column)
        labels = find_categories([column.filter(~missing)])
        codes = category_codes(column, labels) + 1 if len(labels) <= _MOST_CLASSES else 1
        codes = np.where(missing, 0, codes)
        counts = np.bincount(codes)[codes]
        strata = np.where(counts < sizes, strata.max() + 1 + codes, strata)
        sizes = np.minimum(counts, sizes)
    return np.asarray(np.unique(strata, return_inverse=True)[1])


def describe_targets(files: InputFiles, recipes: Mapping[str, Recipe]) -> list[TargetSummary]:
    """Quicker than loading each, and it refuses most of what that would."""
    summaries = []
    for name, recipe in recipes.items():
        own = without_other_targets(replace(files, recipe=recipe, notes=[], inferred=[]))
        with for_the_target(name):
            column = own.all_targets[name]
            column = column.filter(labelled_rows(column, own))
            if recipe.metric and recipe.metric == files.recipe.metric and not recipe.task:
                _refuse_quantity_as_classes(column, own)
            target_spec = infer_target(column, own)
            encode_target(column, target_spec)
        summaries.append(
            TargetSummary(name=name, task=target_spec.task, metric=target_spec.metric.name)
        )
    _refuse_multilabel_f1(summaries, files.recipe)
    return summaries


def _refuse_multilabel_f1(targets: Sequence[TargetSummary], recipe: Recipe) -> None:
    """Taken target by target, these also count the negative class, and come out far higher."""
    is_multilabel = all(target.task == "binary" for target in targets)
    is_shared = recipe.metric and not {",", "="} & set(recipe.metric)
    if is_multilabel and is_shared and (name := targets[0].metric).startswith("f1_"):
        raise InputError(
            f"Each target is scored alone, so {name} would not be the multilabel score of that "
            "name. Pass --metric f1: its mean over the targets is their macro F1."
        )


def _refuse_quantity_as_classes(column: RawColumn, files: InputFiles) -> None:
    """One --metric for all may have been meant for the other targets."""
    metric = metric_named(files.recipe.metric or "")
    unscored = replace(files, recipe=files.recipe.replace(metric=None, positive=None), sample=None)
    if "regression" not in metric.tasks and infer_target(column, unscored).task == "regression":
        other = next(name for name in files.all_targets if name != column.name)
        raise InputError(
            f"{quote(column.name)} looks like a quantity, and {metric.name} scores classes. Name "
            f"each target's metric, as in --metric {other}={metric.name},{column.name}=rmse."
        )


def infer_joint_format(files: InputFiles, targets: Sequence[str]) -> JointFormat:
    if not (sample := files.sample):
        return JointFormat(targets=tuple(targets))
    columns = tuple(with_header(sample, targets).header or ())
    has_header = sample.header is not None
    return JointFormat(targets=tuple(targets), columns=columns, header=has_header, sep=sample.sep)


def one_hot_notes(columns: Mapping[str, RawColumn]) -> list[str]:
    """A host would score such columns as one target, which is a harder task."""
    if len(columns) < 2:
        return []
    values = np.column_stack([parse_numbers(column).values for column in columns.values()])
    if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
        return []
    return [
        f"Exactly one of {quote_list(columns)} is 1 in each row, so they may be the classes of one "
        "target. Here each is predicted and scored alone: a row's predictions need not add up to "
        "1, and the mean score is better than that of a choice among all classes."
    ]
