"""The parameters that hold a seed, under the names that libraries give them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

_NAMES = ("random_state", "random_seed", "seed")


def is_seed(parameter: str) -> bool:
    """A pipeline puts a step's name before it."""
    return parameter.rpartition("__")[2] in _NAMES


def later_seeds(params: Mapping[str, Any], step: int) -> dict[str, int]:
    """The seeds that `params` fix, each moved on by so much."""
    return {
        name: later_seed(int(value), step)
        for name, value in params.items()
        if is_seed(name) and isinstance(value, Integral)
    }


def later_seed(seed: int, step: int) -> int:
    return (seed + step) % 2**32
