"""Fitting and predicting, as StackClassifier and StackRegressor both do."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import Bunch, check_array, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from stacklab.engine.fit import Table
from stacklab.engine.goal import Goal
from stacklab.engine.inputs import Inputs
from stacklab.errors import InputError
from stacklab.estimators.arguments import Arguments
from stacklab.estimators.stack import train_stack
from stacklab.events import label
from stacklab.models.rows import Array, Rows
from stacklab.models.training import Fitted, Sample


class BaseStack(TransformerMixin, Arguments):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the stack. `groups` reach `cv`, and no inner split parts one of them."""
        goal, target = self._goal(validate_data(self, y=y, multi_output=False))
        X = self._features(X, reset=True)
        check_consistent_length(X, target, sample_weight, groups)
        rows = Rows(
            target,
            _weights(sample_weight),
            None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1],
            np.arange(len(target)) if isinstance(self.cv, TimeSeriesSplit) else None,
        )
        given = self.random_state
        seed = int(
            given if isinstance(given, Integral) else check_random_state(given).randint(2**31)
        )
        design = self._design(X, rows, goal, seed)
        folds = self._folds(X, rows, groups, len(design.layers), seed)
        table = Table(Sample(X, rows), None, folds.layers[0], goal)
        self._stack, self.oof_predictions_ = train_stack(
            table, folds, design, self._combiner(goal, seed), self.n_jobs
        )

        blend, self.weights_ = self._stack.final.blend, None
        if blend.shares is not None:
            self.weights_ = dict(zip(self._last_labels(), blend.shares.tolist(), strict=True))
        self.final_estimator_ = _unwrapped(getattr(blend, "fitted", None))
        self.named_estimators_ = Bunch()
        for name, models in self._stack.layers[0].items():
            own = [_unwrapped(model) for model in models]
            self.named_estimators_[name] = own[0] if len(own) == 1 else own
        self.estimators_ = list(self.named_estimators_.values())
        return self

    def transform(self, X: Any) -> Any:
        """The columns that the combiner reads."""
        return self._inputs(X).table()

    def _goal(self, y: Array) -> tuple[Goal, Array]:
        raise NotImplementedError

    def _predicted(self, X: Any) -> Array:
        inputs = self._inputs(X)
        return self._stack.final.blend(inputs)

    def _inputs(self, X: Any) -> Inputs:
        check_is_fitted(self, "oof_predictions_")
        return self._stack.inputs(self._features(X, reset=False))

    def _last_labels(self) -> list[str]:
        return [label(name, len(self._stack.layers)) for name in self._stack.layers[-1]]

    def _features(self, X: Any, *, reset: bool) -> Any:
        """Frames, and lists such as of texts, reach the members as they are."""
        texts = isinstance(X, list | tuple) and all(isinstance(row, str | dict) for row in X[:1])
        if not (hasattr(X, "columns") or hasattr(X, "iloc") or texts):
            flat = getattr(X, "ndim", 2) == 1 and X.dtype.kind in "OU"
            options = {"dtype": None, "ensure_all_finite": False, "ensure_2d": not flat}
            X = check_array(X, accept_sparse="csr", **options)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        if names is not None and isinstance(X, np.ndarray):
            return pd.DataFrame(X, columns=names).infer_objects()
        if names is None and isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string":
            return X.to_numpy()
        return X


def _weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True
    )
    if weights.ndim != 1 or not weights.any():
        raise InputError("sample_weight needs one weight for each row, and not all zero.")
    return weights


def _unwrapped(model: Fitted | None) -> Any:
    """The caller's own estimator as it was fitted. Of a catalogue model, None."""
    return getattr(model.predictor, "estimator", None) if model and not model.preparation else None
