"""The features of --extra-as: for each value of a column, the mean target of the extra rows.

No training row's target has a part in them, so they are fitted once, for all folds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, round_fractions
from stacklab.core.targets import ProblemType, Targets

_SMOOTHING = 3.0  # rows' worth of the overall mean in each value's mean
_PARTS = 10
_MOST_CLASSES = 20
_LEAST_MATCHED = 0.01  # of the training rows; a column whose values are seldom found gets no means
_FEWEST_PAIRS = 20
_EQUAL_WITHIN = 0.01  # of the target's standard deviation, since a copy may be rounded


@dataclass(frozen=True, eq=False)
class ExtraMeans:
    """Of one column. Means count from the overall mean, so a value that is not found gets 0."""

    column: str
    values: pd.Index
    means: Array  # by value and class, with a last row of zeros

    def __call__(self, table: FeatureTable) -> Array:
        means = self.means[self.codes(table)]
        if isinstance(table, TableWithExtraMeans):
            table.hold_out(self.column, means)
        return np.asarray(means)

    def codes(self, table: FeatureTable) -> Array:
        rows, distinct = _distinct(table, self.column)
        return np.asarray(self.values.get_indexer(distinct)[rows])


@dataclass(frozen=True)
class ExtraFeatures:
    columns: tuple[ExtraMeans, ...]
    rows: int  # how many extra rows they come from
    # Where the extra rows also train: by column, their means from the other extra rows.
    held_out: dict[str, Array] = field(default_factory=dict)
    copied: tuple[
        str, ...
    ] = ()  # columns without means, since those would be the rows' own targets

    def contents(self) -> Iterator[object]:
        """All that a fit may read of them, for its key."""
        for each in self.columns:
            yield from (each.column, each.values.to_numpy(), each.means)
        yield from self.held_out.values()

    def of_extra_rows(self, rows: Array) -> "ExtraFeatures":
        """For a table that keeps only these of its extra rows."""
        return replace(self, held_out={name: own[rows] for name, own in self.held_out.items()})


@dataclass(frozen=True)
class TableWithExtraMeans(FeatureTable):
    """A run's training table. Any extra rows are its last."""

    extra: ExtraFeatures = field(kw_only=True)

    def __getitem__(self, rows: Array) -> "TableWithExtraMeans":
        return replace(self, rows=self.rows[rows], cache={}, shared={})

    def chunks(self, size: int) -> Iterator[FeatureTable]:
        return (replace(self, **vars(chunk)) for chunk in super().chunks(size))

    def hold_out(self, column: str, means: Array) -> None:
        """Give the extra rows among these their means without their own targets."""
        if (held_out := self.extra.held_out.get(column)) is not None:
            places = self.rows - (len(self.columns[column]) - len(held_out))
            means[places >= 0] = held_out[places[places >= 0]]


def fit_extra_features(
    table: FeatureTable,
    targets: Targets,
    problem: ProblemType,
    n_train: int,
    usable: Array,
    *,
    extra_rows_train: bool,
) -> ExtraFeatures:
    """From the `usable` rows, which are among the extra ones that start at `n_train`."""
    source, known = table[usable], targets[usable]
    one_hot = problem.one_hot(known.target).reshape(len(known), -1)
    one_hot = one_hot[:, np.sort(np.argsort(-one_hot.sum(0), kind="stable")[:_MOST_CLASSES])]
    splits = known.splits(_PARTS, 0, stratify=problem.has_classes) if extra_rows_train else []
    columns, held_out, copied = [], {}, []
    for name in table.columns:
        codes, values = _distinct(source, name)
        if len(values) <= 2:  # its means would only rename its values
            continue
        means = ExtraMeans(name, values, _means(codes, len(values), one_hot, known))
        found = means.codes(table[np.arange(n_train)])
        if (found >= 0).mean() < _LEAST_MATCHED:
            continue
        if _pairs_copies(found, targets.target[:n_train], codes, known.target):
            copied.append(name)
            continue
        columns.append(means)
        if extra_rows_train:
            held_out[name] = own = means(table[np.arange(n_train, len(table))])
            own[usable - n_train] = 0
            for split in splits:
                rows = split.train
                others = _means(codes[rows], len(values), one_hot[rows], known[rows])
                own[usable[split.validation] - n_train] = others[codes[split.validation]]
    return ExtraFeatures(tuple(columns), len(usable), held_out, tuple(copied))


def _pairs_copies(codes: Array, target: Array, extra_codes: Array, extra_target: Array) -> bool:
    """Whether the values that each file has once pair off rows of suspiciously equal targets.

    Such rows are copies that the search missed, since their other columns were changed. If the
    column only tells the target, then rows of the next value agree too, or training rows of one.
    """

    def differing(some: Array, others: Array) -> int:
        return int((np.abs(some - others) > _EQUAL_WITHIN * target.std()).sum())

    ours, theirs = (
        pd.Series(values, own)[lambda rows: ~rows.index.duplicated(keep=False)].sort_index()
        for values, own in ((target, codes), (extra_target, extra_codes))
    )
    ours, theirs = (side.to_numpy() for side in ours.align(theirs, join="inner"))
    if len(ours) < _FEWEST_PAIRS:
        return False
    of_next = differing(ours, np.roll(theirs, 1)) / len(ours)
    order = np.argsort(codes, kind="stable")[(codes < 0).sum() :]
    same = np.flatnonzero(np.diff(codes[order]) == 0)
    of_same = (differing(target[order[same]], target[order[same + 1]]) + of_next) / (len(same) + 1)
    expected = min(of_next, of_same) * len(ours)
    return differing(ours, theirs) < (expected - 5) / 5  # far fewer, and beyond chance


def _means(codes: Array, size: int, one_hot: Array, targets: Targets) -> Array:
    weights = targets.scaled_weights
    centred = (one_hot - targets.average(one_hot)) * weights[:, None]
    sums = np.column_stack([np.bincount(codes, column, size + 1) for column in centred.T])
    return np.asarray(sums / (np.bincount(codes, weights, size + 1)[:, None] + _SMOOTHING))


def _distinct(table: FeatureTable, name: str) -> tuple[Array, pd.Index]:
    """Each row's index into the different values, and those, in order if they have one.

    A missing value is one of them.
    """
    if table.kind(name) in ("category", "text"):
        codes, texts = pd.factorize(table.values(name), use_na_sentinel=False)
        return codes, pd.Index(["" if pd.isna(text) else text for text in texts], dtype=object)
    numbers = table.as_floats(name)
    if table.kind(name) == "number":
        numbers = round_fractions(numbers)
    codes, distinct = pd.factorize(numbers, sort=True, use_na_sentinel=False)
    return codes, pd.Index(distinct)
