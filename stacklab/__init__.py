"""A terminal lab for stacked ensembles on tabular data."""

from importlib import import_module
from typing import TYPE_CHECKING

from stacklab.errors import InputError, RunError, StacklabError

if TYPE_CHECKING:
    from stacklab.api.run import open_run
    from stacklab.api.training import train
    from stacklab.estimators import StackClassifier, StackRegressor
    from stacklab.predictor.file import load

__all__ = [
    "InputError",
    "RunError",
    "StackClassifier",
    "StackRegressor",
    "StacklabError",
    "load",
    "open_run",
    "train",
]

# Loaded on first use, so that the command line and the app start without scikit-learn.
_MODULES = {
    "StackClassifier": "estimators",
    "StackRegressor": "estimators",
    "load": "predictor.file",
    "open_run": "api.run",
    "train": "api.training",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'stacklab' has no attribute {name!r}")
    return getattr(import_module(f"stacklab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
