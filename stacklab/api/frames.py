"""The data frames that `train` is given, stored in the lab so that a recipe can name them."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stacklab import files
from stacklab.data.frames import FRAME_SUFFIX, as_stored_table
from stacklab.errors import InputError
from stacklab.recipe.joins import split_join
from stacklab.recipe.names import COMPRESSIONS, FORMATS


def store_frame(frame: Any, name: str, lab: Path, stem: str = "") -> Path:
    """As a Parquet file, in a folder that is named by its content."""
    frame = frame.collect() if hasattr(type(frame), "collect") else frame  # a lazy polars one
    if name == "labels" and not hasattr(frame, "columns"):
        frame = _labels_frame(frame)
    if not hasattr(frame, "columns"):
        kind = type(frame).__name__
        hint = " The target is a column of `data`: name it with `target`." * (name == "test")
        raise InputError(
            f"`{name}` must be a pandas or polars data frame or a path, not {kind}.{hint}"
        )
    stream = pa.BufferOutputStream()
    pq.write_table(as_stored_table(frame), stream)
    content = stream.getvalue()
    folder = lab / "frames" / hashlib.sha256(content).hexdigest()[:32]
    path = folder / f"{stem or name}{FRAME_SUFFIX}"
    if not path.exists():
        files.write(path, content)
    return path


def store_side_tables(given: Any, lab: Path) -> list[str]:
    """From one side table or a list. Each is as --join takes it, a frame, or a (table, keys) pair.

    In a dict, frames get the names that stand in for a file's stem.
    """
    if isinstance(given, Mapping):
        named = list(given.items())
    else:
        is_one = _has_keys(given) or not isinstance(given, list | tuple)
        named = [(f"side{n}", one) for n, one in enumerate([given] if is_one else given, 1)]
    joins = []
    for name, item in named:
        table, keys = item if _has_keys(item) else (item, "")
        if not isinstance(table, str | os.PathLike):
            if not re.fullmatch(r"\w[\w -]{0,79}", str(name)):
                raise InputError(f"{name!r} cannot name a side table: use letters, digits and - _")
            table = store_frame(table, "join", lab, stem=name)
        joins.append(f"{table}:{keys}" if keys else str(table))
    return joins


def _has_keys(item: Any) -> bool:
    """A tuple that ends in a file is two side tables."""
    is_pair = isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], str)
    return is_pair and not split_join(item[1])[0].lower().endswith(FORMATS + COMPRESSIONS)


def _labels_frame(labels: Any) -> Any:
    """From a series, an array or a list. Anything else stays as it is."""
    if hasattr(labels, "to_frame"):
        return labels.to_frame(labels.name or "0")
    return pd.DataFrame(labels) if isinstance(labels, list | tuple | np.ndarray) else labels
