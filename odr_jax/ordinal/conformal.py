"""Conformal ranges of age, which hold the old as often as the young.

An error is measured in units of the doubt that the model had about that sample. Models pull rare
ages towards common ones, so the error allowed also depends on the true age: an age is in the range
if held-apart people of about that age were often missed by as much.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from odr_jax.ordinal.calibration import FOLDS, YEARS

_NEIGHBOURS = 40  # samples of like age that one quantile rests on, at the least
_NEAR = 0.08  # ages within this share of each other, and a year, are always alike
_SMOOTHING = 2.0  # years


def fewest_samples(coverage: float) -> int:
    """With fewer, no finite range could promise that coverage."""
    return math.ceil(round(coverage / (1 - coverage), 6))


@dataclasses.dataclass(frozen=True)
class ConformalRanges:
    quantiles: Sequence[float]
    """For each whole year of true age, the largest error in units of doubt."""

    @classmethod
    def fit(
        cls,
        distributions: Float[np.ndarray, "n 126"],
        estimates: Float[np.ndarray, " n"],
        ages: Float[np.ndarray, " n"],
        coverage: float,
    ) -> "ConformalRanges":
        """From answers for people whom neither the method nor the recalibration was fitted on.

        `Recalibration.out_of_fold` gives such distributions. With a few dozen samples, those of a
        recalibration that saw them would make ranges that hold up to three points too few.
        """
        errors = _errors(distributions, estimates)
        own, folds = _at(errors, ages), np.arange(len(ages)) % FOLDS
        # One factor on the shape gives the coverage overall. A sample would flatter a shape that
        # it had helped to form, so each is measured against that of the others.
        shapes = np.array(
            [_shape(own[folds != n], ages[folds != n], coverage) for n in range(FOLDS)]
        )
        # At one level, or the fold with the largest errors would also have the lowest shape.
        shapes /= shapes[:, ages.astype(int)].mean(axis=1, keepdims=True)
        needed = _at(_filled(errors / shapes[folds], estimates), ages)
        factor = np.sort(needed)[_rank(len(ages), coverage)]
        return cls((shapes.mean(axis=0) * factor * (1 + 1e-6)).tolist())

    def __call__(
        self, distributions: Float[np.ndarray, "n 126"], estimates: Float[np.ndarray, " n"]
    ) -> tuple[Float[np.ndarray, " n"], Float[np.ndarray, " n"]]:
        """The youngest and the oldest whole year in each range. The estimate lies between."""
        inside = _errors(distributions, estimates) <= np.array(self.quantiles)
        low = np.where(inside, YEARS, np.inf).min(axis=1)
        high = np.where(inside, YEARS, -np.inf).max(axis=1)
        return np.minimum(low, np.floor(estimates)), np.maximum(high, np.ceil(estimates))


def _errors(distributions: np.ndarray, estimates: np.ndarray) -> Float[np.ndarray, "n 126"]:
    """How far each year is from the estimate, over how far the truth is expected to be."""
    distances = np.abs(YEARS - estimates[:, None]) + 0.5
    return distances / np.sum(distributions * distances, axis=1, keepdims=True)


def _filled(errors: np.ndarray, estimates: np.ndarray) -> Float[np.ndarray, "n 126"]:
    """A range has no gaps, so a year is in it as soon as one further out is."""
    from_below = np.minimum.accumulate(errors, axis=1)
    from_above = np.minimum.accumulate(errors[:, ::-1], axis=1)[:, ::-1]
    return np.where(estimates[:, None] > YEARS, from_below, from_above)


def _at(by_year: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """The value at each true age. One between two years is held only if both are."""
    rows = np.arange(len(ages))
    return np.maximum(*(by_year[rows, whole(ages).astype(int)] for whole in (np.floor, np.ceil)))


def _shape(errors: np.ndarray, ages: np.ndarray, coverage: float) -> Float[np.ndarray, " 126"]:
    """For each year, the error that people of about that age stay under."""
    order = np.argsort(errors)
    distances = np.abs(ages[order] - YEARS.clip(ages.min(), ages.max())[:, None])
    nearest = min(_NEIGHBOURS, len(ages)) - 1
    reach = np.maximum(np.partition(distances, nearest)[:, nearest], 1 + _NEAR * YEARS)
    alike = np.cumsum(distances <= reach[:, None], axis=1)
    by_year = errors[order][np.argmax(alike > _rank(alike[:, -1:], coverage), axis=1)]
    weights = np.exp(-0.5 * np.square((YEARS[:, None] - YEARS) / _SMOOTHING))
    return weights @ by_year / weights.sum(axis=1)


def _rank(count: int | np.ndarray, coverage: float) -> np.ndarray | np.integer:
    """Among so many values, that of the one which a new value stays under with that probability."""
    return np.minimum(np.ceil(np.round((count + 1) * coverage, 6)), count).astype(int) - 1
