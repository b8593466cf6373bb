"""The outer folds: which rows train each fit, and which it predicts."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn import model_selection

from stacklab.errors import InputError
from stacklab.models.rows import Array, Rows, Split
from stacklab.recipe import Mode

HELD_OUT = 0.25
_STRATIFIED_GROUPS = 3000  # above this, plain shuffling balances the classes, and far quicker


@dataclass(frozen=True)
class Scheme:
    mode: Mode = "cv"
    folds: int = 5
    repeats: int = 1
    seed: int = 42
    stratify: bool = False
    codes: Array | None = None  # the user's own fold for each scored row


@dataclass(frozen=True)
class NestedSplit(Split):
    """Its fit is not scored. Its predictions train the next step, in place of OOF predictions."""

    serves: Array = field(kw_only=True)  # for each held row, the block that it is predicted for


@dataclass(frozen=True)
class Folds:
    layers: list[list[Split]]  # for each layer, a split for each fit
    judging: list[Split]  # the rows that a combiner may learn from, and those that score it
    # The first layer's splits by repeat, if each fold trains the others. Forward splits do not.
    repeats: list[list[Split]] = field(default_factory=list)
    nested: list[list[NestedSplit]] = field(default_factory=list)  # for each layer, if any has some

    def nested_in(self, layer: int) -> list[NestedSplit]:
        return self.nested[layer - 1] if self.nested else []

    @property
    def combined(self) -> Array:
        """The rows that the last layer predicts, on which the final combiner trains."""
        return predicted_by(self.layers[-1])


def make_folds(scheme: Scheme, rows: Rows, scored: int, depth: int = 1) -> Folds:
    """Rows from `scored` on are extra: they train in the first layer, and nothing predicts them."""
    everything, own = np.arange(len(rows)), np.arange(scored)
    if scheme.mode == "naive":
        return Folds([[Split(everything, own)]], [Split(own, own)])
    if scheme.mode == "holdout":
        splits = _holdouts(scheme, rows[own])
        held = predicted_by(splits)
        inner = rows[held].splits(scheme.folds, scheme.seed, stratify=scheme.stratify)
        if not inner:
            raise InputError(
                "The held-out rows are too few, or of one group or time, to score a combiner. "
                "Pass --mode cv."
            )
        judging = [Split(held[split.train], held[split.held]) for split in inner]
        return Folds([[_with_extra(split, rows, scored) for split in splits]], judging)
    splits = _cross(scheme, rows[own])
    folds = stacked([_with_extra(split, rows, scored) for split in splits], depth)
    if not folds.judging:
        raise InputError(
            f"With --time, each layer and the combiner use up one fold, so {depth} layers of "
            f"models need --folds {depth + 1} or more."
        )
    return folds


def stacked(splits: list[Split], depth: int) -> Folds:
    """Later layers share the folds, but can train only on rows that the layer below predicted."""
    layers = [splits]
    for _ in range(depth):
        known = predicted_by(layers[-1])
        kept = [Split(s.train[np.isin(s.train, known)], s.held) for s in layers[-1]]
        layers.append([split for split in kept if len(split.train)])
    repeats = _repeats(splits)
    return Folds(layers[:-1], layers[-1][: len(repeats[0])] if repeats else layers[-1], repeats)


def _repeats(splits: list[Split]) -> list[list[Split]]:
    """The runs of splits that each predict every row once. None, unless all splits are in one."""
    rows = predicted_by(splits)
    repeats: list[list[Split]] = [[]]
    for split in splits:
        repeats[-1].append(split)
        if sum(len(own.held) for own in repeats[-1]) >= len(rows):
            if len(predicted_by(repeats[-1])) < len(rows):
                return []
            repeats.append([])
    crossed = np.isin(repeats[0][-1].held, splits[0].train).any()
    return repeats[:-1] if crossed and not repeats[-1] and rows[-1] == len(rows) - 1 else []


def predicted_by(splits: list[Split]) -> Array:
    held = np.concatenate([np.arange(0), *(split.held for split in splits)])
    return np.flatnonzero(np.bincount(held))


def covered_by(splits: list[Split]) -> Array:
    """The rows that some split trains on or predicts."""
    return np.union1d(predicted_by(splits), splits[0].train)


def _cross(scheme: Scheme, rows: Rows) -> list[Split]:
    count, places = scheme.folds, np.arange(len(rows))
    if scheme.codes is not None:
        return _given(scheme.codes, rows)
    if rows.times is not None:
        moments = np.unique(rows.times, return_inverse=True)[1]
        _require(count + 1, moments.max() + 1, "different times", count)
        forward = model_selection.TimeSeriesSplit(count).split(np.arange(moments.max() + 1))
        return [
            Split(places[moments < held[0]], places[(moments >= held[0]) & (moments <= held[-1])])
            for _, held in forward
        ]
    stratify = scheme.stratify and np.bincount(rows.target.astype(int)).max() >= count
    _require(count, len(rows), "rows", count)
    kind = model_selection.StratifiedKFold if stratify else model_selection.KFold
    if rows.groups is not None:
        _require(count, groups := len(np.unique(rows.groups)), "groups", count)
        balanced = stratify and 4 * count <= groups <= _STRATIFIED_GROUPS
        kind = model_selection.StratifiedGroupKFold if balanced else model_selection.GroupKFold
    random = np.random.RandomState(scheme.seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a rare class
        return [
            Split(train, held)
            for _ in range(scheme.repeats)
            for train, held in kind(count, shuffle=True, random_state=random).split(
                places, rows.target, rows.groups
            )
            if len(held)
        ]


def _given(codes: Array, rows: Rows) -> list[Split]:
    if rows.groups is not None:
        pairs = np.unique(np.column_stack([rows.groups, codes]), axis=0)
        if len(np.unique(pairs[:, 0])) < len(pairs):
            raise InputError("--fold-column puts one --group in two folds. Leave one of them out.")
    return [Split(np.flatnonzero(codes != c), np.flatnonzero(codes == c)) for c in np.unique(codes)]


def _holdouts(scheme: Scheme, rows: Rows) -> list[Split]:
    places = np.arange(len(rows))
    if scheme.codes is not None:
        return _given(scheme.codes, rows)[-1:]
    if rows.times is not None:
        if not (forward := rows.splits(round(1 / HELD_OUT) - 1, scheme.seed)):
            raise InputError("--time holds a single time, so no rows come later than others.")
        return forward[-1:]
    sizes = np.bincount(rows.target.astype(int)) if scheme.stratify else np.zeros(1)
    kind = model_selection.ShuffleSplit
    if rows.groups is not None:
        _require(2, len(np.unique(rows.groups)), "groups", 2)
        kind = model_selection.GroupShuffleSplit
    elif scheme.stratify and 1 not in sizes and len(sizes) <= HELD_OUT * len(rows):
        kind = model_selection.StratifiedShuffleSplit
    splitter = kind(scheme.repeats, test_size=HELD_OUT, random_state=scheme.seed)
    return [Split(*split) for split in splitter.split(places, rows.target, rows.groups)]


def _with_extra(split: Split, rows: Rows, scored: int) -> Split:
    extra = np.arange(scored, len(rows))
    if rows.groups is not None:
        extra = extra[~np.isin(rows.groups[extra], rows.groups[split.held])]
    if rows.times is not None:
        extra = extra[rows.times[extra] < rows.times[split.held].min()]
    return Split(np.r_[split.train, extra], split.held)


def _require(least: int, found: int, what: str, folds: int) -> None:
    if found < least:
        raise InputError(
            f"{folds} folds need at least {least} {what}, and training has {found}. "
            "Pass a smaller --folds."
        )
