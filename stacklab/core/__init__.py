"""The types that every layer shares: targets, splits and tables of features."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
