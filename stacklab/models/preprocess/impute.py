"""Filling a column's missing values from the training rows that match in other columns."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core.feature_table import FeatureTable
from stacklab.models.preprocess.features import Category, CategoryColumn, Cross


@dataclass(frozen=True)
class GroupImputer:
    """The group's median, or its commonest value. An unseen group gets that of all rows."""

    column: str
    group: Category
    values: Any  # one for each code of the group

    @classmethod
    def fitted(cls, column: str, by: tuple[str, ...], table: FeatureTable) -> "GroupImputer":
        keys = [Category.fitted(CategoryColumn(name), table) for name in by]
        group = reduce(lambda first, second: Category.fitted(Cross(first, second), table), keys)
        values = pd.Series(table.values(column))
        statistic = "median" if table.kind(column) in ("number", "date") else _commonest
        present = values.dropna()  # in a median, pandas 2 takes a missing date for the earliest
        codes = group(table)[present.index]
        by_group = present.groupby(codes).agg(statistic).reindex(range(group.size))
        overall = values.median() if statistic == "median" else _commonest(values)
        known = by_group.notna() & (by_group.index < group.size - 1)
        return cls(column, group, by_group.astype(object).where(known, overall).to_numpy())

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


def impute(table: FeatureTable, imputers: list[GroupImputer]) -> FeatureTable:
    if not imputers:
        return table
    frame = table.frame()
    for imputer in imputers:
        frame[imputer.column] = imputer(table)
    return replace(FeatureTable.of(frame), embedded=table.embedded)


def _commonest(values: pd.Series) -> Any:
    return next(iter(values.mode()), np.nan)
