"""An estimator or a transformer that exists already, in the form of a class that a recipe names."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone


@dataclass(frozen=True)
class CloneFactory:
    estimator: Any
    is_regressor: bool
    is_classifier: bool

    def __call__(self, **params: Any) -> Any:
        estimator = clone(self.estimator, safe=False)
        return estimator.set_params(**params) if params else estimator
