"""A table that Python code gave to an estimator: typed for our models, and as is for its own."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable, take


@dataclass(frozen=True)
class CallerTable(FeatureTable):
    """Its typed columns are left out where no catalogue model reads them."""

    table: Any = field(kw_only=True)
    by_name: bool = field(kw_only=True)  # beside predictions, a frame stays a frame

    def __getitem__(self, rows: Array) -> "CallerTable":
        return replace(self, rows=self.rows[rows], cache={}, shared={})

    def as_given(self) -> Any:
        is_whole = np.array_equal(self.rows, np.arange(row_count(self.table)))
        return self.table if is_whole else take(self.table, self.rows)

    def with_predictions(self, predictions: Array) -> "CallerTable":
        typed, table = super().with_predictions(predictions), self.as_given()
        if not self.by_name:
            table = side_by_side(predictions, table)
        else:
            first = dict(list(typed.columns.items())[: predictions.shape[1]])
            if isinstance(table, pd.DataFrame):
                table = pd.concat([pd.DataFrame(first, index=table.index), table], axis=1)
            else:  # polars
                table = type(table)(first).hstack(table)
        return CallerTable(typed.columns, typed.rows, table=table, by_name=self.by_name)


def as_given(features: Any) -> Any:
    """What the caller's own estimator reads."""
    return features.as_given() if isinstance(features, CallerTable) else features


def side_by_side(predictions: Array, table: Any) -> Any:
    """One matrix, as scikit-learn's stackers make it."""
    if sparse.issparse(table):
        return sparse.hstack([predictions, table], format="csr")
    return np.hstack([predictions, table])


def row_count(table: Any) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)
