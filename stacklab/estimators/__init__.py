"""The stack as a scikit-learn estimator. See docs/estimators.md for the arguments."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from stacklab.compat import allow_old_pickles
from stacklab.core import Array
from stacklab.core.targets import with_both_classes
from stacklab.errors import InputError
from stacklab.estimators.base import BaseStack
from stacklab.metrics.objective import Objective
from stacklab.recipe import Task

allow_old_pickles()  # a pickled estimator names its own class first, which imports this module


class StackClassifier(ClassifierMixin, BaseStack):  # type: ignore[misc]
    """Classifiers stacked on their out-of-fold probabilities.

    `estimators`, and each item of `layers`, lists catalogue names or (name, estimator) pairs;
    None means the default models. `final_estimator` is an estimator or a combiner's name; None
    means "auto". With `refit=True` it computes what scikit-learn's StackingClassifier does.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> StackClassifier(["linear", "tree"], random_state=0).fit(X, y).predict(X[::50])
    array([0, 1, 2])
    """

    def predict_proba(self, X: Any) -> Array:
        return with_both_classes(self._exported(self._predicted(X)))

    def predict(self, X: Any) -> Array:
        """With a `metric` on labels, by the threshold or the cut points that were fitted for it."""
        check_is_fitted(self, "oof_predictions_")
        if self._objective and self._objective.metric.needs == "labels":
            codes = self._objective.answer(self._predicted(X), self._stack.final.decision)
        else:
            codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def _encode_target(self, y: Array) -> tuple[Objective, Array]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if (count := len(self.classes_)) < 2:
            raise InputError("y holds only one class, so there is nothing to learn.")
        task: Task = "binary" if count == 2 else "multiclass"
        return Objective(task, count, self._metric(task)), codes


class StackRegressor(RegressorMixin, BaseStack):  # type: ignore[misc]
    """Regressors stacked on their out-of-fold predictions. Its arguments are StackClassifier's.

    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> stack = StackRegressor(["linear", "tree"], random_state=0).fit(X, y)
    >>> max(stack.weights_, key=stack.weights_.get)
    'linear'
    """

    def predict(self, X: Any) -> Array:
        predicted, objective = self._predicted(X), self._objective
        return objective.answer(predicted, self._stack.final.decision) if objective else predicted

    def _encode_target(self, y: Array) -> tuple[Objective, Array]:
        metric, values = self._metric("regression"), np.asarray(y, float)
        if metric.loss == "log" and values.min() < 0:
            raise InputError(f"y has negative values, which the metric {metric.name} cannot score.")
        return Objective("regression", 0, metric), values
