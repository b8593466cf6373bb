"""The target: its task, its classes and the metric that scores it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.data.categories import codes_of, levels_of, places
from stacklab.data.cells import Cells
from stacklab.data.limits import within
from stacklab.data.names import counted, listed, matched, shown
from stacklab.data.numbers import LARGEST, are_gaps, matches, parse_numbers
from stacklab.data.sample import SampleFile
from stacklab.engine.metrics import Metric
from stacklab.engine.scorers import metric_named
from stacklab.errors import InputError
from stacklab.models.rows import Array
from stacklab.recipe import Recipe, Task

_MOST_GRADES = 20  # whole numbers with more different values than this are amounts


@dataclass(frozen=True)
class Question:
    """What is asked of a model, and how its answers are scored."""

    task: Task
    classes: tuple[str, ...]
    metric: Metric


def labelled(cells: Cells, recipe: Recipe, notes: list[str]) -> Array:
    """Which rows have a target. Any that has none is refused, short of --drop-unlabelled."""
    parsed = parse_numbers(cells)
    if parsed.strays.sum() <= np.isfinite(parsed.values).sum():
        missing = ~(np.abs(parsed.values) <= LARGEST) & ~parsed.strays
    else:  # among words, these may well be classes
        texts, codes = cells.distinct()
        missing = (are_gaps(texts) & ~matches(texts, r"(?i)^(na|none|nil|missing|-+)$"))[codes]
    if missing.all():
        raise InputError(
            f"{cells.origin.name} has no value in {shown(cells.name)}. Check --target."
        )
    if missing.any():
        first, count = int(missing.argmax()), counted(int(missing.sum()), "row")
        if not recipe.drop_unlabelled:
            value = cells.quoted(first).replace("''", "blank")
            raise InputError(
                f"{cells.where(first)}: the target is {value} ({count} in all). "
                "Pass --drop-unlabelled to leave such rows out."
            )
        notes.append(f"Left out {count} of {cells.origin.name} without a target.")
    return np.asarray(~missing)


def goal_of(
    cells: Cells, sample: SampleFile | None, recipe: Recipe, inferred: list[str], notes: list[str]
) -> Question:
    asked = metric_named(recipe.metric) if recipe.metric else None
    if len(cells.distinct()[0]) < 2:
        raise _one_value(cells)
    regress, why = _is_regression(cells, sample, recipe, asked)
    classes = () if regress else _classes(cells, recipe, notes)
    task: Task = "regression" if regress else "binary" if len(classes) == 2 else "multiclass"
    if recipe.task == "binary" and task != "binary":
        raise InputError(
            f"--task binary needs two classes, and {shown(cells.name)} has {len(classes):,}: "
            f"{listed(classes)}."
        )
    if recipe.task != task:
        inferred.append(f"The task is {task}: {why}.")
    if recipe.positive is not None:
        classes = _positive_last(classes, recipe.positive, task)
    elif task == "binary":
        inferred.append(f"The positive class is {shown(classes[1])}: it sorts last (--positive).")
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
        notes.append(f"{metric.name} puts spaces between labels, and {listed(spaced)} hold spaces.")
    if metric.fitted == "cuts" and task == "multiclass" and parse_numbers(cells).strays.any():
        notes.append(f"{metric.name} takes the grades in this order: {listed(classes, 20)}.")
    return Question(task, classes, metric)


def encoded(cells: Cells, goal: Question) -> Array:
    """The values, or the class codes with -1 for a label that training does not have."""
    if goal.task != "regression":
        return codes_of(cells, goal.classes)
    parsed = parse_numbers(cells)
    if parsed.strays.any():
        row = int(parsed.strays.argmax())
        raise InputError(
            f"{cells.where(row)}: regression needs numbers, not {cells.quoted(row)}. "
            "Mend it, or check --target, --task and --metric."
        )
    if goal.metric.loss == "log" and (parsed.values < 0).any():
        row = int((parsed.values < 0).argmax())
        raise InputError(
            f"{cells.where(row)}: {goal.metric.name} cannot score the negative target "
            f"{cells.quoted(row)}. Pass another --metric, such as rmse."
        )
    return parsed.values


def _one_value(cells: Cells) -> InputError:
    return InputError(
        f"The target {shown(cells.name)} is {cells.quoted(0)} in every row of "
        f"{cells.origin.name}, so there is nothing to learn. Check --target."
    )


def _is_regression(
    cells: Cells, sample: SampleFile | None, recipe: Recipe, metric: Metric | None
) -> tuple[bool, str]:
    if metric and metric.fitted == "cuts":
        return False, f"{metric.name} scores ordered classes"
    parsed = parse_numbers(cells)
    values = np.unique(parsed.values[~parsed.strays])
    count = len(values) + len(cells.take(parsed.strays).distinct()[0])
    has = f"{shown(cells.name)} has {count:,} different values"
    if recipe.task:
        return recipe.task == "regression", has
    if metric and metric.tasks == ("regression",):
        return True, f"{metric.name} scores amounts"
    if (metric and "regression" not in metric.tasks) or count == 2 or parsed.strays.mean() > 0.5:
        return False, has
    if sample and len(sample.answers) > 1 and not matched([cells.name], sample.answer_names):
        return False, f"{sample.name} has a column for each class"
    if (values % 1 != 0).any():
        return True, f"{shown(cells.name)} holds fractions"
    if sample and _holds_fractions(sample):
        return True, f"{sample.name} holds fractions"
    if sample and len(values) <= len(cells.rows) / 2 and _ranked(sample) > 1:
        return False, f"{sample.name} ranks labels"
    return len(values) > min(_MOST_GRADES, max(3, len(cells.rows) / 2)), f"{has} (--task)"


def _classes(cells: Cells, recipe: Recipe, notes: list[str]) -> tuple[str, ...]:
    advice = "If it is an amount, pass --task regression and a metric such as rmse."
    within("classes", len(cells.distinct()[0]), f"The target {shown(cells.name)}", advice)
    levels = levels_of([cells])
    if len(levels.names) < 2:
        raise _one_value(cells)
    if levels.merged:
        other, name = map(shown, levels.merged)
        notes.append(f"In the target, spellings like {other} count as {name}.")
    counts = np.bincount(codes_of(cells, levels.names))
    if counts.max() == 1 and len(counts) > 2:
        raise InputError(f"No two rows have the same {shown(cells.name)}. Check --target. {advice}")
    if len(rare := np.flatnonzero(counts < recipe.folds)):
        names = listed(levels.names[code] for code in rare)
        notes.append(f"Rare classes, with fewer rows than the {recipe.folds} folds: {names}.")
    return levels.names


def _positive_last(classes: tuple[str, ...], positive: str, task: Task) -> tuple[str, ...]:
    if task != "binary":
        raise InputError(f"--positive is for binary tasks, and this one is {task}.")
    code = places(pa.array([positive.strip()]), pa.array(classes))[0]
    if code < 0:
        raise InputError(
            f"--positive {shown(positive)} is not a label. Choose from {listed(classes)}."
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
    if (codes_of(sample.answers[0], classes) < 0).any():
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
