"""Setting two runs side by side."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stacklab.analysis.changes import code_changes, column_changes
from stacklab.analysis.results import Difference
from stacklab.core import Array
from stacklab.engine.ensemble.significance import paired_gain
from stacklab.engine.ensemble.verdict import verdict_of
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.lab.targets import target_runs
from stacklab.recipe.names import COMBINERS
from stacklab.score_text import format_number

_INCIDENTAL = ("lab", "out", "json", "code")


def difference(first: RunFolder, second: RunFolder) -> Difference:
    """What differs in their recipes, columns and code, and the gain on their common rows."""
    old, new = (dict(_flat(run.recipe().keys_set())) for run in (first, second))
    changes = [
        (key, old.get(key, "(default)"), new.get(key, "(default)"))
        for key in {**old, **new}
        if old.get(key) != new.get(key) and key not in _INCIDENTAL
    ]
    if not (first.result() and second.result()):
        return Difference(changes, None, None, "scores not comparable: a run has not finished")
    if target_runs(first) or target_runs(second):
        return _by_target(changes, _each_target(first), _each_target(second))
    a, b = RunArtifacts(first), RunArtifacts(second)
    details = (*column_changes(a, b), *code_changes(a, b))
    submissions = _submission_difference(a, b)
    if reason := _incomparable(a, b):
        verdict = f"scores not comparable: {reason}"
        return Difference(changes, None, None, verdict, details, submissions=submissions)
    common, in_a, in_b = np.intersect1d(a.scored, b.scored, return_indices=True)
    # The interval keeps groups and spans of time whole, if either run has them.
    has_blocks = a.targets.groups is not None or a.targets.times is not None
    targets, gain = (a if has_blocks else b).targets[common], None
    if len(common):
        gain = paired_gain(b.objective, targets, b.answers()[in_b], a.answers()[in_a])
    interval = gain.interval() if gain else None
    value = gain.value if gain else None
    metric, verdict = b.objective.metric, verdict_of(interval)
    return Difference(
        changes, value, interval, verdict, details, metric.name, metric.sign, submissions
    )


def _submission_difference(a: RunArtifacts, b: RunArtifacts) -> str:
    """Empty unless both runs predicted the same target for the same test rows."""
    same_target = (a.schema.target, a.schema.classes) == (b.schema.target, b.schema.classes)
    if not (same_target and a.has_test and b.has_test):
        return ""
    if not np.array_equal(a.ids("test_ids"), b.ids("test_ids")):
        return ""
    first, second = (run.objective.exported(run.test(STACK)) for run in (a, b))
    if np.array_equal(first, second):
        return "Their test predictions are equal."
    what = "probabilities" if a.schema.classes else "predictions"
    mean = format_number(float(np.abs(first - second).mean()), ".2g")
    sentence = f"Their test {what} differ by {mean} on average"
    if a.schema.classes:
        differing = int((_test_labels(a) != _test_labels(b)).sum())
        return f"{sentence}, and the class in {differing:,} of {len(first):,} rows."
    if first.std() and second.std():
        sentence += f", and correlate at {np.corrcoef(first, second)[0, 1]:.4f}"
    return f"{sentence}."


def _test_labels(run: RunArtifacts) -> Array:
    objective = replace(run.objective, metric=replace(run.objective.metric, needs="labels"))
    return objective.answer(run.test(STACK), run.arrays.get("decision"))


def _each_target(run: RunFolder) -> Mapping[str, RunFolder]:
    return target_runs(run) or {RunArtifacts(run).schema.target: run}


def _by_target(
    changes: list[tuple[str, str, str]],
    first: Mapping[str, RunFolder],
    second: Mapping[str, RunFolder],
) -> Difference:
    """Each target that both runs have gets a gain of its own."""
    targets = {name: difference(first[name], second[name]) for name in first if name in second}
    details = dict.fromkeys(sentence for own in targets.values() for sentence in own.details)
    gains = [f"{n}: {own.describe_gain()} {own.submissions}".strip() for n, own in targets.items()]
    verdict = "each target is compared alone" if targets else "the runs have no target in common"
    return Difference(changes, None, None, verdict, (*details, *gains))


def _incomparable(a: RunArtifacts, b: RunArtifacts) -> str | None:
    if "naive" in (a.recipe.mode, b.recipe.mode):
        return "a naive run is scored on its training rows"
    if _is_optimistic(a) or _is_optimistic(b):
        return "a run's score is optimistic"
    if a.manifest.metric != b.manifest.metric:
        return "their metrics differ"
    rows = np.arange(len(a.ids()))
    if not np.array_equal(a.ids(), b.ids()) or a.schema.classes != b.schema.classes:
        return "their rows or classes differ"
    if not np.array_equal(a.targets.target[rows], b.targets.target[rows]):
        return "their targets differ"
    if not np.allclose(a.targets[rows].scaled_weights, b.targets[rows].scaled_weights):
        return "their weights differ"
    return None


def _is_optimistic(artifacts: RunArtifacts) -> bool:
    stack = artifacts.result.stack
    has_later_model = len(artifacts.layers) > 1 or stack.combiner not in COMBINERS
    return stack.optimistic or (artifacts.lacked_nesting and has_later_model)


def _flat(keys: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + key, text
