"""Age intervals, and the years that each stands for."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from odr_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Intervals:
    cuts: Float[np.ndarray, " cuts"]
    """An age equal to a cut is in the interval above it."""
    years: Float[np.ndarray, " cuts+1"]
    """The mean training age in each interval; NaN in one that has no training sample."""

    @classmethod
    def fit(cls, bounds: Float[np.ndarray, "n 2"], data: Any) -> "Intervals":
        """Cut where the config's `data` section says, or else into parts of equal count.

        Those start where a label does. A label that a cut divides belongs where its middle lies.
        """
        ages, starts = bounds.mean(axis=1), bounds[:, 0]
        cuts = np.array(data.age_intervals or _quantiles(starts, data.interval_count), float)
        index = np.digitize(ages, cuts)
        if np.ptp(index) == 0:
            raise InputError(
                f"All training ages ({ages.min():g} to {ages.max():g}) fall in one interval, so "
                "there is nothing to learn. Add people of other ages, or set data.age_intervals."
            )
        counts, sums = (np.bincount(index, w, len(cuts) + 1) for w in (None, ages))
        return cls(cuts, np.where(counts > 0, sums / np.maximum(counts, 1), np.nan))

    def index(self, ages: np.ndarray) -> np.ndarray:
        return np.digitize(ages, self.cuts)


def _quantiles(ages: np.ndarray, count: int) -> list[float]:
    """Cuts that tied ages make useless are moved to infinity, so every fold has as many."""
    cuts = np.unique(np.quantile(ages, np.arange(1, count) / count, method="higher"))
    cuts = cuts[cuts > ages.min()] if (cuts > ages.min()).any() else np.unique(ages)[1:2]
    return [*cuts, *[np.inf] * (count - 1 - len(cuts))]
