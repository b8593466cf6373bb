"""Made-up rows, on which a loaded predictor has to predict what the saved one did."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Schema
from stacklab.predictor.model import StackPredictor

ROWS = 64
_DAYS = (10_957, 21_915)  # the years 2000 to 2029


def made_up_rows(predictor: StackPredictor) -> dict[str, Array]:
    """Each column is drawn by itself, from what the predictor holds anyway."""
    random = np.random.default_rng(0)

    def column(schema: Schema, name: str) -> Array:
        kind, categories = schema.kinds[name], schema.options_for(name).categories
        if kind == "number":
            return random.normal(size=ROWS)
        if kind == "date":
            return (random.integers(*_DAYS, ROWS) * 86_400).astype("datetime64[s]")
        choices = np.array(categories or [f"text {number}" for number in range(ROWS)], object)
        return random.choice(choices, ROWS)

    schemas = reversed(predictor.pipeline.schemas)  # the run's own has the last word
    return {name: column(schema, name) for schema in schemas for name in schema.kinds}


def predict_rows(predictor: StackPredictor, rows: pd.DataFrame) -> Array:
    return predictor.pipeline.predict(predictor.pipeline.read_frame(rows, []))


def count_differing(now: Array, then: Array, tolerance: float) -> int:
    """Of rows. The `tolerance` is a share of the range of the predictions."""
    if now.shape != then.shape:
        return len(then)
    close = np.isclose(now, then, rtol=tolerance / 1000, atol=tolerance * np.ptp(then))
    return int((~close).reshape(len(then), -1).any(axis=1).sum())
