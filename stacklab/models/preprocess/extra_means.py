"""How a model reads the target means of --extra-as, whatever becomes of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.extra_means import ExtraMeans, TableWithExtraMeans
from stacklab.core.feature_table import FeatureTable
from stacklab.models.spec import ModelSpec


@dataclass(frozen=True)
class ExtraMean:
    """One class's, from a table that `with_extra_means` has prepared."""

    means: ExtraMeans
    index: int

    @property
    def column(self) -> str:
        return self.means.column

    def __call__(self, table: FeatureTable) -> Array:
        return np.array(table.cache[self.means][:, self.index])


def extra_means_for(spec: ModelSpec, table: FeatureTable) -> tuple[ExtraMeans, ...]:
    """Those of the model's columns. A constraint on a column would not hold for its means."""
    if not isinstance(table, TableWithExtraMeans) or spec.constraints:
        return ()
    names = spec.model.columns
    return tuple(means for means in table.extra.columns if names is None or means.column in names)


def as_numbers(columns: Sequence[ExtraMeans]) -> list[ExtraMean]:
    return [ExtraMean(each, index) for each in columns for index in range(each.means.shape[1])]


def with_extra_means(
    table: FeatureTable, columns: Sequence[ExtraMeans], as_read: FeatureTable
) -> FeatureTable:
    """`as_read` has the same rows, before they were filled in or transformed."""
    table.cache.update({means: means(as_read) for means in columns})
    return table
