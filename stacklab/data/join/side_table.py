"""A side table as a run keeps it, and the columns that it adds to any rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from stacklab.core import Array
from stacklab.data.join.keys import KeyIndex, key_values
from stacklab.data.join.plan import ColumnPair, JoinPlan
from stacklab.data.join.summaries import summarize
from stacklab.data.names import count_of, match_names, quote_list
from stacklab.data.parse.dates import parse_dates
from stacklab.data.parse.numbers import Parsed, column_unit, parse_numbers
from stacklab.data.read.added import with_columns
from stacklab.data.read.table import Arrow, RawColumn, TableFile
from stacklab.errors import InputError

DAY = 86_400e6  # microseconds
NOTABLE_DROP = 0.25  # in the share of rows that match
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Matches:
    """For each row, the range of side rows that count for it."""

    has_key: Array  # whether its key occurs, at any time
    starts: Array
    stops: Array
    times: Array | None  # the row's own

    @property
    def found(self) -> Array:
        return np.asarray(self.stops > self.starts)


@dataclass(frozen=True, eq=False, repr=False)
class SideTable:
    """Its rows are sorted by key and then by time.

    Without times, a summary has been made already: there is one row for each key, and `values` has
    the added columns. Otherwise `values` has the sources.
    """

    plan: JoinPlan
    keys: Arrow  # a table of one chunk, with a column for each of the plan's `pairs`
    values: Arrow  # another
    decimal: str | None  # of its file

    def match(self, table: TableFile) -> Matches:
        plan, ours = self.plan, self._columns_in(table)
        keys = [key_values(ours[key.ours], key) for key in plan.keys]
        groups = self.index.find(keys, table.n_rows, table.info.decimal)
        has_key = groups >= 0
        starts, stops, times = self._offsets[groups], self._offsets[groups + 1], None
        if plan.time:
            times = parse_times(ours[plan.time.ours], plan.time).values
            moments, order = self._time_order
            n_earlier = np.searchsorted(moments, self.cutoffs(times)) * ~np.isnan(times)
            stops = np.searchsorted(order, groups * (len(moments) + 1) + n_earlier)
        return Matches(has_key, starts * has_key, stops * has_key, times)

    def cutoffs(self, times: Array) -> Array:
        """A side row counts if it is earlier than this. A bare date stands for its whole day."""
        cutoffs = times - self.plan.lag
        return np.floor(cutoffs / DAY) * DAY if self._has_whole_days else cutoffs

    def columns(self, matches: Matches) -> Arrow:
        """The added ones, as a table."""
        plan, counts = self.plan, matches.stops - matches.starts
        latest = pa.array(matches.stops - 1, mask=counts == 0)
        is_summed_up_now = plan.is_summary and plan.time
        found = {}
        if is_summed_up_now:
            found = summarize(plan.columns, self.values, self.times, matches.starts, matches.stops)
        fields, arrays = [], []
        for column in plan.columns:
            if not is_summed_up_now:
                stored = column.name if plan.is_summary else column.source
                cells = self.values[stored].chunk(0).take(latest)
                cells = cells.fill_null(0) if column.statistic in ("count", "distinct") else cells
            elif column.statistic == "count":
                cells = pa.array(counts)
            elif column.statistic == "since":
                cells = self._since_latest(matches)
            else:
                cells = found.pop(column.name)
            arrays.append(
                cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
            )
            fields.append(column.name)
        return pa.table(arrays, names=fields)

    def without(self, sources: set[str], matched: float) -> "SideTable":
        """As training leaves it, which has found these to be copies of the target."""
        plan = self.plan
        kinds = {name: kind for name, kind in plan.kinds.items() if name not in sources}
        columns = tuple(column for column in plan.columns if column.source not in sources)
        stored = [c.name for c in columns] if plan.is_summary and not plan.time else list(kinds)
        plan = plan.model_copy(update={"kinds": kinds, "columns": columns, "matched": matched})
        return replace(self, plan=plan, values=self.values.select(stored))

    @cached_property
    def index(self) -> KeyIndex:
        keys = [column.chunk(0) for column in self.keys.columns[: len(self.plan.keys)]]
        return KeyIndex(keys, len(self.keys), self.decimal)

    @cached_property
    def times(self) -> Array | None:
        """As `parse_times` gives them."""
        return self.keys.columns[-1].to_numpy() if self.plan.time else None

    def _columns_in(self, table: TableFile) -> dict[str, RawColumn]:
        needed = dict.fromkeys(pair.ours for pair in self.plan.pairs)
        in_file = match_names(needed, table.names)
        if absent := [name for name in needed if name not in in_file]:
            raise InputError(
                f"{table} lacks {quote_list(absent)}, by which {self.plan.file} is joined."
            )
        read = table.read(in_file.values())
        return {name: read[file_name] for name, file_name in in_file.items()}

    def _since_latest(self, matches: Matches) -> Arrow:
        assert self.plan.time and self.times is not None and matches.times is not None
        unit = DAY if self.plan.time.is_date else 1
        since = (matches.times - self.times[matches.stops - 1]) / unit
        return pa.array(since, mask=~matches.found)

    @cached_property
    def _offsets(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.index.sizes)])

    @cached_property
    def _time_order(self) -> tuple[Array, Array]:
        """The different times, and for each row a number that sorts as its key and time do."""
        assert self.times is not None
        moments, ranks = np.unique(self.times, return_inverse=True)
        return moments, self.index.groups * (len(moments) + 1) + ranks

    @cached_property
    def _has_whole_days(self) -> bool:
        is_date = self.plan.time and self.plan.time.is_date
        return bool(is_date and not (self._time_order[0] % DAY).any())


def parse_times(column: RawColumn, time: ColumnPair) -> Parsed:
    """As floats, with NaN for a missing one. Dates are microseconds."""
    if not time.is_date:
        return parse_numbers(column, column_unit(column))
    dates = parse_dates(column, time.date_order)
    return Parsed(
        np.where(np.isnat(dates.values), np.nan, dates.values.astype(int)), dates.unparsed
    )


def join_new_rows(table: TableFile, sides: Iterable[SideTable], notes: list[str]) -> TableFile:
    """With a note if far fewer of them match than did in training."""
    for side in sides:
        matches, usual = side.match(table), side.plan.matched
        share = matches.found.mean()
        if share < usual - NOTABLE_DROP and (table.n_rows >= _FEWEST_ROWS or usual == 1):
            n_missed = count_of(int((~matches.found).sum()), "row")
            notes.append(
                f"{side.plan.file} has nothing for {n_missed} of {table.n_rows:,} in {table}, "
                f"where {usual:.0%} of the training rows matched. They get missing values."
            )
        table = with_columns(table, side.columns(matches))
    return table


def own_features(features: pd.DataFrame, sides: Sequence[SideTable]) -> pd.DataFrame:
    """Those by which to find copies: a copy under another id matches other side rows, or none."""
    added = added_names(sides).intersection(features.columns)
    return features.drop(columns=list(added)) if 0 < len(added) < features.shape[1] else features


def added_names(sides: Iterable[SideTable]) -> set[str]:
    return {column.name for side in sides for column in side.plan.columns}


def needed_columns(features: Iterable[str], sides: Sequence[SideTable]) -> list[str]:
    """Those that rows must bring along to get these features."""
    compared = (pair.ours for side in sides for pair in side.plan.pairs)
    added = added_names(sides)
    return [name for name in dict.fromkeys([*features, *compared]) if name not in added]
