"""What a run keeps of its training table, so that its predictor never needs that table."""

from dataclasses import dataclass

import numpy as np

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.checks.ranges import Ranges, column_ranges
from stacklab.data.dataset import Dataset, LabelType
from stacklab.data.labels import label_type_of
from stacklab.engine.conformal import BinnedColumn, bin_columns, calibration_rows
from stacklab.events import Record
from stacklab.lab import npz
from stacklab.lab.artifacts import STACK, RunArtifacts

_FILE = "profile.npz"


class TrainingProfile(Record):
    label_type: LabelType
    has_ids: bool  # an id may be a column of the test file alone
    has_sample: bool | None = None  # unknown for a run of release 0.1
    ranges: Ranges = {}  # noqa: RUF012 (pydantic copies it)
    edges: dict[str, list[float]] = {}  # noqa: RUF012 (of the columns that scale the intervals)


@dataclass(frozen=True)
class StoredProfile:
    profile: TrainingProfile
    rows: Array  # those that calibrate the intervals
    binned: dict[str, BinnedColumn]


def save_profile(artifacts: RunArtifacts, data: Dataset, features: FeatureTable) -> None:
    rows, binned = np.arange(0), {}
    if data.schema.task == "regression":
        rows = calibration_rows(artifacts.targets, artifacts.scored)
        binned = bin_columns(features[rows], artifacts.oof(STACK)[rows])
    profile = TrainingProfile(
        label_type=data.label_type,
        has_ids=any(name in (*data.unused, *data.schema.kinds) for name in data.schema.id_names),
        has_sample=data.has_sample,
        ranges=column_ranges(features),
        edges={name: column.edges.tolist() for name, column in binned.items()},
    )
    bins = np.array([column.bins for column in binned.values()], np.uint8)
    npz.save(artifacts.run.folder / _FILE, profile, rows=rows, bins=bins)


def load_profile(artifacts: RunArtifacts) -> StoredProfile:
    try:
        profile, arrays = npz.load(artifacts.run.folder / _FILE, TrainingProfile)
    except npz.Damaged:
        raise artifacts.damaged(_FILE) from None
    except FileNotFoundError:
        if artifacts.manifest.has_profile:
            raise artifacts.damaged(_FILE) from None
        return _of_0_1(artifacts)
    columns = zip(profile.edges.items(), arrays["bins"], strict=True)
    binned = {name: BinnedColumn(np.array(edges), bins) for (name, edges), bins in columns}
    return StoredProfile(profile, arrays["rows"], binned)


def _of_0_1(artifacts: RunArtifacts) -> StoredProfile:
    """Release 0.1 kept nothing of the features."""
    schema = artifacts.schema
    profile = TrainingProfile(label_type=label_type_of(schema.classes), has_ids=bool(schema.id))
    return StoredProfile(profile, calibration_rows(artifacts.targets, artifacts.scored), {})
