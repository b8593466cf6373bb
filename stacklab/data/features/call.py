"""Calling a features function, and checking what it returns."""

import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd

from stacklab.data.features.values import differing, row_hashes, tells_rows_apart, value_hashes
from stacklab.data.frames import with_index_columns
from stacklab.data.names import quote, quote_list
from stacklab.errors import InputError, first_line, printable
from stacklab.user_code.packages import is_installed

_ONE_CALL = RLock()  # a server's threads share stdout, and whatever the function keeps


class RowOrderError(InputError):
    """The rows of a result cannot be put back in the order in which they came."""

    advice = "Return the rows in the order in which they came, or keep their index or their id."


@dataclass(frozen=True)
class FeatureFunction:
    """A predictor file pickles it, so the names of its fields are a stored format."""

    reference: str
    func: Callable[[pd.DataFrame], Any]
    hidden: Mapping[str, str]  # the columns that it may not see, each with the reason

    def __str__(self) -> str:
        return f"The features function {self.reference}"

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The result, with plain names and dtypes, and row for row with `frame`."""
        try:
            with _ONE_CALL, redirect_stdout(sys.stderr):  # stdout may be --json's
                result = self.func(frame.copy())
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:  # a user's function may raise anything
            raise InputError(printable(self._explain(error))) from error
        if not isinstance(result, pd.DataFrame):
            returned = "None" if result is None else f"a {type(result).__name__}"
            raise InputError(f"{self} returned {returned}. It has to return a pandas data frame.")
        if len(result) != len(frame):
            advice = "Keep rows with missing values, and merge with how='left'."
            if len(result) > len(frame):
                advice = "A merge adds rows where the other table repeats a key."
            raise InputError(
                f"{self} returned {len(result):,} rows for {len(frame):,}. It has to return "
                f"each row once. {advice}"
            )
        return self._in_order(self._plain(_sorted_by_index(result)), frame)

    def _explain(self, error: BaseException) -> str:
        steps = traceback.extract_tb(error.__traceback__)[1:]
        own = [step for step in steps if not _is_library(step.filename)]
        where = "".join(map(_place, own[-1:] or steps[:1]))
        if isinstance(error, KeyError | AttributeError | NameError):
            for name, reason in self.hidden.items():
                if re.search(rf"(['\"]|not found: ){re.escape(name)}['\"]", str(error)):
                    return f"{self} asks for {quote(name)}{where}. {reason}"
        return f"{self} failed{where}: {first_line(error)}"

    def _plain(self, result: pd.DataFrame) -> pd.DataFrame:
        if isinstance(result.columns, pd.MultiIndex):
            raise InputError(f"{self} returned columns with names of several levels. Flatten them.")
        result = with_index_columns(result).reset_index(drop=True)
        names = pd.Index([str(name).strip() for name in result.columns])
        if names.has_duplicates:
            repeated = quote_list(names[names.duplicated()].unique())
            raise InputError(f"{self} returned more than one column named {repeated}.")
        if "" in names:
            raise InputError(f"{self} returned a column with a blank name.")
        columns = result.set_axis(names, axis=1).items()
        plain = {name: self._plain_column(column) for name, column in columns}
        return pd.DataFrame(plain, index=result.index, copy=False)

    def _plain_column(self, column: pd.Series) -> pd.Series:
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        if isinstance(column.dtype, pd.PeriodDtype):
            return column.dt.to_timestamp()
        if column.dtype.kind == "f" and column.dtype.itemsize not in (4, 8):
            return column.astype(float)
        types = set(map(type, column)) if column.dtype == object else {column.dtype.type}
        for kind in types:
            is_collection = hasattr(kind, "__len__") and not issubclass(kind, str | bytes)
            if is_collection or issubclass(kind, complex | np.complexfloating) or _is_code(kind):
                raise InputError(
                    f"{self} returned {quote(column.name)} with a {kind.__name__} in its cells. "
                    "A cell has to hold one number, text or date."
                )
        return column

    def _in_order(self, result: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
        """A sort or a merge may have moved the rows and renumbered them. Their cells tell."""
        shared = [name for name in frame if name in result]
        if all(result[name].equals(frame[name]) for name in shared):
            return result
        kept = [name for name in shared if _has_same_values(frame[name], result[name])]
        before, after = row_hashes(frame[kept]), row_hashes(result[kept])
        if np.array_equal(before, after):
            return result
        if np.array_equal(np.sort(before), np.sort(after)):
            if (index := pd.Index(after)).is_unique:
                return result.take(index.get_indexer(before)).reset_index(drop=True)
        else:  # columns did not move together: one may have been shuffled, or a flag flipped
            stayed = [name for name in kept if not differing(frame[name], result[name]).any()]
            if len(kept) - len(stayed) == 1 or tells_rows_apart(frame[stayed]):
                return result
        raise RowOrderError(f"{self} returned the rows in another order. {RowOrderError.advice}")


def _sorted_by_index(result: pd.DataFrame) -> pd.DataFrame:
    """If it still has the index that it came with. `groupby.apply` puts its keys before that."""
    index = result.index.get_level_values(-1)
    if index.name is None and index.dtype.kind in "iu" and not index.is_monotonic_increasing:
        order = np.argsort(index)
        if np.array_equal(index[order], np.arange(len(index))):
            return result.take(order)
    return result


def _place(step: traceback.FrameSummary) -> str:
    """A notebook's function has no file."""
    name = f"in {step.name}" if step.filename.startswith("<") else Path(step.filename).name
    return f" ({name}, line {step.lineno})"


def _is_library(file: str) -> bool:
    is_standard = file.startswith((sysconfig.get_path("stdlib"), "<frozen"))
    return is_standard or is_installed(file) or file.endswith((".pyx", ".pxi"))


def _has_same_values(one: pd.Series, other: pd.Series) -> bool:
    return np.array_equal(np.sort(value_hashes(one)), np.sort(value_hashes(other)))


def _is_code(kind: type) -> bool:
    """A method that was not called, as in `frame.name.str.len`, ends up in every cell."""
    return "__call__" in vars(kind)
