"""The outer folds: which rows train each fit, and which it predicts."""

import warnings
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn import model_selection

from stacklab.core import Array
from stacklab.core.targets import SharedRows, Split, Targets
from stacklab.errors import InputError
from stacklab.recipe import HOLDOUT_SHARE, Mode

_STRATIFIED_GROUPS = 3000  # above this, plain shuffling balances the classes, and far quicker


@dataclass(frozen=True)
class CVConfig:
    mode: Mode = "cv"
    folds: int = 5
    repeats: int = 1
    seed: int = 42
    stratify: bool = False
    codes: Array | None = None  # the user's own fold for each scored row
    shared: SharedRows | None = None
    holdout_share: float = HOLDOUT_SHARE


@dataclass(frozen=True)
class NestedSplit(Split):
    """Its fit is not scored. Its predictions train the next step, in place of OOF predictions."""

    # For each validation row, the block that it is predicted for.
    serves: Array = field(kw_only=True)


@dataclass(frozen=True)
class Folds:
    layers: list[list[Split]]  # for each layer, a split for each fit
    scoring_splits: list[Split]  # the rows that a combiner may learn from, and those that score it
    # The first layer's splits by repeat, if each fold trains the others. Forward splits do not.
    repeats: list[list[Split]] = field(default_factory=list)
    nested: list[list[NestedSplit]] = field(default_factory=list)  # for each layer, if any has some
    overlap: bool = False  # a row that scores the stack trains the fits that predict other rows

    def nested_in(self, layer: int) -> list[NestedSplit]:
        return self.nested[layer - 1] if self.nested else []

    def nested_indexes(self, layer: int) -> range:
        """Among a model's fits, the nested ones follow the folds."""
        folds = len(self.layers[layer - 1])
        return range(folds, folds + len(self.nested_in(layer)))

    @property
    def combined(self) -> Array:
        """The rows that the last layer predicts, on which the final combiner trains."""
        return predicted_by(self.layers[-1])


def make_folds(cv: CVConfig, targets: Targets, scored: int, depth: int = 1) -> Folds:
    """Rows from `scored` on are extra: they train in the first layer, and nothing predicts them."""
    rows = np.arange(scored)
    if cv.mode == "naive":
        return Folds([[Split(np.arange(len(targets)), rows)]], [Split(rows, rows)])
    splits = [_with_extra(split, targets, scored) for split in _outer_splits(cv, targets[rows])]
    if cv.mode == "holdout":
        return Folds([splits], _within_holdout(splits, cv, targets), overlap=len(splits) > 1)
    folds = layer_folds(splits, depth)
    if not folds.scoring_splits and targets.cutoffs is not None and depth < len(splits):
        raise _wide_gap_error("a later layer or the combiner")
    if not folds.scoring_splits:
        raise InputError(
            f"With --time, each layer and the combiner use up one fold, so {depth} layers of "
            f"models need --folds {depth + 1} or more."
        )
    return folds


def layer_folds(splits: list[Split], depth: int) -> Folds:
    """Later layers share the folds, but can train only on rows that the layer below predicted."""
    layers = [splits]
    for _ in range(depth):
        predicted = predicted_by(layers[-1])
        kept = [_training_on(predicted, split) for split in layers[-1]]
        layers.append([split for split in kept if len(split.train)])
    repeats = _repeats(splits)
    scoring_splits = layers[-1][: len(repeats[0])] if repeats else layers[-1]
    return Folds(layers[:-1], scoring_splits, repeats, overlap=bool(repeats))


def _training_on(rows: Array, split: Split) -> Split:
    """A split that loses no row keeps its array, which is large on a long table."""
    kept = np.isin(split.train, rows)
    return Split(split.train if kept.all() else split.train[kept], split.validation)


def _within_holdout(splits: list[Split], cv: CVConfig, targets: Targets) -> list[Split]:
    """The combiner is cross-validated on the held-out rows."""
    rows = predicted_by(splits)
    if not (inner := targets[rows].splits(cv.folds, cv.seed, stratify=cv.stratify)):
        if targets.cutoffs is not None and targets[rows].parts(2, cv.seed).any():
            raise _wide_gap_error("the combiner, which is scored within the held-out rows")
        raise InputError(
            "The held-out rows are too few, or of one group or time, to score a combiner. "
            "Pass --mode cv."
        )
    return [Split(rows[split.train], rows[split.validation]) for split in inner]


def _repeats(splits: list[Split]) -> list[list[Split]]:
    """The runs of splits that each predict every row once. None, unless all splits are in one."""
    rows = predicted_by(splits)
    repeats: list[list[Split]] = [[]]
    for split in splits:
        repeats[-1].append(split)
        if sum(len(fold.validation) for fold in repeats[-1]) >= len(rows):
            if len(predicted_by(repeats[-1])) < len(rows):
                return []
            repeats.append([])
    crossed = np.isin(repeats[0][-1].validation, splits[0].train).any()
    return repeats[:-1] if crossed and not repeats[-1] and rows[-1] == len(rows) - 1 else []


def predicted_by(splits: list[Split]) -> Array:
    return _union(*(split.validation for split in splits))


def covered_by(splits: list[Split]) -> Array:
    """The rows that some split trains on or predicts."""
    # Forward splits grow, and the last one trains on any gap that came before the first.
    return _union(predicted_by(splits), splits[0].train, splits[-1].train)


