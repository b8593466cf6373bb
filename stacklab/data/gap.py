"""Which times are early enough to train a model that predicts a row, under --gap."""

import numpy as np

from stacklab.core import Array
from stacklab.data.names import quote
from stacklab.errors import InputError
from stacklab.recipe import Recipe
from stacklab.recipe.spans import parse_gap


def gap_cutoffs(recipe: Recipe, values: Array, ranks: Array, n_train: int) -> Array | None:
    """For each row, the rank of the first time in the gap before it. None without a gap.

    `values` are the different times in order, and `ranks` each row's place among them.
    """
    if recipe.gap is None or not (gap := parse_gap(recipe.gap)).size:
        return None
    if gap.unit == "rows":
        return _cutoffs_by_rows(int(gap.size), ranks, n_train)
    column, has_dates = quote(recipe.time or ""), values.dtype.kind == "M"
    if has_dates and gap.unit == "units":
        raise InputError(
            f"--gap {recipe.gap} is for a --time column of numbers, and {column} holds dates. "
            "Pass a span such as 7d, or a number of rows."
        )
    if not has_dates and gap.unit == "seconds":
        raise InputError(
            f"--gap {recipe.gap} needs dates, and the --time column {column} holds numbers. Pass "
            "a span of those numbers such as 7units, a number of rows, or "
            f"--kind {quote(f'{recipe.time}=date')} if they stand for dates."
        )
    if has_dates:
        values = (values - values[0]) / np.timedelta64(1, "s")
    rounding = 4 * np.spacing(np.maximum(np.abs(values), gap.size))  # 0.4 - 0.1 is above 0.3
    return np.asarray(np.searchsorted(values, values - gap.size - rounding)[ranks])


def _cutoffs_by_rows(rows: int, ranks: Array, n_train: int) -> Array:
    """Extra rows among the training file's do not count, so that they cannot narrow the gap."""
    extra = ranks[n_train:]
    counted = np.sort(np.r_[ranks[:n_train], extra[extra < ranks[:n_train].min()]])
    return np.asarray(counted[np.maximum(np.searchsorted(counted, ranks) - rows, 0)])
