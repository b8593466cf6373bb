"""The target: its task, its classes and the metric that scores it."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.dataset import ParseOptions
from stacklab.data.inputs import InputFiles
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.parse.categories import (
    are_numerals,
    category_codes,
    find_categories,
    match_labels,
)
from stacklab.data.parse.columns import in_ticks, infer_parse_options
from stacklab.data.parse.numbers import LARGEST, are_missing, matches, parse_numbers
from stacklab.data.read.arrow import ordered_categories
from stacklab.data.read.limits import check_limit
from stacklab.data.read.table import RawColumn
from stacklab.data.submission.sample import SampleFile
from stacklab.data.submission.spelling import yes_or_no
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric
from stacklab.metrics.lookup import metric_named
from stacklab.recipe import Recipe, Task

_MAX_CLASSES = 20  # a target with more different whole numbers than this is regressed


@dataclass(frozen=True)
class TargetSpec:
    task: Task
    classes: tuple[str, ...]
    metric: Metric
    reading: ParseOptions = field(default_factory=ParseOptions)  # of a regression's target


def missing_targets(column: RawColumn) -> Array:
    parsed = parse_numbers(column)
    if parsed.unparsed.sum() <= np.isfinite(parsed.values).sum():
        return np.asarray(~(np.abs(parsed.values) <= LARGEST) & ~parsed.unparsed)
    texts, codes = column.distinct()
    may_be_class = matches(texts, r"(?i)^(na|none|nil|missing|-+)$")  # among words
    return np.asarray((are_missing(texts) & ~may_be_class)[codes])


def labelled_rows(column: RawColumn, files: InputFiles) -> Array:
    """Which rows have a target. Without --drop-unlabelled, all rows must have one."""
    missing = missing_targets(column)
    if missing.all():
        raise InputError(
            f"{column.file.name} has no value in {quote(column.name)}. Check --target."
        )
    if missing.any():
        count = count_of(int(missing.sum()), "row")
        if not files.recipe.drop_unlabelled:
            advice = "Pass --drop-unlabelled to leave such rows out."
            column.reject(missing, f"is not a usable target ({count} in all). {advice}")
        files.notes.append(f"Left out {count} of {column.file.name} without a target.")
    return np.asarray(~missing)


def infer_target(column: RawColumn, files: InputFiles) -> TargetSpec:
    recipe, inferred = files.recipe, files.inferred
    requested = metric_named(recipe.metric) if recipe.metric else None
    if len(column.distinct()[0]) < 2:
        raise _constant_target_error(column)
    is_regression, reason = _is_regression(column, files, requested)
    classes = () if is_regression else _find_classes(column, recipe, files.notes)
    if requested and requested.fitted == "cuts":
        classes = _in_order(classes, ordered_categories(files.train, column.name))
    task: Task = "regression" if is_regression else "binary" if len(classes) == 2 else "multiclass"
    if recipe.task == "binary" and task != "binary":
        raise InputError(
            f"--task binary needs two classes, and {quote(column.name)} has {len(classes):,}: "
            f"{quote_list(classes)}."
        )
    if recipe.task != task:
        inferred.append(f"The task is {task}: {reason}.")
    if recipe.positive is not None:
        classes = _positive_last(classes, recipe.positive, task)
    elif task == "binary":
        inferred.append(f"The positive class is {quote(classes[1])}: it sorts last (--positive).")
    if is_regression and _yes_as_one(column) is not None:
        files.notes.append(
            f"{quote(column.name)} is regressed, with 1 for yes and 0 for no. If the host wants "
            "labels, --metric accuracy suits them better."
        )
    reading = infer_parse_options("number", [column], []) if is_regression else ParseOptions()
    return TargetSpec(task, classes, _find_metric(column, task, classes, files), reading)


def _find_metric(
    column: RawColumn, task: Task, classes: tuple[str, ...], files: InputFiles
) -> Metric:
    name, notes = files.recipe.metric, files.notes
    if not name:
        name, reason = _default_metric(task, classes, files.sample)
        files.inferred.append(f"The metric is {name}: {reason} (--metric).")
    metric = metric_named(name, task)
    if task not in metric.tasks:
        raise InputError(
            f"{metric.name} scores {' or '.join(metric.tasks)} tasks, and this one is {task}. "
            "Pass another --metric or --task."
        )
    if metric.needs == "ranking" and (spaced := quote_list(c for c in classes if " " in c)):
        notes.append(f"{metric.name} separates labels by spaces, but these contain some: {spaced}.")
    if metric.fitted == "cuts" and task == "multiclass" and parse_numbers(column).unparsed.any():
        notes.append(f"{metric.name} takes the classes in this order: {quote_list(classes, 20)}.")
    return metric


def encode_target(column: RawColumn, target_spec: TargetSpec) -> Array:
    """The values, or the class codes with -1 for a label that training does not have."""
    if target_spec.task != "regression":
        texts, rows = column.distinct()
        return np.asarray(match_labels(texts, target_spec.classes)[rows])
    parsed, metric = parse_numbers(column), target_spec.metric
    if parsed.unparsed.all() and (values := _yes_as_one(column)) is not None:
        return values
    advice = "Fix the value, or check --target, --task and --metric."
    column.reject(parsed.unparsed, f"is not a number, and regression needs numbers. {advice}")
    if metric.loss == "log":
        advice = "Pass another --metric, such as rmse."
        column.reject(parsed.values < 0, f"is negative, which {metric.name} cannot score. {advice}")
    return in_ticks(parsed.values, column, target_spec.reading)


def _yes_as_one(column: RawColumn) -> Array | None:
    """For words such as Yes and No, which some hosts score as numbers."""
    texts, rows = column.distinct()
    meanings = yes_or_no(texts.to_pylist()) if len(texts) <= 6 and not are_numerals(texts) else None
    return None if meanings is None else np.array(meanings, float)[rows]


def _constant_target_error(column: RawColumn) -> InputError:
    return InputError(
        f"The target {quote(column.name)} is {column.quoted(0)} in every row of "
        f"{column.file.name}, so there is nothing to learn. Check --target."
    )


def _is_regression(column: RawColumn, files: InputFiles, metric: Metric | None) -> tuple[bool, str]:
    """Whether the task is regression, and the reason."""
    sample, recipe = files.sample, files.recipe
    if metric and metric.fitted == "cuts":
        return False, f"{metric.name} is a metric for ordered classes"
    parsed = parse_numbers(column)
    values = np.unique(parsed.values[~parsed.unparsed])
    count = len(values) + len(column.filter(parsed.unparsed).distinct()[0])
    n_values = f"{quote(column.name)} has {count:,} different values"
    if recipe.task:
        return recipe.task == "regression", n_values
    if metric and metric.tasks == ("regression",):
        return True, f"{metric.name} is a regression metric"
    if (metric and "regression" not in metric.tasks) or count == 2 or parsed.unparsed.mean() > 0.5:
        return False, n_values
    if column.name in files.train.categorical:
        return False, f"{quote(column.name)} has a dtype for labels"
    names_target = sample and match_names([column.name], sample.prediction_names)
    if sample and len(sample.predictions) > 1 and not names_target:
        return False, f"{sample.name} has a column for each class"
    if (values % 1 != 0).any():
        return True, f"{quote(column.name)} has non-integer values"
    if sample and _has_fractions(sample):
        return True, f"{sample.name} has non-integer values"
    if sample and len(values) <= len(column.rows) / 2 and _labels_per_row(sample) > 1:
        return False, f"{sample.name} ranks labels"
    max_classes = min(_MAX_CLASSES, max(3, len(column.rows) / 2))
    return len(values) > max_classes, f"{n_values} (--task)"


def _find_classes(column: RawColumn, recipe: Recipe, notes: list[str]) -> tuple[str, ...]:
    check_limit("classes", len(column.distinct()[0]), f"The target {quote(column.name)}")
    classes = find_categories([column], notes)
    if len(classes) < 2:
        raise _constant_target_error(column)
    counts = np.bincount(category_codes(column, classes))
    if counts.max() == 1 and len(counts) > 2:
        raise InputError(
            f"No two rows have the same {quote(column.name)}. Check --target. If it is a "
            "quantity, pass --task regression and a metric such as rmse."
        )
    if rare := quote_list(classes[code] for code in np.flatnonzero(counts < recipe.folds)):
        notes.append(f"Rare classes, with fewer rows than the {recipe.folds} folds: {rare}.")
    return classes


def _in_order(classes: tuple[str, ...], order: list[str]) -> tuple[str, ...]:
    places = match_labels(classes, order) if order else np.arange(len(classes))
    return tuple(classes[code] for code in np.argsort(places))


def _positive_last(classes: tuple[str, ...], positive: str, task: Task) -> tuple[str, ...]:
    if task != "binary":
        raise InputError(f"--positive is for binary tasks, and this one is {task}.")
    code = match_labels([positive.strip()], classes)[0]
    if code < 0:
        raise InputError(
            f"--positive {quote(positive)} is not a label. Choose from {quote_list(classes)}."
        )
    return classes if code == 1 else classes[::-1]


def _default_metric(
    task: Task, classes: tuple[str, ...], sample: SampleFile | None
) -> tuple[str, str]:
    if task == "regression":
        return "rmse", "the default for regression"
    if sample is None:
        return "accuracy", "the default for classification"
    if len(sample.predictions) > 1:
        return "logloss", f"{sample.name} has a column for each class"
    is_label = category_codes(sample.predictions[0], classes) >= 0
    if not is_label.all():
        if (top := _labels_per_row(sample)) > 1:
            return f"map@{top}", f"{sample.name} ranks {top} labels in each row"
        if task == "binary":
            is_number = np.isfinite(parse_numbers(sample.predictions[0]).values)
            if is_number.mean() > 0.5 and (is_number & ~is_label).any():
                held = "probabilities" if _has_fractions(sample) else "numbers that are no labels"
                return "auc", f"{sample.name} holds {held}"
    return "accuracy", f"{sample.name} holds labels"


def _has_fractions(sample: SampleFile) -> bool:
    values = parse_numbers(sample.predictions[0]).values
    return bool((values[np.isfinite(values)] % 1 != 0).any())


def _labels_per_row(sample: SampleFile) -> int:
    """The fewest words in any of the sample's first rows."""
    words = pc.utf8_split_whitespace(sample.predictions[0].values[:100])
    return int(pc.min(pc.list_value_length(words)).as_py())
