"""Rows that repeat a scored row, or nearly: in another fold they teach a model its answer."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.checks.comparable import comparable
from stacklab.data.checks.neighbours import Neighbours, Ranks, equal_rows

# How far two rows that stand apart from the rest may disagree. Relatives, such as one customer's
# orders, can be as alike as `_LOOSE`, so such pairs need the whole file's evidence.
_CLOSE, _LOOSE = 0.12, 0.45
_CELLS_SEARCHED = 2_000_000  # smaller tables get more rounds of the search for the same time
_MANY = 20
_NEAR = 0.2  # of a column's rows, how many may lie between a copy's value and its original's
_CHECKED_ROWS = 3000
_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class _Excess:
    """How much more often rows share a code across two files than within each."""

    z: float  # in standard errors; about 0 for two samples of one source
    share: float  # of the matches across the files, those that chance does not explain

    @classmethod
    def of(cls, codes: Array, is_extra: Array) -> "_Excess":
        own, other = _counts(codes, is_extra)
        if not np.minimum(own, other).any():
            return cls(0.0, 0.0)
        both, odds = (own + other).clip(1), is_extra.sum() / (~is_extra).sum()
        by_chance = (own * (own - 1) * odds + other * (other - 1) / odds) / 2
        excess = ((own * other - by_chance) / both).sum()
        error = np.sqrt((1 - 1 / both).sum() / 2)
        return cls(excess / error, excess / (np.minimum(own, other) / both).sum())

    def is_copying(self, known: int) -> bool:
        """Where many copies are `known` already, more of them need less proof."""
        return self.share > 0.7 and (self.z > 3 or known >= _MANY)


def extra_copies(features: pd.DataFrame, target: Array, scored: int) -> tuple[Array, bool]:
    """Which of the rows from `scored` on repeat an earlier one, and whether more seem to."""
    table, is_extra = comparable(features, target, scored), np.arange(len(target)) >= scored
    originals, doubtful = _originals(table, is_extra)
    agreeing = _agreeing(table, originals, _NEAR)
    if agreeing is not None and not agreeing.all():
        # Without the columns that the files hold differently, the other copies stand out too.
        more, doubtful = _originals(table.loc[:, agreeing], is_extra)
        originals = np.maximum(originals, more)
    return originals[scored:] >= 0, doubtful


def _originals(table: pd.DataFrame, is_extra: Array) -> tuple[Array, bool]:
    """For each extra row the training row that it repeats, or -1; and whether that is in doubt.

    The surest test comes first. The others count only if the files match beyond chance.
    """
    neighbours = _searched(table)
    originals = _any_match(neighbours.copies(_CLOSE), is_extra)

    loose, rest = neighbours.copies(_LOOSE), originals < 0
    if _Excess.of(loose[rest], is_extra[rest]).is_copying((~rest).sum()):
        more = np.where(rest, _any_match(loose, is_extra), originals)
        originals = originals if _agreeing(table, more, _NEAR) is None else more

    # Rows of few different values never stand apart.
    rest = _unmatched(originals)
    exact = _agreeing(table, originals, 0)
    codes = equal_rows(table if exact is None else table.loc[:, exact])[rest]
    equal = _Excess.of(codes, is_extra[rest])
    no_sign_of_chance = len(table) < _MANY or _counts(codes, is_extra[rest]).max() <= 1
    if no_sign_of_chance or equal.is_copying((originals >= 0).sum()):
        originals[rest] = _one_match(codes, is_extra[rest], rest)
    elif equal.z > 4:
        return originals, True

    rest = _unmatched(originals)
    codes = neighbours.mutually_nearest()[rest]
    nearest = _Excess.of(codes, is_extra[rest])
    if nearest.is_copying(known=0):
        originals[rest] = _one_match(codes, is_extra[rest], rest)
    both_have_more = len(np.unique(is_extra[_unmatched(originals)])) == 2
    return originals, bool(nearest.z > 4 and both_have_more)


def _searched(table: pd.DataFrame) -> Neighbours:
    return Neighbours.of(table, least_rounds=max(2, min(4, _CELLS_SEARCHED // table.size)))


def _counts(codes: Array, is_extra: Array) -> Array:
    """How often each code occurs in training, and how often among the extra rows."""
    size = codes.max(initial=0) + 1
    return np.array([np.bincount(codes[side], minlength=size) for side in (~is_extra, is_extra)])


def _unmatched(originals: Array) -> Array:
    """The rows that are neither a copy nor the original of one."""
    matched = originals >= 0
    matched[originals[matched]] = True
    return np.flatnonzero(~matched)


def _any_match(codes: Array, is_extra: Array) -> Array:
    """For each extra row a training row with its code, or -1."""
    training_row = np.full(codes.max(initial=0) + 1, -1)
    training_row[codes[~is_extra]] = np.flatnonzero(~is_extra)
    return np.where(is_extra, training_row[codes], -1)


def _one_match(codes: Array, is_extra: Array, rows: Array) -> Array:
    """Each training row among `rows` matches one extra row. Any further equal ones are chance."""
    occurrence = pd.Series(codes).groupby(codes * 2 + is_extra).cumcount().to_numpy()
    found = _any_match(pd.factorize(occurrence * (codes.max(initial=0) + 1) + codes)[0], is_extra)
    return np.where(found < 0, -1, rows[found])


def _agreeing(table: pd.DataFrame, originals: Array, tolerance: float) -> Array | None:
    """The columns in which copies are within `tolerance` of their originals, as a share of ranks.

    None unless there are many copies, and most columns agree in nearly all of them. Rows that a
    generator pieced together from real ones fail that: they differ now here, now there.
    """
    copies = np.flatnonzero(originals >= 0)
    if len(copies) < _MANY:
        return None
    copies = copies[:: len(copies) // _CHECKED_ROWS + 1]
    ranks = Ranks.of(table.iloc[np.r_[copies, originals[copies]]])
    (low, other_low), (high, other_high) = (np.hsplit(end, 2) for end in (ranks.low, ranks.high))
    between = np.maximum(low, other_low) - np.minimum(high, other_high)  # negative if equal
    differing = (between >= tolerance * len(ranks) * ranks.ordered[:, None]).mean(axis=1)
    return np.asarray(differing < 1 / 3) if np.median(differing) < 0.01 else None


def copy_codes(features: pd.DataFrame, target: Array) -> Array:
    """A code from 0 for each row, which it shares with its copies alone."""
    return np.asarray(pd.factorize(_own_copies(features, target, _LOOSE))[0])


def _own_copies(features: pd.DataFrame, target: Array, most_disagreement: float) -> Array:
    found = _searched(comparable(features, target))
    regular = _too_regular(np.bincount(found.distinct))
    return replace(found, apart=found.apart | regular).copies(most_disagreement)


def _too_regular(counts: Array) -> Array:
    """Which rows occur k times, where too many do for chance.

    In a sample of any distribution, k! times the number of rows that occur k times is about
    log-convex in k. Copying makes a peak there, even among rows of few different values.
    """
    tally = np.bincount(counts, minlength=counts.max() + 2)
    times = np.arange(2, len(tally) - 1)
    by_chance = np.sqrt((tally[times - 1] + 1) * (tally[times + 1] + 2) * (times + 1) / times)
    return np.isin(counts, times[tally[times] > 2 * by_chance + 12])


def copy_warnings(
    features: pd.DataFrame, target: Array, groups: Array | None, test: pd.DataFrame | None
) -> list[str]:
    """`groups` are codes whose rows stay in one fold. A large table is checked in a few regions."""
    if features.columns.empty or len(features) < _MANY:
        return []
    shares = []
    for seed in range(1 if len(features) <= _CHECKED_ROWS else 3):
        rows = _region(features, np.random.default_rng(seed))
        codes = _own_copies(features.iloc[rows], target[rows], _CLOSE)
        indexes = pd.Series(rows if groups is None else groups[rows])
        shares.append((indexes.groupby(codes).transform("nunique") > 1).mean())
    if (share := float(np.mean(shares))) < _NOTABLE_SHARE:
        return []
    if test is not None and _share_found(test, features) > share / 2:
        return []  # the test rows gain from their copies as the scored rows do
    return [
        f"About {share:.0%} of the training rows have a copy or a near copy there. Copies in other "
        "folds flatter the scores: pass --group-copies to keep them in one fold."
    ]


def _region(features: pd.DataFrame, random: np.random.Generator) -> Array:
    """Rows with like values. Unlike a random sample, they keep their copies and neighbours."""
    rows = np.arange(len(features))
    for index in np.resize(random.permutation(features.shape[1]), 200):
        if len(rows) <= _CHECKED_ROWS:
            break
        column = features.iloc[rows, index]
        if column.dtype.kind in "fM":
            side = (column > column.median()).to_numpy()
        else:
            codes = pd.factorize(column)[0]
            side = (random.random(codes.max() + 2) < 0.5)[codes]
        if (half := side == random.choice(side)).sum() > _CHECKED_ROWS / 10:
            rows = rows[half]
    return rows[:_CHECKED_ROWS]


def _share_found(rows: pd.DataFrame, among: pd.DataFrame) -> float:
    own, others = (pd.util.hash_pandas_object(frame, index=False) for frame in (rows, among))
    return float(own.isin(others).mean())
