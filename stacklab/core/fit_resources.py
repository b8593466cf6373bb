"""What the scheduler gave the fit that is running. Outside a fit, that is one thread."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class FitResources:
    threads: Callable[[], int] = lambda: 1  # the number may grow while the fit runs
    gpu: int | None = None  # the index of its device
    shared_folder: Path | None = None  # for work that the layer's other fits can use
    shares_matrix: bool = False  # other fits will read the same features of the same rows


_current: ContextVar[FitResources | None] = ContextVar("resources", default=None)


def current() -> FitResources:
    return _current.get() or FitResources()


def is_scheduled() -> bool:
    """False for an estimator's fits, whose cores nobody counts."""
    return _current.get() is not None


@contextmanager
def using(resources: FitResources) -> Iterator[None]:
    token = _current.set(resources)
    try:
        yield
    finally:
        _current.reset(token)


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """On the fit's threads. No call may depend on another, and each has one thread itself."""
    if (threads := current().threads()) == 1:
        return list(map(function, items))
    own = replace(current(), threads=lambda: 1)
    with ThreadPoolExecutor(threads, initializer=_current.set, initargs=(own,)) as pool:
        return list(pool.map(function, items))
