"""What a later layer or a combiner reads: the predictions of the layer below."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.caller_table import side_by_side
from stacklab.core.feature_table import FeatureTable, take


@dataclass(frozen=True)
class MetaFeatures:
    """Rows are taken only when a member is read, since hundreds of members may be large."""

    members: Sequence[Array]
    features: Any = None  # with passthrough
    rows: Array | None = None
    nested: Sequence[Array | None] = ()  # for each member that has them, predictions by block

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[Array]:
        return (self.member(index) for index in range(len(self)))

    def __getitem__(self, rows: Array) -> "MetaFeatures":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def member(self, index: int | np.integer[Any]) -> Array:
        whole = self.members[int(index)]
        return np.asarray(whole if self.rows is None else whole[self.rows], float)

    def without(self, block: int | None) -> "MetaFeatures":
        """With each member's predictions that were made without a block of folds, if it has any."""
        if block is None or not self.nested:
            return self
        members = [
            oof if nested is None else nested[block]
            for oof, nested in zip(self.members, self.nested, strict=True)
        ]
        return replace(self, members=members, nested=())

    def only(self, indexes: Sequence[int] | Array) -> "MetaFeatures":
        return replace(self, members=[self.members[index] for index in indexes], nested=())

    def table(self) -> Any:
        """The predictions as columns, and after them the features."""
        matrix, features = np.column_stack(list(self)), self.features
        if features is None:
            return matrix
        if self.rows is not None:
            features = take(features, self.rows)
        if isinstance(features, FeatureTable):
            return features.with_predictions(matrix)
        return side_by_side(matrix, features)


def average(predictions: Sequence[Array]) -> Array:
    """Added in order, so that the result is the same however the rows are chunked."""
    return np.asarray(sum(predictions[1:], predictions[0].astype(float)) / len(predictions))
