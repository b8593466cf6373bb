"""Permutation importance of the whole stack, on rows that its models did not train on."""

from dataclasses import replace
from math import ceil

import numpy as np

from stacklab.analysis.explain.held_out import HeldOutStack
from stacklab.analysis.explanations import ColumnImportance, Importance
from stacklab.core import Array
from stacklab.engine.ensemble.significance import paired_gain
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.predictor.shapley import batch_rows
from stacklab.progress_line import Progress, no_progress

_FEWEST_ROWS, _MOST_ROWS = 1000, 5000  # that are predicted for each column
_PREDICTIONS = 120_000  # for all columns together, within those limits
_MOST_SHUFFLES = 5
_BLOCKS = 20


def importance(run: RunFolder, progress: Progress = no_progress) -> Importance:
    held_out = HeldOutStack(artifacts := RunArtifacts(run))
    names, objective = list(held_out.features.columns), artifacts.objective
    wanted = int(np.clip(_PREDICTIONS / len(names), _FEWEST_ROWS, _MOST_ROWS))
    sampled = held_out.sample.held_out[:wanted]
    shuffles, random = min(wanted // len(sampled), _MOST_SHUFFLES), np.random.default_rng(0)
    places = np.tile(sampled, shuffles)
    targets = artifacts.targets[held_out.sample.rows[places]]
    if targets.groups is None:  # the copies of a row are no new evidence
        targets = replace(targets, groups=places)

    def answers_with(shuffled: Array) -> list[Array]:
        """For each of some columns, by their indexes, the answers when it is shuffled."""
        rows, column = np.tile(places, len(shuffled)), shuffled.repeat(len(places))
        donors = np.concatenate(
            [random.permutation(sampled) for _ in range(len(rows) // len(sampled))]
        )
        chosen = (np.where(column == index, donors, rows) for index in range(len(names)))
        predicted = held_out.predict(rows, held_out.features.recombined(chosen))
        return np.split(held_out.answers(rows, predicted), len(shuffled))

    def loss(name: str, answers: Array) -> ColumnImportance:
        if gain := paired_gain(objective, targets, unshuffled, answers, _BLOCKS):
            return ColumnImportance(name, gain.value, gain.error, gain.interval())
        difference = score - objective.score(targets, answers)
        return ColumnImportance(name, objective.metric.sign * difference, None, None)

    progress(f"shuffled 0 of {len(names)} columns")
    [unshuffled] = answers_with(np.array([-1]))
    if not np.isfinite(score := objective.score(targets, unshuffled)):
        cause = objective.why_unscored(targets, unshuffled).rstrip(".")
        raise InputError(f"{objective.metric.name} cannot score the sample of rows: {cause}.")
    losses: list[ColumnImportance] = []
    at_once = max(batch_rows(len(names)) // len(places), 1)
    for batch in np.array_split(np.arange(len(names)), ceil(len(names) / at_once)):
        losses += map(loss, [names[index] for index in batch], answers_with(batch))
        progress(f"shuffled {len(losses)} of {len(names)} columns")
    losses.sort(key=lambda each: -each.importance)
    return Importance(objective.metric.name, len(sampled), losses, held_out.caveats)
