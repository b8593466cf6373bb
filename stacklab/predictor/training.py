"""What a predictor knows of its training table, none of whose rows it holds."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.data.checks.ranges import Ranges
from stacklab.data.dataset import LabelledRows, LabelType, ScoringColumns
from stacklab.predictor.shapley import Background

_MOST_HASHES = 10_000
_NOTABLE_SHARE = 0.02
_FEWEST_TARGETS = 30  # fewer labels may equal training's by chance


@dataclass(frozen=True)
class TrainingSummary:
    label_type: LabelType
    ranges: Ranges
    scoring_columns: ScoringColumns
    id_hashes: Array  # the lowest of them, which are a random sample that new ids can be held to
    target_hash: int  # of the whole column
    background: Background | None = None  # made-up rows, against which new ones are explained

    def overlap_notes(self, labelled: LabelledRows, learned: Array) -> Iterator[str]:
        """`learned` has the rows' targets as models learn them."""
        warning = "If the models trained on these rows, the score flatters them."
        if len(learned) >= _FEWEST_TARGETS and hash_target(learned) == self.target_hash:
            yield f"The targets are those of the training rows, in the same order. {warning}"
        elif labelled.ids is not None and len(self.id_hashes):
            hashes = _hashes(labelled.ids)
            if len(self.id_hashes) == _MOST_HASHES:
                hashes = hashes[hashes <= self.id_hashes[-1]]
            share = np.isin(hashes, self.id_hashes).mean() if len(hashes) else 0
            if share >= _NOTABLE_SHARE:
                yield f"About {share:.0%} of the ids are those of training rows. {warning}"


def hash_ids(ids: Array) -> Array:
    return np.unique(_hashes(ids))[:_MOST_HASHES]


def hash_target(learned: Array) -> int:
    return zlib.crc32(learned.astype("<f4").tobytes())


def _hashes(ids: Array) -> Array:
    return np.fromiter((zlib.crc32(one.encode()) for one in ids), np.uint32, len(ids))
