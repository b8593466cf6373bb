"""The forms in which Python code may pass new rows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stacklab.data.frames import with_index_columns
from stacklab.errors import InputError

Rows = Any  # a pandas or polars frame, a dict or a list of them, or a path


def path_or_frame(rows: Rows, columns: Sequence[str]) -> Any:
    """`columns` are those that the stack reads."""
    if isinstance(rows, str) and rows.lstrip().startswith(("{", "[{")):
        raise InputError("rows looks like JSON. Parse it first, with json.loads.")
    if isinstance(rows, str | os.PathLike):
        return Path(rows).expanduser()
    if isinstance(rows, pd.DataFrame):
        return with_index_columns(rows)
    if isinstance(rows, pd.Series) and not pd.api.types.is_integer_dtype(rows.index):
        rows = rows.to_dict()
    if isinstance(rows, Mapping):
        return _frame_of_dict(rows)
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        return pd.DataFrame(list(rows))
    if hasattr(rows, "collect"):  # a lazy polars frame
        return rows.collect()
    return rows if hasattr(rows, "columns") else _frame_of_array(rows, columns)


def _frame_of_dict(rows: Mapping[str, Any]) -> pd.DataFrame:
    """It is one row, unless it holds a list for each column."""
    if not (rows and all(map(pd.api.types.is_list_like, rows.values()))):
        return pd.DataFrame([rows])
    if len(lengths := set(map(len, rows.values()))) > 1:
        raise InputError(f"The columns of rows have from {min(lengths)} to {max(lengths)} values.")
    return pd.DataFrame(rows)


def _frame_of_array(rows: Any, columns: Sequence[str]) -> pd.DataFrame:
    """Only for a stack whose columns have no names but their positions."""
    if set(columns) != set(map(str, range(len(columns)))):
        raise InputError(
            f"rows is a {type(rows).__name__} without column names, and columns are matched "
            "by name. Pass a data frame, a dict, a list of dicts or a path."
        )
    table = np.asarray(rows, None if isinstance(rows, np.ndarray) else object)
    if table.ndim != 2 or table.shape[1] != len(columns):
        raise InputError(f"rows must have the shape (n, {len(columns)}), not {table.shape}.")
    return pd.DataFrame(table)
