"""What an estimator does with its X: scikit-learn's checks, and a run's typing of columns."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from stacklab.core.caller_table import CallerTable, row_count
from stacklab.core.feature_table import FeatureTable
from stacklab.data.dataset import Schema
from stacklab.data.frames import infer_schema, read_frame
from stacklab.data.names import match_names
from stacklab.data.read.limits import LIMITS
from stacklab.errors import InputError

_MOST_DENSE_CELLS = 200_000_000  # of a sparse matrix that a catalogue model is to read


@dataclass(frozen=True)
class TableReader:
    typed: bool  # whether a catalogue model reads the features
    by_name: bool
    schema: str | None  # as JSON, which later releases can read; a matrix of numbers needs none
    numbered: tuple[int, ...] = ()  # a frame's column names, if they are integers

    @classmethod
    def fitted(
        cls, X: Any, typed: bool, selects_columns: bool
    ) -> tuple["TableReader", CallerTable]:
        """The reader, and the training rows as it reads them."""
        is_frame, notes = hasattr(X, "columns"), list[str]()
        is_matrix = not is_frame and _holds_numbers(X)
        schema, features = infer_schema(X, "X", notes) if typed and not is_matrix else (None, X)
        # A frame of numbers is passed through as an array, as in scikit-learn, unless it must not.
        by_name = is_frame and (selects_columns or not _holds_numbers(X[:1].to_numpy()))
        is_numbered = isinstance(X, pd.DataFrame) and X.columns.inferred_type == "integer"
        numbered = tuple(map(int, X.columns)) if is_numbered else ()
        reader = cls(typed, by_name, schema.model_dump_json() if schema else None, numbered)
        return reader, reader._table(X, features, notes)

    def read(self, X: Any) -> CallerTable:
        features, notes = X, list[str]()
        if self.schema:
            dense = X.toarray() if sparse.issparse(X) else X
            features = read_frame(dense, "X", Schema.model_validate_json(self.schema), notes)
        elif self.typed and not _holds_numbers(X):
            features = check_array(X, ensure_all_finite=False)
        return self._table(X, features, notes)

    def _table(self, X: Any, features: Any, notes: list[str]) -> CallerTable:
        for note in notes:
            warnings.warn(note, stacklevel=5)
        if self.typed and sparse.issparse(X):
            _check_dense_size(*X.shape)
        whole = FeatureTable.of(features).columns if self.typed else {}
        return CallerTable(whole, np.arange(row_count(X)), table=X, by_name=self.by_name)


def checked(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Frames, and lists such as of texts, stay as they are. Columns are matched by name."""
    texts = isinstance(X, list | tuple) and all(isinstance(row, str | dict) for row in X[:1])
    if not (hasattr(X, "columns") or hasattr(X, "iloc") or texts):
        flat = getattr(X, "ndim", 2) == 1 and X.dtype.kind in "OU"
        options = {"dtype": None, "ensure_all_finite": False, "ensure_2d": not flat}
        X = check_array(X, accept_sparse="csr", **options)
    if not reset and hasattr(X, "columns") and hasattr(estimator, "feature_names_in_"):
        X = _in_order(X, list(estimator.feature_names_in_))
    elif not reset and isinstance(X, pd.DataFrame) and estimator._reader:
        X = _in_numbered_order(X, estimator._reader.numbered)
    # scikit-learn 1.8 finds no names in a frame of polars 2, and would match columns by position.
    header = pd.DataFrame(columns=X.columns) if hasattr(X, "columns") else X
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None and isinstance(X, np.ndarray):
        return pd.DataFrame(X, columns=names).infer_objects()
    if names is None and hasattr(X, "columns") and all(isinstance(n, str) for n in X.columns):
        return X.to_numpy()
    return X


def _in_order(frame: Any, names: list[str]) -> Any:
    """If one is missing, the frame stays as it is for scikit-learn to say so."""
    own = match_names(names, [name for name in frame.columns if isinstance(name, str)])
    if list(frame.columns) == names or len(own) < len(names):
        return frame
    frame = frame[[own[name] for name in names]]
    frame.columns = names
    return frame


def _in_numbered_order(frame: pd.DataFrame, names: tuple[int, ...]) -> pd.DataFrame:
    """scikit-learn takes integers for no names, and would match such columns by position."""
    is_shuffled = tuple(frame.columns) != names and set(frame.columns) == set(names)
    return frame[list(names)] if is_shuffled and frame.columns.is_unique else frame


def _holds_numbers(X: Any) -> bool:
    return getattr(getattr(X, "dtype", None), "kind", "O") in "biuf"


def _check_dense_size(rows: int, columns: int) -> None:
    if columns > LIMITS["columns"] or rows * columns > _MOST_DENSE_CELLS:
        raise InputError(
            f"X is sparse, with {rows:,} rows and {columns:,} columns, and a catalogue model would "
            "need it dense. Reduce it first, as with TruncatedSVD, or stack your own estimators, "
            "which get it sparse."
        )
