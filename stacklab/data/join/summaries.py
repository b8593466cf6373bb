"""Statistics over ranges of a side table's rows, which are sorted by key and then by time.

Every range starts at its key's first row. So one running statistic serves all the ranges of a key,
and the time grows with the rows and not with their pairs.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.join.plan import AddedColumn, Statistic
from stacklab.data.read.table import Arrow
from stacklab.recipe import Kind

# "last" is added only where the rows have times.
STATISTICS: dict[Kind, tuple[Statistic, ...]] = {
    "number": ("mean", "min", "max", "last"),
    "category": ("commonest", "distinct", "last"),
    "date": ("min", "max"),
}


def summarize(
    columns: Iterable[AddedColumn], values: Arrow, times: Array | None, starts: Array, stops: Array
) -> dict[str, Arrow]:
    """For each range of rows, the columns that have a source. A range may be empty."""
    is_empty = starts == stops
    firsts, key_of_range = np.unique(starts, return_inverse=True)
    lengths = np.zeros(len(firsts), np.int64)
    np.maximum.at(lengths, key_of_range, stops - starts)
    lengths = np.maximum(lengths, 1)
    offsets = np.cumsum(lengths) - lengths
    rows = np.arange(lengths.sum()) + np.repeat(firsts - offsets, lengths)  # those that are needed
    ends = offsets[key_of_range] + np.maximum(stops - starts, 1) - 1

    by_key = by_time = np.repeat(np.arange(len(firsts)), lengths)
    if times is not None:
        by_time = np.cumsum(np.r_[True, (np.diff(by_key) != 0) | (np.diff(times[rows]) != 0)])
    summaries = {}
    for column in columns:
        if column.source is not None:
            cells, statistic = values[column.source].chunk(0).take(rows), column.statistic
            groups = by_time if statistic == "last" else by_key
            running = _of_categories if pa.types.is_dictionary(cells.type) else _of_numbers
            summary = running(statistic, cells, groups).take(pa.array(ends, mask=is_empty))
            summaries[column.name] = summary.fill_null(0) if statistic == "distinct" else summary
    return summaries


def _of_numbers(statistic: Statistic, cells: Arrow, groups: Array) -> Arrow:
    """Of each row's group, up to that row. Dates count as numbers."""
    is_date, is_missing = pa.types.is_timestamp(cells.type), np.asarray(cells.is_null())
    numbers = (cells.cast(pa.int64()) if is_date else cells).fill_null(0).to_numpy()
    counts = _by(groups, ~is_missing).cumsum().to_numpy()
    if statistic == "min":
        running = _by(groups, np.where(is_missing, numbers.max(), numbers)).cummin()
    elif statistic == "max":
        running = _by(groups, np.where(is_missing, numbers.min(), numbers)).cummax()
    else:
        running = _by(groups, numbers).cumsum() / np.maximum(counts, 1)
    return pa.array(running.to_numpy(), mask=counts == 0).cast(cells.type)


def _of_categories(statistic: Statistic, cells: Arrow, groups: Array) -> Arrow:
    """As `_of_numbers`. Of equally common categories, the one that sorts first wins."""
    codes, width = cells.indices.fill_null(-1).to_numpy().astype(int), len(cells.dictionary) + 1
    counts = (_by(groups * width + codes, codes).cumcount().to_numpy() + 1) * (codes >= 0)
    if statistic == "distinct":
        return pa.array(_by(groups, counts == 1).cumsum().to_numpy())
    best = _by(groups, counts * width - codes).cummax().to_numpy()
    winners = pa.array(-best % width, mask=_by(groups, counts).cummax().to_numpy() == 0)
    return pa.DictionaryArray.from_arrays(winners, cells.dictionary)


def _by(groups: Array, values: Array) -> "pd.api.typing.SeriesGroupBy":
    return pd.Series(values, copy=False).groupby(groups, sort=False)
