"""Filling a column's gaps from the training rows that agree with it in other columns."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core.feature_table import FeatureTable
from stacklab.models.preprocess.features import Category, CategoryColumn, Cross


@dataclass(frozen=True)
class GroupImputer:
    """The group's median, or its commonest value. An unknown group gets that of all rows."""

    column: str
    group: Category
    values: Any  # one for each code of the group

    @classmethod
    def fitted(cls, column: str, by: tuple[str, ...], columns: FeatureTable) -> "GroupImputer":
        group = reduce(
            lambda first, second: Category.fitted(Cross(first, second), columns),
            [Category.fitted(CategoryColumn(name), columns) for name in by],
        )
        values = pd.Series(columns.values(column))
        usual = "median" if columns.kind(column) in ("number", "date") else _commonest
        known = values.dropna()  # in a group's median, pandas 2 takes a missing date for the first
        table = known.groupby(group(columns)[known.index]).agg(usual).reindex(range(group.size))
        overall = values.median() if usual == "median" else _commonest(values)
        table = table.astype(object).where(table.notna() & (table.index < group.size - 1), overall)
        return cls(column, group, table.to_numpy())

    def __call__(self, table: FeatureTable) -> pd.Series:
        values = pd.Series(table.values(self.column))
        filled = values.astype(object).where(values.notna(), self.values[self.group(table)])
        kind = table.kind(self.column)
        if kind != "category":
            return filled.astype(float if kind == "number" else values.dtype)
        # The categories keep their order, so that no code depends on which rows are here.
        known = values.cat.categories
        added = pd.Index(filled.dropna().unique()).difference(known)
        return filled.astype(pd.CategoricalDtype([*known, *added]))


def impute(table: FeatureTable, fills: list[GroupImputer]) -> FeatureTable:
    if not fills:
        return table
    frame = table.frame()
    for fill in fills:
        frame[fill.column] = fill(table)
    return FeatureTable.of(frame)


def _commonest(values: pd.Series) -> Any:
    return next(iter(values.mode()), np.nan)
