"""Moving a regression's target to where float32, and the libraries' tolerances, can resolve it."""

from dataclasses import dataclass

import numpy as np

from stacklab.core import Array

_HIGHEST_LEVEL = 1e4  # in spreads; float32 then still resolves a thousandth of a spread
_SPREADS = (1e-4, 1e12)  # below them boosters find no gain worth a split; above, squares overflow


@dataclass(frozen=True)
class Rescaling:
    level: float
    unit: float

    @classmethod
    def of(cls, target: Array, margin: float | None) -> "Rescaling | None":
        """None for an ordinary target.

        One with a high level is centred, or else left `margin` spreads above zero.
        """
        if not (spread := spread_of(target)):
            return None
        high = abs(target.mean()) > _HIGHEST_LEVEL * spread
        level = target.mean() if margin is None else target.min() - margin * spread
        unit = 1.0 if _SPREADS[0] <= spread <= _SPREADS[1] else spread
        return cls(float(level) if high else 0.0, unit) if high or unit != 1 else None

    def applied(self, target: Array) -> Array:
        return (target - self.level) / self.unit

    def undone(self, predicted: Array) -> Array:
        return predicted * self.unit + self.level


def spread_of(values: Array) -> float:
    """The standard deviation, even of numbers whose squares are too small for a float."""
    span = float(np.ptp(values))
    return float(np.std((values - values.min()) / span)) * span if span else 0.0
