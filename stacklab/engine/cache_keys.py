"""A fit's key: a hash of all that it reads."""

import hashlib
import platform
from collections.abc import Iterator
from functools import cache
from importlib import metadata

import numpy as np
import pandas as pd

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Split, Targets
from stacklab.engine.fit import FitJob, LayerData
from stacklab.models.catalogue import CATALOGUE
from stacklab.models.spec import ModelSpec
from stacklab.user_code.modules import source_fingerprint

# Raise it when a change to the code that learners share (preprocessing, early stopping, tuning)
# makes fits predict differently. Each learner's own version is on its catalogue entry.
TRAINING_VERSION = 3
_SHARED_LIBRARIES = ("python", "numpy", "scipy", "pandas", "scikit-learn")


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, FeatureTable):
            part = digest(*(digest(name, part.kind(name), v) for name, v in part.columns.items()))
        elif type(part) is Split:  # its block follows from its rows, and changes no first layer
            part = digest(part.train.astype(np.int64, copy=False), part.validation)
        elif isinstance(part, Targets) and part.cutoffs is None:  # as in keys that labs hold
            part = digest(part.target, part.weights, part.groups, part.times)
        elif isinstance(part, Targets | Split):
            part = digest(*vars(part).values())
        elif isinstance(part, pd.Categorical):
            part = digest(part.categories.tolist(), part.codes)
        elif isinstance(part, pd.api.extensions.ExtensionArray):
            part = part.tolist()
        if isinstance(part, np.ndarray) and part.dtype != object:
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            text = repr(part.tolist() if isinstance(part, np.ndarray) else part)
            hashed.update(f"{len(text)}:{text}".encode())
    return hashed.hexdigest()[:32]


def column_hash(column: pd.Series) -> str:
    if column.dtype.kind == "f":
        column = column + 0.0  # pandas 2 gives -0.0 another hash than 0.0, and pandas 3.1 does not
    return digest(column.name, pd.util.hash_pandas_object(column, False).to_numpy())[:10]


def fit_key(layer_data: LayerData, job: FitJob, fingerprint: str, cut: int) -> str:
    """`fingerprint` is that of the job's model. Only tuning reads the metric itself."""
    metric = layer_data.objective.metric.name if job.spec.trials else ""
    problem = layer_data.objective.problem
    return digest(
        layer_data.narrow_keys.get(job.spec.model.reads, layer_data.key),
        layer_data.split_of(job),
        problem,
        *filter(None, [problem.quantile, problem.relative]),
        source_fingerprint(metric) + metric if ":" in metric else metric,
        fingerprint,
        job.rounds,
        cut,
        versions(job.spec),
        code_versions(job.spec),
    )


def code_versions(spec: ModelSpec | None = None) -> dict[str, int]:
    """The versions of stacklab's own code behind a model, or behind all models."""
    uses = [spec.model.use, spec.model.params.get("start")] if spec else list(CATALOGUE)
    learners = {name: entry.version for name, entry in CATALOGUE.items() if name in uses}
    return {"training": TRAINING_VERSION} | learners


def versions(spec: ModelSpec | None = None) -> dict[str, str]:
    """The versions of the libraries that a model uses, or of those that all models use."""
    names = [*_SHARED_LIBRARIES, *(_libraries_of(spec) if spec else ())]
    return {name: version for name in names if (version := installed(name))}


def _libraries_of(spec: ModelSpec) -> Iterator[str]:
    yield from spec.entry.libraries if spec.entry else ()
    if spec.encoding(spec.model.params).ranks_columns or "focus" in spec.space:
        yield "lightgbm"
    if spec.trials:
        yield "optuna"


@cache
def installed(library: str) -> str | None:
    """A library's version, or Python's."""
    if library == "python":
        return ".".join(platform.python_version_tuple()[:2])
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
