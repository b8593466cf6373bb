"""The target: its task, its classes and the metric that scores it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.names import count_of, match_names, quote, quote_list
from stacklab.data.parse.categories import category_codes, find_levels, match_categories
from stacklab.data.parse.numbers import LARGEST, are_missing, matches, parse_numbers
from stacklab.data.read.limits import check_limit
from stacklab.data.read.table import RawColumn
from stacklab.data.submission.sample import SampleFile
from stacklab.errors import InputError
from stacklab.metrics.builtin import Metric
from stacklab.metrics.lookup import metric_named
from stacklab.recipe import Recipe, Task

_MOST_GRADES = 20  # whole numbers with more different values than this are amounts


@dataclass(frozen=True)
class TargetSpec:
    """What is asked of a model, and how its answers are scored."""

    task: Task
    classes: tuple[str, ...]
    metric: Metric


def labelled_rows(column: RawColumn, recipe: Recipe, notes: list[str]) -> Array:
    """Which rows have a target. Any that has none is refused, short of --drop-unlabelled."""
    parsed = parse_numbers(column)
    if parsed.unparsed.sum() <= np.isfinite(parsed.values).sum():
        missing = ~(np.abs(parsed.values) <= LARGEST) & ~parsed.unparsed
    else:  # among words, these may well be classes
        texts, codes = column.distinct()
        missing = (are_missing(texts) & ~matches(texts, r"(?i)^(na|none|nil|missing|-+)$"))[codes]
    if missing.all():
        raise InputError(
            f"{column.origin.name} has no value in {quote(column.name)}. Check --target."
        )
    if missing.any():
        first, count = int(missing.argmax()), count_of(int(missing.sum()), "row")
        if not recipe.drop_unlabelled:
            value = column.quoted(first).replace("''", "blank")
            raise InputError(
                f"{column.where(first)}: the target is {value} ({count} in all). "
                "Pass --drop-unlabelled to leave such rows out."
            )
        notes.append(f"Left out {count} of {column.origin.name} without a target.")
    return np.asarray(~missing)


def infer_target(
    column: RawColumn,
    sample: SampleFile | None,
    recipe: Recipe,
    inferred: list[str],
    notes: list[str],
) -> TargetSpec:
    asked = metric_named(recipe.metric) if recipe.metric else None
    if len(column.distinct()[0]) < 2:
        raise _one_value(column)
    regress, why = _is_regression(column, sample, recipe, asked)
    classes = () if regress else _classes(column, recipe, notes)
    task: Task = "regression" if regress else "binary" if len(classes) == 2 else "multiclass"
    if recipe.task == "binary" and task != "binary":
        raise InputError(
            f"--task binary needs two classes, and {quote(column.name)} has {len(classes):,}: "
            f"{quote_list(classes)}."
        )
    if recipe.task != task:
        inferred.append(f"The task is {task}: {why}.")
    if recipe.positive is not None:
        classes = _positive_last(classes, recipe.positive, task)
    elif task == "binary":
        inferred.append(f"The positive class is {quote(classes[1])}: it sorts last (--positive).")
    name = recipe.metric
    if not name:
        name, why = _usual_metric(task, classes, sample)
        inferred.append(f"The metric is {name}: {why} (--metric).")
    metric = metric_named(name, task)
    if task not in metric.tasks:
        raise InputError(
            f"{metric.name} scores {' or '.join(metric.tasks)} tasks, and this one is {task}. "
            "Pass another --metric or --task."
        )
    if metric.needs == "ranking" and (spaced := [label for label in classes if " " in label]):
        notes.append(
            f"{metric.name} puts spaces between labels, and {quote_list(spaced)} hold spaces."
        )
    if metric.fitted == "cuts" and task == "multiclass" and parse_numbers(column).unparsed.any():
        notes.append(f"{metric.name} takes the grades in this order: {quote_list(classes, 20)}.")
    return TargetSpec(task, classes, metric)


def encode_target(column: RawColumn, target_spec: TargetSpec) -> Array:
    """The values, or the class codes with -1 for a label that training does not have."""
    if target_spec.task != "regression":
        return category_codes(column, target_spec.classes)
    parsed = parse_numbers(column)
    if parsed.unparsed.any():
        row = int(parsed.unparsed.argmax())
        raise InputError(
            f"{column.where(row)}: regression needs numbers, not {column.quoted(row)}. "
            "Mend it, or check --target, --task and --metric."
        )
    if target_spec.metric.loss == "log" and (parsed.values < 0).any():
        row = int((parsed.values < 0).argmax())
        raise InputError(
            f"{column.where(row)}: {target_spec.metric.name} cannot score the negative target "
            f"{column.quoted(row)}. Pass another --metric, such as rmse."
        )
    return parsed.values


def _one_value(column: RawColumn) -> InputError:
    return InputError(
        f"The target {quote(column.name)} is {column.quoted(0)} in every row of "
        f"{column.origin.name}, so there is nothing to learn. Check --target."
    )


def _is_regression(
    column: RawColumn, sample: SampleFile | None, recipe: Recipe, metric: Metric | None
) -> tuple[bool, str]:
    if metric and metric.fitted == "cuts":
        return False, f"{metric.name} scores ordered classes"
    parsed = parse_numbers(column)
    values = np.unique(parsed.values[~parsed.unparsed])
    count = len(values) + len(column.take(parsed.unparsed).distinct()[0])
    has = f"{quote(column.name)} has {count:,} different values"
    if recipe.task:
        return recipe.task == "regression", has
    if metric and metric.tasks == ("regression",):
        return True, f"{metric.name} scores amounts"
    if (metric and "regression" not in metric.tasks) or count == 2 or parsed.unparsed.mean() > 0.5:
        return False, has
    if sample and len(sample.answers) > 1 and not match_names([column.name], sample.answer_names):
        return False, f"{sample.name} has a column for each class"
    if (values % 1 != 0).any():
        return True, f"{quote(column.name)} holds fractions"
    if sample and _holds_fractions(sample):
        return True, f"{sample.name} holds fractions"
    if sample and len(values) <= len(column.rows) / 2 and _ranked(sample) > 1:
        return False, f"{sample.name} ranks labels"
    return len(values) > min(_MOST_GRADES, max(3, len(column.rows) / 2)), f"{has} (--task)"


def _classes(column: RawColumn, recipe: Recipe, notes: list[str]) -> tuple[str, ...]:
    advice = "If it is an amount, pass --task regression and a metric such as rmse."
    check_limit("classes", len(column.distinct()[0]), f"The target {quote(column.name)}", advice)
    levels = find_levels([column])
    if len(levels.names) < 2:
        raise _one_value(column)
    if levels.merged:
        other, name = map(quote, levels.merged)
        notes.append(f"In the target, spellings like {other} count as {name}.")
    counts = np.bincount(category_codes(column, levels.names))
    if counts.max() == 1 and len(counts) > 2:
        raise InputError(
            f"No two rows have the same {quote(column.name)}. Check --target. {advice}"
        )
    if len(rare := np.flatnonzero(counts < recipe.folds)):
        names = quote_list(levels.names[code] for code in rare)
        notes.append(f"Rare classes, with fewer rows than the {recipe.folds} folds: {names}.")
    return levels.names


def _positive_last(classes: tuple[str, ...], positive: str, task: Task) -> tuple[str, ...]:
    if task != "binary":
        raise InputError(f"--positive is for binary tasks, and this one is {task}.")
    code = match_categories(pa.array([positive.strip()]), pa.array(classes))[0]
    if code < 0:
        raise InputError(
            f"--positive {quote(positive)} is not a label. Choose from {quote_list(classes)}."
        )
    return classes if code == 1 else classes[::-1]


def _usual_metric(
    task: Task, classes: tuple[str, ...], sample: SampleFile | None
) -> tuple[str, str]:
    if task == "regression":
        return "rmse", "the usual one for regression"
    if sample is None:
        return "accuracy", "the usual one for classes"
    if len(sample.answers) > 1:
        return "logloss", f"{sample.name} has a column for each class"
    if (category_codes(sample.answers[0], classes) < 0).any():
        if (top := _ranked(sample)) > 1:
            return f"map@{top}", f"{sample.name} ranks {top} labels in each row"
        if task == "binary" and np.isfinite(parse_numbers(sample.answers[0]).values).all():
            return "auc", f"{sample.name} holds probabilities"
    return "accuracy", f"{sample.name} holds labels"


def _holds_fractions(sample: SampleFile) -> bool:
    values = parse_numbers(sample.answers[0]).values
    return bool((values[np.isfinite(values)] % 1 != 0).any())


def _ranked(sample: SampleFile) -> int:
    """How many words every row has."""
    words = pc.utf8_split_whitespace(sample.answers[0].values[:100])
    return int(pc.min(pc.list_value_length(words)).as_py())
