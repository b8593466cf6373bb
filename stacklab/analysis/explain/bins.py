"""A column's values as text, and in a few named bins."""

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.score_text import format_number

MISSING = "(missing)"
_OTHERS = "(others)"
_LONGEST_TEXT = 200


def cell_text(value: object) -> str:
    if pd.isna(value):
        return MISSING
    if isinstance(value, pd.Timestamp | np.datetime64):
        return str(pd.Timestamp(value).floor("s")).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        size = abs(float(value))
        is_whole = (float(value).is_integer() or size >= 1e5) and size < 1e15
        return f"{value:.0f}" if is_whole else format_number(float(value))
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def bin_column(column: pd.Series, most: int) -> tuple[Array, list[str]]:
    """Each row's bin, and the bins' names. Missing values get one more, and texts go by length."""
    known = column.dropna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        bins, names = _commonest(known, 2 * most)
    elif column.dtype.kind in "biufM":
        bins, names = _quantiles(known.to_numpy(), most)
    else:
        bins, names = _quantiles(known.str.len().to_numpy(float), most)
        names = [f"{name} characters" for name in names]
    every_bin = np.full(len(column), len(names))
    every_bin[column.notna()] = bins
    return every_bin, names + [MISSING] * (len(known) < len(column))


def _commonest(column: pd.Series, most: int) -> tuple[Array, list[str]]:
    counts = column.value_counts()
    common = counts.index[counts > 0][:most].astype(str)
    bins = common.get_indexer(column.astype(str))
    return np.where(bins < 0, len(common), bins), [*common, *[_OTHERS] * int((bins < 0).any())]


def _quantiles(values: Array, most: int) -> tuple[Array, list[str]]:
    """Of about equal sizes. A value that fills a bin, as 0 often does, stands alone."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_large = counts * most >= len(values) if len(distinct) > most else counts > 0
    part = (np.cumsum(counts) - counts / 2) * most // max(len(values), 1)
    begins = (np.diff(part, prepend=-1) > 0) | is_large | np.roll(is_large, 1)
    lows, highs = distinct[begins], distinct[np.roll(begins, -1)]
    names = [
        cell_text(low) if low == high else f"{cell_text(low)} to {cell_text(high)}"
        for low, high in zip(lows, highs, strict=True)
    ]
    return (np.cumsum(begins) - 1)[which], names
