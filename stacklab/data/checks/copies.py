"""Copies and near copies of training rows, which leak the target from one fold into another."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.checks.comparable import comparable_table
from stacklab.data.checks.neighbours import Neighbours, Ranks, equal_rows

# How far an isolated pair of rows may disagree. Related rows, such as one customer's orders, can
# be as alike as `_LOOSE`, so such pairs count only if the whole file shows signs of copying.
_CLOSE, _LOOSE = 0.12, 0.45
_CELLS_SEARCHED = 2_000_000  # smaller tables get more rounds of the search for the same time
_MANY = 20
_NEAR = 0.2  # of a column's rows, how many may lie between a copy's value and its original's
_CHECKED_ROWS = 3000
_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class _ExcessMatches:
    """How much more often rows share a code across two files than within each."""

    z: float  # in standard errors; about 0 for two samples of one source
    share: float  # of the matches across the files, those that chance does not explain

    @classmethod
    def of(cls, codes: Array, is_extra: Array) -> "_ExcessMatches":
        train, extra = _counts_by_file(codes, is_extra)
        shared = np.minimum(train, extra)
        if not shared.any():
            return cls(0.0, 0.0)
        total, odds = (train + extra).clip(1), is_extra.sum() / (~is_extra).sum()
        by_chance = (train * (train - 1) * odds + extra * (extra - 1) / odds) / 2
        excess = ((train * extra - by_chance) / total).sum()
        error = np.sqrt((1 - 1 / total).sum() / 2)
        return cls(excess / error, excess / (shared / total).sum())

    def is_copying(self, n_known: int) -> bool:
        """Where many copies are known already, more of them need less evidence."""
        return self.share > 0.7 and (self.z > 3 or n_known >= _MANY)


def extra_copies(features: pd.DataFrame, target: Array, n_train: int) -> tuple[Array, bool]:
    """Which of the rows from `n_train` on copy a training row, and whether more seem to."""
    table = comparable_table(features, target, n_train)
    is_extra = np.arange(len(target)) >= n_train
    originals, suspect_more = _find_originals(table, is_extra)
    agreeing = _agreeing_columns(table, originals, _NEAR)
    if agreeing is not None and not agreeing.all():
        # Without the columns in which the files differ, the other copies stand out too.
        more, suspect_more = _find_originals(table.loc[:, agreeing], is_extra)
        originals = np.maximum(originals, more)
    return originals[n_train:] >= 0, suspect_more


def _find_originals(table: pd.DataFrame, is_extra: Array) -> tuple[Array, bool]:
    """For each extra row the training row that it repeats, or -1; and whether more are suspected.

    The surest test comes first. The others count only if the files match beyond chance.
    """
    neighbours = _find_neighbours(table)
    originals = _any_match(neighbours.copies(_CLOSE), is_extra)

    loose, rest = neighbours.copies(_LOOSE), originals < 0
    if _ExcessMatches.of(loose[rest], is_extra[rest]).is_copying((~rest).sum()):
        more = np.where(rest, _any_match(loose, is_extra), originals)
        if _agreeing_columns(table, more, _NEAR) is not None:
            originals = more

    # Rows of few different values are never isolated, so look for equal ones.
    rest = _unmatched(originals)
    exact = _agreeing_columns(table, originals, 0)
    codes = equal_rows(table if exact is None else table.loc[:, exact])[rest]
    equal = _ExcessMatches.of(codes, is_extra[rest])
    no_sign_of_chance = len(table) < _MANY or _counts_by_file(codes, is_extra[rest]).max() <= 1
    if no_sign_of_chance or equal.is_copying((originals >= 0).sum()):
        originals[rest] = _one_match(codes, is_extra[rest], rest)
    elif equal.z > 4:
        return originals, True

    rest = _unmatched(originals)
    codes = neighbours.mutually_nearest()[rest]
    nearest = _ExcessMatches.of(codes, is_extra[rest])
    if nearest.is_copying(n_known=0):
        originals[rest] = _one_match(codes, is_extra[rest], rest)
    both_have_more = len(np.unique(is_extra[_unmatched(originals)])) == 2
    return originals, bool(nearest.z > 4 and both_have_more)


def _find_neighbours(table: pd.DataFrame) -> Neighbours:
    return Neighbours.of(table, min_rounds=max(2, min(4, _CELLS_SEARCHED // table.size)))


def _counts_by_file(codes: Array, is_extra: Array) -> Array:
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
    pair_codes = pd.factorize(occurrence * (codes.max(initial=0) + 1) + codes)[0]
    found = _any_match(pair_codes, is_extra)
    return np.where(found < 0, -1, rows[found])


def _agreeing_columns(table: pd.DataFrame, originals: Array, tolerance: float) -> Array | None:
    """The columns in which copies are within `tolerance` of their originals, as a share of ranks.

    None unless there are many copies, and most columns agree in nearly all of them. Rows that a
    generator pieced together from real ones fail that: each differs in other columns.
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


