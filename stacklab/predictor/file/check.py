"""Made-up rows, on which a loaded predictor has to predict what the saved one did."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Schema
from stacklab.data.derived import NOTHING_DERIVED
from stacklab.predictor.trained import TrainedStack

_ROWS = 64
_ROWS_WITH_GAPS = 16
_SECONDS = (946_684_800, 1_893_456_000)  # the years 2000 to 2029


def made_up_rows(predictor: TrainedStack) -> dict[str, Array]:
    """Each column is drawn by itself, from the range or the categories that the predictor holds."""
    random, ranges = np.random.default_rng(0), predictor.training.ranges

    def column(schema: Schema, name: str) -> Array:
        kind, categories = schema.kinds[name], schema.options_for(name).categories
        if kind == "number":
            values = np.interp(random.random(_ROWS), (0, 1), ranges.get(name, (-2, 2)))
        elif kind == "date":
            seconds = np.interp(random.random(_ROWS), (0, 1), ranges.get(name, _SECONDS))
            values = seconds.astype(np.int64).astype("datetime64[s]")
        else:
            choices = categories or [f"text {number}" for number in range(_ROWS)]
            values = random.choice(np.array(choices, object), _ROWS)
        values[random.choice(_ROWS_WITH_GAPS, 3)] = None
        return values

    schemas = reversed(predictor.pipeline.schemas)  # the run's own has the last word
    return {name: column(schema, name) for schema in schemas for name in schema.kinds}


def predict_rows(predictor: TrainedStack, rows: pd.DataFrame) -> Array:
    pipeline = replace(predictor.pipeline, derived=NOTHING_DERIVED)  # the rows have those columns
    with warnings.catch_warnings(action="ignore"):  # about rows that the user never gave
        return pipeline.predict(pipeline.read_frame(rows, []))


def count_differing(now: Array, then: Array, tolerance: float) -> int:
    """Of rows. The `tolerance` is a share of the range of the predictions."""
    if now.shape != then.shape:
        return len(then)
    close = np.isclose(now, then, rtol=tolerance / 1000, atol=tolerance * np.ptp(then))
    return int((~close).reshape(len(then), -1).any(axis=1).sum())
