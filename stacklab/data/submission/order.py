"""Knowing a run's test file again, to list its rows as the sample submission does."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array


@dataclass(frozen=True)
class SampleOrder:
    """It holds no id."""

    checksum: int  # of the sorted ids
    ranks: Array  # for each row of the submission, the place of its id among those

    @classmethod
    def of(cls, ids: Array) -> Self:
        """From the test ids in the sample's order."""
        order, checksum = _sorted(ids)
        return cls(checksum, np.argsort(order).astype(np.int32))

    def rows(self, ids: Array) -> Array:
        """The test file's own rows in the sample's order, and any others as they come."""
        if len(ids) == len(self.ranks):
            order, checksum = _sorted(ids)
            if checksum == self.checksum:
                return np.asarray(order[self.ranks])
        return np.arange(len(ids))


def _sorted(ids: Array) -> tuple[Array, int]:
    order = pc.sort_indices(pa.array(ids, pa.large_string())).to_numpy().astype(np.int64)
    return order, zlib.crc32("\n".join(ids[order]).encode())
