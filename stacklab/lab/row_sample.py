"""The rows that a run keeps of its tables, so that it can be explained without its files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import cloudpickle
import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.targets import Split
from stacklab.data.dataset import Dataset
from stacklab.engine.ensemble.evaluation import Evaluator, FittedEnsemble
from stacklab.events import Record
from stacklab.lab import npz
from stacklab.lab.runs import RunFolder
from stacklab.lab.store import Store

WORST_ROWS = 50
_FEWEST_ROWS, _MOST_ROWS, _MOST_BYTES = 200, 10_000, 8_000_000
_FILE = "sample.npz"
_ARRAYS = ("rows", "random", "held_out", "worst", "splits")


class _SampleRecord(Record):
    """Keys of the store's rows. Runs on the same table share all but their worst rows."""

    train: list[str]
    test: str | None


@dataclass(frozen=True)
class RowSample:
    """`random`, `held_out` and `worst` are positions in `features`."""

    features: pd.DataFrame
    rows: Array  # the index of each in the training table
    random: Array  # drawn from all training rows
    held_out: Array  # drawn from the scored rows, and in random order
    worst: Array  # of all scored rows, the worst first
    splits: Array  # for a scored row, the split that held it out: in each layer, then the combiner
    test: pd.DataFrame | None
    combiners: bytes = b""  # a pickled list, with one for each scoring split

    @property
    def random_features(self) -> pd.DataFrame:
        return self.features.iloc[self.random]


def take_sample(
    data: Dataset, evaluator: Evaluator, layers: Sequence[Sequence[Split]], oof: Array
) -> RowSample:
    first = data.features[:_FEWEST_ROWS].select_dtypes(exclude="category")
    row_bytes = first.memory_usage(deep=True).sum() / len(first) + 2 * data.features.shape[1]
    size = int(np.clip(_MOST_BYTES / row_bytes, _FEWEST_ROWS, _MOST_ROWS))

    def draw(count: int) -> Array:
        return np.random.default_rng(0).choice(count, min(count, size), replace=False)

    scored = evaluator.scored
    if evaluator.targets.weights is not None:
        scored = scored[evaluator.targets.weights[scored] > 0]
    errors = evaluator.objective.errors(evaluator.targets[scored], oof[scored])
    worst = scored[pd.Series(errors).nlargest(WORST_ROWS).index]
    random, held_out = draw(len(data.ids)), scored[draw(len(scored))]
    rows = pd.Index(pd.unique(np.concatenate([random, held_out, worst])))
    return RowSample(
        features=data.features.iloc[rows].reset_index(drop=True),
        rows=rows.to_numpy(),
        random=rows.get_indexer(random),
        held_out=rows.get_indexer(held_out),
        worst=rows.get_indexer(worst),
        splits=np.column_stack([_first_split(each, rows) for each in (*layers, evaluator.splits)]),
        test=None if data.test is None else data.test.iloc[draw(len(data.test))],
    )


def _first_split(splits: Sequence[Split], rows: pd.Index) -> Array:
    return np.asarray(np.argmax([np.isin(rows, split.validation) for split in splits], axis=0))


def save_sample(run: RunFolder, sample: RowSample, combiners: Sequence[FittedEnsemble]) -> None:
    store = Store(run.lab, run)

    def save(frame: pd.DataFrame) -> str:
        frame.reset_index(drop=True).to_feather(packed := io.BytesIO())
        return store.save_rows(packed.getvalue())

    drawn = max(sample.random.max(), sample.held_out.max()) + 1
    train = [save(part) for part in (sample.features[:drawn], sample.features[drawn:]) if len(part)]
    npz.save(
        run.folder / _FILE,
        _SampleRecord(train=train, test=None if sample.test is None else save(sample.test)),
        combiners=np.frombuffer(cloudpickle.dumps(list(combiners)), np.uint8),
        **{name: getattr(sample, name) for name in _ARRAYS},
    )


def load_sample(run: RunFolder) -> RowSample | None:
    """None if it is damaged, or the run is of release 0.1."""

    def load(key: str) -> pd.DataFrame:
        if (content := Store(run.lab).rows(key)) is None:
            raise npz.Damaged
        return pd.read_feather(io.BytesIO(content))

    try:
        record, arrays = npz.load(run.folder / _FILE, _SampleRecord)
        return RowSample(
            features=pd.concat(map(load, record.train), ignore_index=True),
            test=load(record.test) if record.test else None,
            combiners=arrays["combiners"].tobytes(),
            **{name: arrays[name] for name in _ARRAYS},
        )
    except (FileNotFoundError, npz.Damaged):
        return None
