"""Finding rows that are copies, or nearly, of scored rows: they teach a fold its own answers."""

import numpy as np
import pandas as pd

from stacklab.models.rows import Array

_ASKED = 150  # training rows whose twins are looked for
_CELLS = 1_000_000  # of the rows among which they are looked for
_COLUMNS = 40


def copies(extra: pd.DataFrame, labels: Array, train: pd.DataFrame, target: Array) -> Array:
    """Which extra rows repeat a scored row."""

    def hashes(frame: pd.DataFrame, answers: Array) -> Array:
        return np.asarray(_hashes(frame) * np.uint64(31) + pd.util.hash_array(answers))

    filled = extra.columns[extra.notna().any()]
    if filled.empty:
        return np.zeros(len(extra), bool)
    return np.isin(hashes(extra[filled], labels), hashes(train[filled], target))


def repeat_warnings(train: pd.DataFrame, test: pd.DataFrame) -> list[str]:
    """Rows that repeat are harmless where test rows repeat training rows as often."""
    if train.columns.empty:
        return []
    own = pd.Series(_hashes(train))
    share, usual = own.duplicated(keep=False).mean(), pd.Series(_hashes(test)).isin(own).mean()
    if share < 2 * usual + 0.05 + 2 / np.sqrt(len(test)):
        return []
    return [
        f"{share:.0%} of the training rows have a copy there, and only {usual:.0%} of the test "
        "rows do. Copies in other folds flatter the scores: remove them, or pass --group."
    ]


def near_copy_warnings(extra: pd.DataFrame, train: pd.DataFrame) -> list[str]:
    """A twin is far nearer than the next row. Other training rows show what chance gives."""
    names = extra.columns[extra.notna().any()][:_COLUMNS]
    if names.empty or len(extra) < 2 or len(train) < 20:
        return []
    random, most = np.random.default_rng(0), _CELLS // len(names)
    own, more = (
        frame.iloc[random.permutation(len(frame))[:most]][names] for frame in (train, extra)
    )
    both = pd.concat([own, more], ignore_index=True)
    places = np.array([_places(column) for _, column in both.items()], np.float32)
    asked = min(_ASKED, len(own) // 2)
    share, usual = (
        _twinned(places[:, :asked], among)
        for among in (places[:, len(own) :], places[:, asked : len(own)][:, : len(more)])
    )
    if share < 2 * usual + 0.1:
        return []
    return [
        f"About {share:.0%} of the training rows have a near copy in --extra, which teaches every "
        "fold their answers. If so, the scores are flattered: remove those rows from that file."
    ]


def _hashes(frame: pd.DataFrame) -> Array:
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def _places(column: pd.Series) -> Array:
    """Numbers that are equal, or near, where the values are. A gap of 1 is as far as any."""
    if column.dtype.kind in "fM":
        return np.asarray(column.rank(pct=True).fillna(2))
    return np.asarray(pd.factorize(column)[0])


def _twinned(asked: Array, among: Array) -> float:
    distances = (np.abs(among - row[:, None]).clip(max=1).sum(axis=0) for row in asked.T)
    nearest = np.array([np.partition(each, 1)[:2] for each in distances])
    return float((nearest[:, 0] < 0.2 * nearest[:, 1]).mean())
