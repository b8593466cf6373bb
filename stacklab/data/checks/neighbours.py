"""Finding rows that are far nearer to each other than to any other row.

Two rows are as near as their agreement is rare. In each column, count the rows whose values lie
between theirs: the distance is the sum of the logs of those counts. So no scale matters, and a
column that differs altogether costs a bounded amount.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stacklab.core import Array

_NEIGHBOURS = 8  # kept for each row; more near copies than this pass for a dense region
_SORTS = 8  # in each round of the search
_MAX_ROUNDS = 8
_FALSE_DISCOVERY_RATE = 0.01
_RESOLUTION = 128  # values count as alike within one such part of a column's rows
_POSITION_BITS, _KEY_BITS = 30, 48


@dataclass(frozen=True)
class Ranks:
    """For each column and row, the ranks from `low` up to `high` that the value's ties take."""

    low: Array
    high: Array
    ordered: Array  # for each column, whether it holds numbers and not categories

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Ranks":
        """Columns of floats are numbers. Those of integers are the codes of categories."""
        low, high = np.empty((2, table.shape[1], len(table)), np.int32)
        for index, (_, column) in enumerate(table.items()):
            _, values, ties = np.unique(column.to_numpy(), return_inverse=True, return_counts=True)
            high[index] = ties.cumsum()[values]
            low[index] = high[index] - ties[values]
        return cls(low, high, np.array([dtype.kind == "f" for dtype in table.dtypes]))

    def __len__(self) -> int:
        return int(self.low.shape[1])

    def between(self, column: int, first: Array, second: Array) -> Array:
        """For each pair of rows, how many rows have a value from the one's to the other's."""
        low, high = self.low[column], self.high[column]
        span = np.maximum(high[first], high[second]) - np.minimum(low[first], low[second])
        if not self.ordered[column]:
            span[low[first] != low[second]] = len(self)
        return np.asarray(span)

    def distances(self, first: Array, second: Array) -> Array:
        total = np.zeros(len(first), np.float32)
        for column in range(len(self.low)):
            total += np.log(self.between(column, first, second), dtype=np.float32)
        return total

    def disagreement(self, first: Array, second: Array) -> Array:
        """The share of the information in each first row that the second does not repeat."""
        alike = max(len(self) / _RESOLUTION, 3)
        lost, total = np.zeros((2, len(first)))
        for column in range(len(self.low)):
            ties = self.between(column, first, first).clip(alike)
            lost += np.log(self.between(column, first, second).clip(alike) / ties)
            total += np.log(len(self) / ties)
        return np.asarray(lost / total.clip(1e-9))

    def sorted_rows(self, random: np.random.Generator) -> Array:
        """An order in which near rows tend to be adjacent: by a few leading bits of each column."""
        bits = int(random.choice([2, 3, 5, 10]))
        # Columns with few ties separate the rows best, so they come first more often.
        ties = (self.high[:, :500] - self.low[:, :500]).mean(axis=1) / len(self)
        columns = np.argsort(random.exponential(size=len(ties)) / (1.001 - ties))
        positions = [self._positions(column, random) for column in columns[: _KEY_BITS // bits]]
        shifts = range(_POSITION_BITS - bits, -1, -bits)
        digits = [(position, shift) for shift in shifts for position in positions]
        key = np.zeros(len(self), np.int64)
        for position, shift in digits[: _KEY_BITS // bits]:
            key <<= bits
            key |= (position >> shift) & (2**bits - 1)
        return np.argsort(key)

    def _positions(self, column: int, random: np.random.Generator) -> Array:
        """Numbers keep their order, from a random start. Categories are scattered."""
        start = np.uint32(random.integers(2**_POSITION_BITS))
        step = np.uint32(2**_POSITION_BITS // len(self)) if self.ordered[column] else start | 1
        return np.asarray(self.low[column].view(np.uint32) * step + start)


class _NeighbourSearch:
    """Each row's nearest rows so far. Sorting finds them without comparing all pairs."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks, self.random = ranks, np.random.default_rng(0)
        self.rows = np.full((len(ranks), _NEIGHBOURS), -1, np.int32)
        self.distances = np.full(self.rows.shape, np.inf, np.float32)
        self.self_distances = ranks.distances(*[np.arange(len(ranks))] * 2)

    def improve(self) -> None:
        for _ in range(_SORTS):
            order = self.ranks.sorted_rows(self.random)
            distances = self.ranks.distances(order[:-1], order[1:])
            positions = np.empty_like(order)
            positions[order] = np.arange(len(order))
            self._offer(np.r_[order[1:], -1][positions], np.r_[distances, np.inf][positions])
            self._offer(np.r_[-1, order[:-1]][positions], np.r_[np.inf, distances][positions])
        order = self.distances.argsort(axis=1)
        self.rows = np.take_along_axis(self.rows, order, axis=1)
        self.distances = np.take_along_axis(self.distances, order, axis=1)

    def _offer(self, others: Array, distances: Array) -> None:
        """Row i replaces its farthest neighbour with `others[i]`, if that is nearer."""
        farthest = self.distances.argmax(axis=1)
        nearer = distances < self.distances[np.arange(len(others)), farthest]
        for known in self.rows.T:
            nearer &= known != others
        rows = np.flatnonzero(nearer)
        self.rows[rows, farthest[rows]] = others[rows]
        self.distances[rows, farthest[rows]] = distances[rows]

    def isolated(self, repeated: Array) -> Array:
        """For each row, how many neighbours form an isolated cluster with it; -1 if it is in none.

        The step from the j-th nearest row to the next is exponential by chance, with a mean of
        scale / j. Benjamini and Hochberg's rule tells which steps are too long for that.
        """
        farthest = np.where(np.isfinite(self.distances), self.distances, 0).max(axis=1)
        reach = np.minimum(self.distances, np.maximum(farthest, self.self_distances)[:, None])
        steps = np.diff(reach, axis=1, prepend=self.self_distances[:, None])
        steps[~repeated, 0] = 0
        normalised = (steps[:20_000] * np.arange(_NEIGHBOURS))[:, 3:]
        steps[:, 2:] *= 2  # no more than that, since real tables have clusters
        scale = max(float(np.median(normalised)) / np.log(2), 1.0)
        longest = np.sort(steps.max(axis=1))[::-1]
        levels = _FALSE_DISCOVERY_RATE * np.arange(1, len(steps) + 1) / len(steps)
        needed = -scale * np.log(levels)
        long = steps >= needed[longest >= needed].min(initial=np.inf)
        return np.where(long.any(axis=1), _NEIGHBOURS - 1 - long[:, ::-1].argmax(axis=1), -1)


@dataclass(frozen=True)
class Neighbours:
    """What a search of a table found. Equal rows count once in it, as one of `distinct`."""

    distinct: Array  # for each row of the table
    isolated: Array  # for each distinct row, whether its equals are copies and not chance
    pairs: Array  # two distinct rows of one isolated cluster
    disagreement: Array  # of each pair
    nearest: Array  # for each distinct row

    @classmethod
    def of(cls, table: pd.DataFrame, min_rounds: int) -> "Neighbours":
        distinct = equal_rows(table)
        _, firsts, counts = np.unique(distinct, return_index=True, return_counts=True)
        search, found = _NeighbourSearch(Ranks.of(table.iloc[firsts])), 0
        for done in range(1, _MAX_ROUNDS + 1):
            search.improve()
            isolated = search.isolated(counts > 1)
            before, found = found, int((isolated > 0).sum())
            if done >= min_rounds and found <= before * 1.0005:
                break
        in_cluster = np.arange(_NEIGHBOURS) < isolated[:, None]
        first, rank = np.nonzero(in_cluster)
        second = search.rows[first, rank]
        mutual = (search.rows[second] == first[:, None]) & in_cluster[second]
        pairs = np.array([first, second])[:, mutual.any(axis=1) & (first < second)]
        disagreement = np.maximum(*(search.ranks.disagreement(*p) for p in (pairs, pairs[::-1])))
        return cls(distinct, isolated >= 0, pairs, disagreement, search.rows[:, 0])

    def copies(self, max_disagreement: float) -> Array:
        """For each row of the table a code, which it shares with its copies alone."""
        pairs = self.pairs[:, self.disagreement <= max_disagreement]
        codes = components(len(self.isolated), *pairs)[self.distinct]
        # A row that makes up much of a table is one of a few kinds of row, not a copy.
        common = np.bincount(codes)[codes] > max(10, len(codes) / 50)
        alone = common | ~self.isolated[self.distinct]
        return np.where(alone, len(codes) + np.arange(len(codes)), codes)

    def mutually_nearest(self) -> Array:
        """For each row a code, which it shares with a row if each is the other's nearest."""
        rows = np.arange(len(self.nearest))
        mutual = self.nearest[self.nearest] == rows
        return np.asarray(np.where(mutual, np.minimum(rows, self.nearest), rows)[self.distinct])


def equal_rows(table: pd.DataFrame) -> Array:
    """A code from 0 for each different row."""
    return np.asarray(pd.factorize(pd.util.hash_pandas_object(table, index=False))[0])


def components(count: int, first: Array, second: Array) -> Array:
    """A code for each of `count` items, shared by those that a chain of pairs links."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
