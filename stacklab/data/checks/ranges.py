"""Noticing new rows whose numbers or dates are blank, or far outside the training rows'."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.names import count_of, quote, quote_list
from stacklab.recipe import Kind

Ranges = dict[str, tuple[float, float]]  # the lowest and highest value; of dates, in seconds

_NOTABLE_SHARE = 0.01  # a long tail puts the odd row far outside in any large file
_WILD_SPANS = 10  # so far outside, a single row is worth a note
_MOST_COLUMNS = 5
_FEWEST_BLANK_ROWS = 30  # fewer may all lack a value by chance


def column_ranges(features: FeatureTable) -> Ranges:
    """Without constant columns, which no model reads."""
    names = [name for name, kind in features.kinds.items() if kind in ("number", "date")]
    ranges = {name: _extremes(features.as_floats(name)) for name in names}
    return {name: (low, high) for name, (low, high) in ranges.items() if low < high}


class RangeCheck:
    """Counts the values that are far outside, over any number of chunks."""

    def __init__(self, ranges: Ranges, kinds: Mapping[str, Kind]) -> None:
        self.ranges, self.kinds = ranges, kinds
        self.rows = 0
        self.counts: Counter[str] = Counter()
        self.blank = dict.fromkeys(ranges)  # the columns that have had no value so far
        self.farthest: dict[str, float] = {}

    def add(self, features: FeatureTable) -> None:
        self.rows += len(features)
        for name, (low, high) in self.ranges.items():
            values, span = features.as_floats(name), high - low
            floor = low - span
            if self.kinds[name] == "number" and low > high / 100:
                floor = max(floor, low / 10)  # amounts in a larger unit stay within a span of these
            least, most = _extremes(values)
            if not np.isnan(least):
                self.blank.pop(name, None)
            if least < floor or most > high + span:
                self.counts[name] += int(((values < floor) | (values > high + span)).sum())
                candidates = [least, most, self.farthest.get(name, low)]
                self.farthest[name] = max(candidates, key=lambda v: self._spans_outside(name, v))

    def notes(self) -> Iterator[str]:
        all_are_blank = 1 < len(self.blank) == len(self.ranges)
        if all_are_blank or (self.blank and self.rows >= _FEWEST_BLANK_ROWS):
            yield f"No row has a value in {quote_list(self.blank)}. They count as missing."
        notable = [
            name
            for name, count in self.counts.most_common()
            if count >= _NOTABLE_SHARE * self.rows
            or self._spans_outside(name, self.farthest[name]) > _WILD_SPANS
        ]
        for name in notable[:_MOST_COLUMNS]:
            shown = (self._shown(name, v) for v in (*self.ranges[name], self.farthest[name]))
            low, high, farthest = shown
            yield (
                f"{quote(name)} lies far outside its training range of {low} to {high} in "
                f"{self.counts[name]:,} of {count_of(self.rows, 'row')}, as far as {farthest}. "
                "Check its unit: the models have seen nothing like it."
            )
        if rest := notable[_MOST_COLUMNS:]:
            yield f"More columns lie far outside their training ranges: {quote_list(rest)}."

    def _spans_outside(self, name: str, value: float) -> float:
        low, high = self.ranges[name]
        return max(low - value, value - high) / (high - low)

    def _shown(self, name: str, value: float) -> str:
        if self.kinds[name] == "date":
            return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
        return f"{value:.6g}"


def _extremes(values: Array) -> tuple[float, float]:
    """NaN if every value is missing."""
    if len(values) == 1:  # a server asks row by row, and a reduction costs more than the check
        return values.item(), values.item()
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
