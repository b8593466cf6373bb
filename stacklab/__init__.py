"""A terminal lab for stacked ensembles on tabular data."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stacklab.estimators import StackClassifier, StackRegressor
    from stacklab.predictor.file import load

__all__ = ["StackClassifier", "StackRegressor", "load"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command line and the app start without scikit-learn.
    if name == "load":
        from stacklab.predictor.file import load

        return load
    if name in __all__:
        from stacklab import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module 'stacklab' has no attribute {name!r}")
