"""Shapley values: each column's share of the way from a baseline to a row's prediction.

A column that is left out takes its value from a background row. This is the interventional
form, which is also what the `shap` package computes with an independent masker.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import comb

import numpy as np
import pandas as pd
from scipy import sparse

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable

MOST_COLUMNS = 1000
MOST_EXACT_COLUMNS = 6  # each one more doubles the work
_BACKGROUND_ROWS = 32
_BATCH_ROWS, _BATCH_CELLS = 50_000, 5_000_000

Background = dict[str, Array]  # by column


@dataclass(frozen=True)
class Shares:
    """Of one row. With several classes, each has a last axis for the class."""

    baseline: Array  # the background's mean prediction
    by_column: Array

    @property
    def prediction(self) -> Array:
        return np.asarray(self.baseline + self.by_column.sum(axis=0))


def batch_rows(columns: int) -> int:
    """How many made-up rows to predict at once."""
    return min(_BATCH_ROWS, _BATCH_CELLS // columns + 1)


def make_background(features: pd.DataFrame) -> Background:
    """Evenly spaced quantiles of each column, shuffled apart so that no row is a training row.

    Texts are missing, since a text would be a training row's.
    """
    random, table = np.random.default_rng(0), FeatureTable.of(features)
    places = ((np.arange(_BACKGROUND_ROWS) + 0.5) * len(table) / _BACKGROUND_ROWS).astype(int)

    def column(name: str) -> Array:
        if table.kind(name) == "text":
            return np.full(_BACKGROUND_ROWS, None)
        rows = random.permutation(np.argsort(table.as_floats(name), kind="stable")[places])
        return np.asarray(table.values(name)[rows])

    return {name: column(name) for name in table.columns}


def shapley_values(
    predict: Callable[[FeatureTable], Array], rows: pd.DataFrame, background: Background
) -> Iterator[Shares]:
    """Row by row. A row's shares do not depend on the other rows."""
    width, size = rows.shape[1], len(next(iter(background.values())))
    coalitions = _every_coalition if width <= MOST_EXACT_COLUMNS else _sampled_coalitions
    kept, weights = coalitions(width, size)
    donors = np.arange(size).repeat(len(kept) // size)
    is_empty, limit = ~kept.any(axis=1), batch_rows(width)
    # Where a row agrees with the background, coalitions coincide. Random codes find those.
    codes = np.random.default_rng(0).integers(2**63, size=width + size, dtype=np.uint64)

    step = max(limit // len(kept), 1)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        frame = pd.concat([_typed_as(part, background), part], ignore_index=True)
        table, values = FeatureTable.of(frame), np.array([frame[n].factorize()[0] for n in frame]).T
        own, firsts, copies = list[int](), list[int](), list[Array]()
        for row in range(size, len(frame)):
            differs = kept & (values[:size] != values[row])[donors]
            keys = np.einsum("ij,j", differs, codes[:width]) + codes[width + donors]
            _, first, copy = np.unique(keys, return_index=True, return_inverse=True)
            copies.append(copy + len(own))
            firsts += first.tolist()
            own += [row] * len(first)
        made_up = np.array([own, firsts])
        predicted = np.concatenate(
            [
                predict(table.recombined(np.where(kept[which].T, row, donors[which])))
                for row, which in np.array_split(made_up, len(own) // limit + 1, axis=1)
            ],
            dtype=float,
        )
        for copy in copies:
            centred = predicted[copy] - (baseline := predicted[copy[is_empty]].mean(axis=0))
            yield Shares(baseline, weights @ centred)


def _typed_as(rows: pd.DataFrame, background: Background) -> pd.DataFrame:
    return pd.DataFrame(
        {name: pd.Series(background[name], dtype=rows[name].dtype) for name in rows}
    )


def _every_coalition(width: int, background_rows: int) -> tuple[Array, sparse.csr_array]:
    """The columns that each coalition keeps, and the weight of its prediction in each share."""
    kept = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    by_size = np.array([1 / (width * comb(width - 1, others)) for others in range(width)])
    weights = np.where(kept, 1, -1) * by_size[kept.sum(axis=1, keepdims=True) - kept]
    repeated = np.tile(weights.T, background_rows) / background_rows
    return np.tile(kept, (background_rows, 1)), sparse.csr_array(repeated)


def _sampled_coalitions(width: int, background_rows: int) -> tuple[Array, sparse.csr_array]:
    """For each background row, the columns join in one random order and then in its reverse.

    That is exact for a model whose columns interact only in pairs.
    """
    random = np.random.default_rng(0)
    turns = [random.permutation(width) for _ in range(background_rows)]
    joins = np.array([each for turn in turns for each in (turn, width - 1 - turn)])
    kept = (joins[:, None, :] < np.arange(width + 1)[:, None]).reshape(-1, width)
    before = (joins + (width + 1) * np.arange(len(joins))[:, None]).ravel()
    columns, signs = np.tile(np.arange(width), 2 * len(joins)), np.repeat([1, -1], len(before))
    places = (columns, np.concatenate([before + 1, before]))
    return kept, sparse.csr_array((signs / len(joins), places), shape=(width, len(kept)))
