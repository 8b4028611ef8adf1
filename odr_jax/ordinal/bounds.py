"""Labels that are intervals: the least and the most that each age may be, equal if it is exact.

Whatever is fitted takes each whole year of an interval to be equally likely.
"""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Real

from odr_jax.constants import OLDEST_AGE, VALIDATION_DISTANCE, VALIDATION_MAE

Bounds = Real[np.ndarray, "n 2"]

_USUAL_END, _SHORTEST_TAIL = 85, 5  # years


def is_exact(bounds: Bounds) -> Bool[np.ndarray, " n"]:
    return ~(bounds[:, 0] < bounds[:, 1])


def closed(bounds: Bounds) -> Bounds:
    """With an open end, as in "60+", cut where few people are older."""
    low, high = bounds.T
    end = np.minimum(high, np.maximum(low + _SHORTEST_TAIL, _USUAL_END))
    return np.column_stack([low, np.where(high >= OLDEST_AGE, end, high)])


def distance(bounds: Bounds, estimates: Real[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """How far each estimate lies outside its bounds: the absolute error, if the age is exact."""
    return np.abs(estimates - np.clip(estimates, *bounds.T), dtype=float)


def validation_error(bounds: Bounds, estimates: Real[np.ndarray, " n"]) -> dict[str, float]:
    """The mean `distance`, by its name in metrics.json. It is an MAE only if all ages are exact."""
    name = VALIDATION_MAE if is_exact(bounds).all() else VALIDATION_DISTANCE
    return {name: float(distance(bounds, estimates).mean())}


def share_above(bounds: Bounds, thresholds: Real[np.ndarray, " k"]) -> Float[np.ndarray, "n k"]:
    """The share of each label's years that are above each threshold (for exact ages, Eq. 1)."""
    low, high = bounds.T[:, :, None]
    above = np.where(low > thresholds, np.inf, np.ceil(high - thresholds))
    return np.clip(above / np.ceil(high - low + 1), 0, 1)


def draw(bounds: Any, uniform: Any) -> Any:
    """One of each label's years, for values in 0..1. It takes NumPy's arrays or JAX's."""
    low, high = bounds[:, 0], bounds[:, 1]
    return (low + uniform * (high - low + 1) // 1).clip(max=high)


def plausible_ages(bounds: Bounds) -> Float[np.ndarray, " n"]:
    """A seeded `draw`, to calibrate on: an interval's width then adds to the doubt."""
    return draw(closed(bounds), np.random.default_rng(0).random(len(bounds)))
