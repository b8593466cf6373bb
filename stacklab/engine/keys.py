"""A fit's key: a hash of all that it reads."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd

from stacklab.engine.fit import Job, Table
from stacklab.models.columns import Columns
from stacklab.models.imports import source_stamp
from stacklab.models.rows import Rows, Split

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "optuna")
_OPTIONAL = {"xgboost": ("xgboost", "xgboost-cpu"), "catboost": ("catboost",)}


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, Columns):
            part = digest(*(digest(name, part.kind(name), v) for name, v in part.whole.items()))
        elif isinstance(part, Rows | Split):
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


def fit_key(table: Table, job: Job, stamp: str, cut: int) -> str:
    """`stamp` is that of the job's model. Only tuning reads the metric itself."""
    metric = table.goal.metric.name if job.spec.trials else ""
    return digest(
        table.key,
        table.splits[job.place] if job.place < len(table.splits) else None,
        table.goal.problem,
        source_stamp(metric) + metric if ":" in metric else metric,
        stamp,
        job.rounds,
        cut,
        versions(job.spec.model.use),
        own_code(),
    )


@cache
def versions(*uses: str) -> dict[str, str]:
    """The versions of the libraries behind some catalogue models."""
    found = {"python": ".".join(platform.python_version_tuple()[:2])}
    for name in (*_LIBRARIES, *(name for use in uses for name in _OPTIONAL.get(use, ()))):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@cache
def own_code() -> str:
    """stacklab's own training code, which can change between two of its version numbers."""
    engine = Path(__file__).parent
    own = (engine / f"{name}.py" for name in ("fit", "goal", "inputs", "metrics", "tuning"))
    paths = [*sorted(engine.parent.glob("models/*.py")), *own]
    return digest(*(path.read_text(encoding="utf-8") for path in paths))
