"""Transforming a regression's target: its log, and a scale at which float32 can resolve it."""

from dataclasses import dataclass

import numpy as np

from stacklab.core import Array

_MAX_LEVEL = 1e4  # in spreads; float32 then still resolves a thousandth of a spread
_SPREADS = (1e-4, 1e12)  # below them boosters find no gain worth a split; above, squares overflow


@dataclass(frozen=True)
class LogTarget:
    shift: float
    top: float  # no prediction passes the largest target, as a small error up there is a large one

    @classmethod
    def of(cls, target: Array) -> "LogTarget":
        shift = 0.0 if target.min() > 0 else float(0.1 * target.std() - target.min())
        return cls(shift, float(np.log(target.max() + shift)))

    def transform(self, target: Array) -> Array:
        shifted = target + self.shift
        floor = min(1e-9, 1e-5 * np.exp(self.top))  # for validation rows below all training rows
        return np.asarray(np.log(np.where(shifted > 0, shifted, floor)))

    def inverse_transform(self, predicted: Array) -> Array:
        return np.asarray(np.exp(np.minimum(predicted, self.top)) - self.shift)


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
        high = abs(target.mean()) > _MAX_LEVEL * spread
        level = target.mean() if margin is None else target.min() - margin * spread
        unit = 1.0 if _SPREADS[0] <= spread <= _SPREADS[1] else spread
        return cls(float(level) if high else 0.0, unit) if high or unit != 1 else None

    def transform(self, target: Array) -> Array:
        return (target - self.level) / self.unit

    def inverse_transform(self, predicted: Array) -> Array:
        return predicted * self.unit + self.level


def spread_of(values: Array) -> float:
    """The standard deviation, even of numbers whose squares are too small for a float."""
    span = float(np.ptp(values))
    return float(np.std((values - values.min()) / span)) * span if span else 0.0