def copy_groups(features: pd.DataFrame, target: Array) -> Array:
    """A code from 0 for each row, which it shares with its copies alone."""
    return np.asarray(pd.factorize(_copies_within(features, target, _LOOSE))[0])


def _copies_within(features: pd.DataFrame, target: Array, max_disagreement: float) -> Array:
    found = _find_neighbours(comparable_table(features, target))
    regular = _repeated_beyond_chance(np.bincount(found.distinct))
    return replace(found, isolated=found.isolated | regular).copies(max_disagreement)


def _repeated_beyond_chance(counts: Array) -> Array:
    """Which rows occur k times, where too many do for chance.

    In a sample of any distribution, k! times the number of rows that occur k times is about
    log-convex in k. Copying makes a peak there, even among rows of few different values.
    """
    frequencies = np.bincount(counts, minlength=counts.max() + 2)
    times = np.arange(2, len(frequencies) - 1)
    by_chance = np.sqrt(
        (frequencies[times - 1] + 1) * (frequencies[times + 1] + 2) * (times + 1) / times
    )
    return np.isin(counts, times[frequencies[times] > 2 * by_chance + 12])


def copy_warnings(
    features: pd.DataFrame, target: Array, groups: Array | None, test: pd.DataFrame | None
) -> list[str]:
    """`groups` are codes whose rows stay in one fold. A large table is checked in a few regions."""
    if features.columns.empty or len(features) < _MANY:
        return []
    shares = []
    for seed in range(1 if len(features) <= _CHECKED_ROWS else 3):
        rows = _local_sample(features, np.random.default_rng(seed))
        codes = _copies_within(features.iloc[rows], target[rows], _CLOSE)
        fold_units = pd.Series(rows if groups is None else groups[rows])
        shares.append((fold_units.groupby(codes).transform("nunique") > 1).mean())
    if (share := float(np.mean(shares))) < _NOTABLE_SHARE:
        return []
    if test is not None:
        in_test, in_train = (pd.util.hash_pandas_object(f, index=False) for f in (test, features))
        if in_test.isin(in_train).mean() > share / 2:
            return []  # the test rows gain from their copies as the validation rows do
    return [
        f"About {share:.0%} of the training rows are copies or near copies of each other, which "
        "makes the scores optimistic. Pass --group-copies to keep copies in one fold."
    ]


def seen_row_warnings(
    features: pd.DataFrame, target: Array, test: pd.DataFrame, test_target: Array
) -> list[str]:
    """For labelled test rows that equal rows which train, more often than chance explains."""
    if features.columns.empty:
        return []
    hashes = [
        pd.util.hash_pandas_object(frame, index=False).to_numpy() ^ pd.util.hash_array(truth)
        for frame, truth in ((features, target), (test, test_target))
    ]
    codes = pd.factorize(np.concatenate(hashes))[0]
    is_test = np.arange(len(codes)) >= len(target)
    if not _ExcessMatches.of(codes, is_test).is_copying(n_known=0):
        return []
    share = np.isin(codes[is_test], codes[~is_test]).mean()
    return [
        f"About {max(share, 0.01):.0%} of the labelled test rows equal rows that the models train "
        "on, target and all. That flatters the score on the test rows."
    ]


def _local_sample(features: pd.DataFrame, random: np.random.Generator) -> Array:
    """Rows with similar values. Unlike a random sample, they keep their copies and neighbours."""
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
