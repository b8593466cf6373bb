"""Comparing columns by their values, whatever their dtypes."""

import numpy as np
import pandas as pd

from stacklab.core import Array

_EXACT_INTEGERS = 2**53
Checksum = tuple[float, float, float]


def as_numbers(column: pd.Series) -> Array | None:
    """Numbers, booleans, and dates or durations in seconds, with NaN for a missing value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object:
        column = column.convert_dtypes()
    if column.dtype.kind == "M":
        times = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        return np.asarray((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind not in "biuf":
        return None
    return np.asarray(column.to_numpy(float, na_value=np.nan) + 0.0)  # 0.0 for -0.0


def value_hashes(column: pd.Series, *, rounded: bool = False) -> Array:
    """`rounded` equates fractions whose last digits differ, as two readers of one file give."""
    numbers = as_numbers(column)
    if numbers is None or (column.dtype.kind in "iu" and (abs(numbers) > _EXACT_INTEGERS).any()):
        codes, values = pd.factorize(column)
        texts = np.array([*map(str, values.tolist()), ""], object)  # a missing value's code is -1
        return np.asarray(pd.util.hash_array(texts, categorize=False)[codes])
    if rounded and column.dtype.kind == "f":
        with np.errstate(over="ignore"):
            numbers = np.where(numbers == numbers.round(), numbers, numbers.astype(np.float32))
    return np.asarray(pd.util.hash_array(np.where(np.isnan(numbers), np.nan, numbers)))


def row_hashes(frame: pd.DataFrame, *, rounded: bool = False) -> Array:
    hashes = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        hashes = pd.util.hash_array(hashes) ^ value_hashes(column, rounded=rounded)
    return hashes


def tells_rows_apart(frame: pd.DataFrame) -> bool:
    """Whether its columns differ between most rows, so that they would show another order."""
    return len(pd.unique(row_hashes(frame))) > len(frame) / 2


def differing(one: pd.Series, other: pd.Series, share: float = 1e-6) -> Array:
    """A mask of the rows whose values differ. Numbers may by this share of their spread."""
    first, second = as_numbers(one), as_numbers(other)
    if first is None or second is None:
        return np.asarray(value_hashes(one) != value_hashes(other))
    return np.asarray(~np.isclose(first, second, 1e-14, share * _spread(first), equal_nan=True))


def has_moved(before: pd.Series, after: pd.Series, share: float) -> bool:
    """Whether values moved by this share of their spread on average, or so many texts changed."""
    first, second = as_numbers(before), as_numbers(after)
    changed = differing(before, after)
    if first is None or second is None or not changed.any():
        return bool(changed.mean() > share)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.abs(second - first)[changed] / _spread(first), nan=1, posinf=1)
    return bool(steps.sum() > share * len(first))


def checksum(column: pd.Series) -> Checksum:
    """Any cell changes it. Unlike a hash, it can allow for another machine's last digits."""
    numbers = as_numbers(column)
    values = value_hashes(column) / 2.0**64 if numbers is None else numbers
    finite = np.isfinite(values)
    weights = np.cos(np.arange(len(values))) / np.sqrt(len(values))
    mean = float(values[finite].mean()) if finite.any() else 0.0
    return mean, float(weights[finite] @ (values[finite] - mean)), float(weights[finite].sum())


def has_checksum(column: pd.Series, expected: Checksum) -> bool:
    numbers = as_numbers(column)
    error = 1e-9 if numbers is None else 1e-6 * _spread(numbers) + 1e-12 * abs(expected[0])
    return bool(np.allclose(checksum(column), expected, 0, [error, error, 1e-9]))


def _spread(numbers: Array) -> float:
    finite = numbers[np.isfinite(numbers)]
    return float(finite.std()) if len(finite) else 0.0
