"""A stack's predictions for new rows, with their intervals and the notes on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.checks.ranges import RangeCheck
from stacklab.data.load import MOST_NOTES
from stacklab.errors import InputError
from stacklab.predictor.messages import without_training_flags
from stacklab.predictor.trained import TrainedStack


@dataclass(frozen=True)
class Predictions:
    values: Array  # on the scale that the models learn
    ids: Array | None  # of a file that has them
    bounds: dict[str, Array]  # "lower" and "upper" on the target's scale, if they were asked for


@without_training_flags()
def predict_rows(
    stack: TrainedStack, rows: Any, notes: list[str], coverage: float | None = None
) -> Predictions:
    """`rows` is a path or a frame."""
    pipeline, is_file = stack.pipeline, isinstance(rows, Path)
    range_check = RangeCheck(stack.training.ranges, stack.schema.kinds)
    values, ids, half_widths = [], [], []
    for chunk in pipeline.read_file(rows, notes) if is_file else [pipeline.read_frame(rows, notes)]:
        features = FeatureTable.of(chunk.features)
        range_check.add(features)
        values.append(pipeline.predict(chunk))
        if chunk.ids is not None:
            ids.append(chunk.ids)
        if coverage and stack.intervals:
            half_widths.append(stack.intervals.half_widths(values[-1], features, coverage))
    if not values:
        raise InputError(f"{rows} has no rows to predict.")
    notes += range_check.notes()
    predicted, bounds = np.concatenate(values, dtype=float), {}
    if half_widths:
        half, restore = np.concatenate(half_widths), stack.objective.restore
        bounds = {"lower": restore(predicted - half), "upper": restore(predicted + half)}
        if stack.result.stack.optimistic:
            notes.append("The run's score is optimistic, so its intervals may be too narrow.")
    return Predictions(predicted, np.concatenate(ids) if ids else None, bounds)


def notes_to_show(notes: Iterable[str]) -> list[str]:
    """Each once. The last are about all the rows, and the first about single cells."""
    return list(dict.fromkeys(notes))[-MOST_NOTES:]