def _union(*rows: Array) -> Array:
    """Counting is far quicker than the sorting or hashing of `np.union1d`."""
    return np.flatnonzero(np.bincount(np.concatenate([np.arange(0), *rows])))


def _outer_splits(cv: CVConfig, targets: Targets) -> list[Split]:
    """A target with too few rows to fill the folds that it shares gets folds of its own."""
    splitter = _holdout_splits if cv.mode == "holdout" else _cv_splits
    if shared := cv.shared:
        stratify = bool(shared.strata.target.any())
        splits = list(map(shared.own, splitter(replace(cv, stratify=stratify), shared.strata)))
        if all(len(split.train) and len(split.validation) for split in splits):
            return splits
    return splitter(cv, targets)


def _cv_splits(cv: CVConfig, targets: Targets) -> list[Split]:
    count, indexes = cv.folds, np.arange(len(targets))
    if cv.codes is not None:
        return _user_splits(cv.codes, targets)
    if targets.times is not None:
        time_ranks = np.unique(targets.times, return_inverse=True)[1]
        _require(count + 1, time_ranks.max() + 1, "different times", count)
        forward = model_selection.TimeSeriesSplit(count).split(np.arange(time_ranks.max() + 1))
        validations = [indexes[np.isin(time_ranks, times)] for _, times in forward]
        if not len(targets.earlier_than(validations[0])):
            before = int((time_ranks < time_ranks[validations[0]].min()).sum())
            raise _wide_gap_error(
                f"the first fold, which has {before:,} before it", fewer=count > 2
            )
        return [Split(targets.earlier_than(rows), rows) for rows in validations]
    stratify = cv.stratify and np.bincount(targets.target.astype(int)).max() >= count
    _require(count, len(targets), "rows", count)
    splitter_class = model_selection.StratifiedKFold if stratify else model_selection.KFold
    if targets.groups is not None:
        _require(count, groups := len(np.unique(targets.groups)), "groups", count)
        balanced = stratify and 4 * count <= groups <= _STRATIFIED_GROUPS
        splitter_class = (
            model_selection.StratifiedGroupKFold if balanced else model_selection.GroupKFold
        )
    splitter = splitter_class(count, shuffle=True, random_state=np.random.RandomState(cv.seed))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a rare class
        return [
            Split(train, validation)
            for _ in range(cv.repeats)
            for train, validation in splitter.split(indexes, targets.target, targets.groups)
            if len(validation)
        ]


def _user_splits(codes: Array, targets: Targets) -> list[Split]:
    if targets.groups is not None:
        pairs = np.unique(np.column_stack([targets.groups, codes]), axis=0)
        if len(np.unique(pairs[:, 0])) < len(pairs):
            raise InputError("--fold-column puts one --group in two folds. Leave one of them out.")
    return [Split(np.flatnonzero(codes != c), np.flatnonzero(codes == c)) for c in np.unique(codes)]


def _holdout_splits(cv: CVConfig, targets: Targets) -> list[Split]:
    indexes = np.arange(len(targets))
    if cv.codes is not None:
        return _user_splits(cv.codes, targets)[-1:]
    if targets.times is not None:
        return [_latest_rows(targets, cv.holdout_share)]
    sizes = np.bincount(targets.target.astype(int)) if cv.stratify else np.zeros(1)
    splitter_class = model_selection.ShuffleSplit
    if targets.groups is not None:
        _require(2, len(np.unique(targets.groups)), "groups", 2)
        splitter_class = model_selection.GroupShuffleSplit
    elif cv.stratify and 1 not in sizes and len(sizes) <= cv.holdout_share * len(targets):
        splitter_class = model_selection.StratifiedShuffleSplit
    splitter = splitter_class(cv.repeats, test_size=cv.holdout_share, random_state=cv.seed)
    return [Split(*split) for split in splitter.split(indexes, targets.target, targets.groups)]


def _latest_rows(targets: Targets, share: float) -> Split:
    """A time is held out whole if its middle row lies in the last `share`, or if it is the last."""
    assert targets.times is not None
    _, time_index, sizes = np.unique(targets.times, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        raise InputError("--time holds a single time, so no rows come later than others.")
    middles = np.cumsum(sizes) - sizes / 2
    validation = np.flatnonzero(middles[time_index] >= min((1 - share) * len(targets), middles[-1]))
    if not len(train := targets.earlier_than(validation)):
        raise _wide_gap_error("the held-out rows")
    return Split(train, validation)


def _with_extra(split: Split, targets: Targets, scored: int) -> Split:
    extra = targets.may_train_for(split.validation, np.arange(scored, len(targets)))
    return Split(np.r_[split.train, extra].astype(np.int32), split.validation)  # half the memory


def _wide_gap_error(step: str, *, fewer: bool = False) -> InputError:
    advice = "Pass a smaller --gap" + (", or fewer --folds." if fewer else ".")
    return InputError(f"--gap leaves no training rows for {step}. {advice}")


def _require(least: int, found: int, what: str, folds: int) -> None:
    if found < least:
        raise InputError(
            f"{folds} folds need at least {least} {what}, and training has {found}. "
            "Pass a smaller --folds."
        )
