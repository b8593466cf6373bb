"""Encoding rows as numbers that are equal however each file writes or rounds its values."""

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.parse.numbers import are_missing

_MAX_COLUMNS = 100
_FREQUENT = 5  # a category with this many rows in one file and none in the other was renamed
_DECIMALS = range(-4, 7)
_SAMPLE_SIZE = 2000


def comparable_table(features: pd.DataFrame, target: Array, split: int = 0) -> pd.DataFrame:
    """Floats for numbers and dates, integers for the rest. Rows from `split` on are another file.

    A missing value becomes 0, since some files write it so.
    """
    if split:
        features = features.loc[:, features[:split].notna().any() & features[split:].notna().any()]
    if features.shape[1] > _MAX_COLUMNS:
        n_distinct = features[:: len(features) // 200 + 1].nunique()
        features = features[n_distinct.nlargest(_MAX_COLUMNS).index]
    columns = [*(column for _, column in features.items()), pd.Series(target)]
    encoded = (
        _numbers(column, split) if column.dtype.kind in "fM" else _codes(column, split)
        for column in columns
    )
    return pd.DataFrame(dict(enumerate(encoded)), copy=False)


def _numbers(column: pd.Series, split: int) -> Array:
    if column.dtype.kind == "M":
        days = column.to_numpy("datetime64[us]").astype(float) / 86_400e6
        values = np.where(column.isna(), 0, days)
    else:
        values = np.nan_to_num(column.to_numpy(float))
    if split:
        in_train, in_extra = _decimals(values[:split]), _decimals(values[split:])
        if in_train != in_extra:
            values = values.round(min(in_train, in_extra))
    return np.asarray(values + 0.0)  # -0.0 has another hash than 0.0


def _decimals(values: Array) -> int:
    """To how many decimals a file is rounded. Too few rows cannot show that."""
    sample = values[:: len(values) // _SAMPLE_SIZE + 1]
    for decimals in _DECIMALS if len(sample) >= 10 else ():
        if np.allclose(sample.round(decimals), sample, rtol=1e-12, atol=0):
            return decimals
    return 300


def _codes(column: pd.Series, split: int) -> Array:
    codes, values = pd.factorize(column)
    if column.dtype.kind == "i":
        return np.asarray(codes)
    texts = pa.array(np.asarray(values, object), pa.large_string())
    unknown = np.r_[True, are_missing(texts) | np.asarray(values == "0")]
    codes = codes + 1
    if split:
        by_file = np.split(codes, [split])
        counts = np.array([np.bincount(part, minlength=len(unknown)) for part in by_file])
        unknown |= (counts.min(axis=0) == 0) & (counts.max(axis=0) >= _FREQUENT)
    return np.where(unknown[codes], 0, codes)
