"""What a later layer or a combiner reads: the predictions of the layer below."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stacklab.models.caller import side_by_side
from stacklab.models.columns import Columns, take
from stacklab.models.rows import Array


@dataclass(frozen=True)
class Inputs:
    """Rows are taken only when a member is read, since hundreds of members may be large."""

    members: Sequence[Array]
    features: Any = None  # with passthrough
    rows: Array | None = None
    nested: Sequence[Array | None] = ()  # for each member that has them, predictions by block

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[Array]:
        return (self.member(place) for place in range(len(self)))

    def __getitem__(self, rows: Array) -> "Inputs":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def member(self, place: int | np.integer[Any]) -> Array:
        whole = self.members[int(place)]
        return np.asarray(whole if self.rows is None else whole[self.rows], float)

    def without(self, block: int | None) -> "Inputs":
        """With each member's predictions that were made without a block of folds, if it has any."""
        if block is None or not self.nested:
            return self
        members = [
            oof if nested is None else nested[block]
            for oof, nested in zip(self.members, self.nested, strict=True)
        ]
        return replace(self, members=members, nested=())

    def only(self, places: Sequence[int] | Array) -> "Inputs":
        return replace(self, members=[self.members[place] for place in places], nested=())

    def table(self) -> Any:
        """The predictions as columns, and after them the features."""
        matrix, features = np.column_stack(list(self)), self.features
        if features is None:
            return matrix
        if self.rows is not None:
            features = take(features, self.rows)
        if isinstance(features, Columns):
            return features.after(matrix)
        return side_by_side(matrix, features)


def averaged(predictions: Sequence[Array]) -> Array:
    """Added in order, so that the result is the same however the rows are chunked."""
    return np.asarray(sum(predictions[1:], predictions[0].astype(float)) / len(predictions))
