"""Says how sure each answer is, for any method that scores "older than?" at thresholds."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from odr_jax.evaluation.predictions import Predictions
from odr_jax.ordinal.calibration import Recalibration, distribution, on_years
from odr_jax.ordinal.ranges import Ranges, fewest_samples
from odr_jax.ordinal.scale import RankScale

_RISE = 1e-3  # a smaller one is noise between two saturated outputs
_FEWEST_A_SIDE = 3  # held-apart samples under and over an age, for a probability of it


@dataclasses.dataclass(frozen=True)
class Calibration:
    coverage: float
    recalibration: Recalibration
    ranges: Ranges
    ages: Sequence[float]
    """The first and last age that have enough held-apart samples on both sides."""

    @classmethod
    def fit(cls, raw: Predictions, ages: Float[np.ndarray, " n"], coverage: float) -> Self | None:
        """From uncalibrated answers for held-apart people. None if they are too few."""
        if raw.distribution is None or len(ages) < max(fewest_samples(coverage), _FEWEST_A_SIDE):
            return None
        scores = _at_least(raw.distribution)
        recalibration = Recalibration.fit(scores, raw.age, ages)
        distributions = distribution(recalibration(scores, raw.age))
        ranges = Ranges.fit(distributions, raw.age, ages, coverage)
        years = np.sort(np.floor(ages))[[_FEWEST_A_SIDE - 1, -_FEWEST_A_SIDE]]
        return cls(coverage, recalibration, ranges, [float(years[0]) + 1, float(years[1])])

    @classmethod
    def from_json(cls, fields: dict[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        parts = Recalibration(**fields["recalibration"]), Ranges(**fields["ranges"])
        return cls(fields["coverage"], *parts, fields["ages"])

    def __call__(self, raw: Predictions) -> Predictions:
        assert raw.distribution is not None
        distributions = distribution(self.recalibration(_at_least(raw.distribution), raw.age))
        low, high = self.ranges(distributions, raw.age)
        ages = np.full((len(raw), 2), self.ages)
        return dataclasses.replace(
            raw, distribution=distributions, age_low=low, age_high=high, calibrated_ages=ages
        )


def with_distribution(
    answers: Predictions, exceedance: Float[np.ndarray, "n thresholds"], scale: RankScale
) -> Predictions:
    """Adds the method's own, uncalibrated distribution."""
    rises = np.sum(np.diff(exceedance, axis=1) > _RISE, axis=1).astype(float)
    distributions = distribution(on_years(exceedance, scale))
    return dataclasses.replace(answers, distribution=distributions, rises=rises)


def _at_least(distributions: np.ndarray) -> Float[np.ndarray, "n 125"]:
    return 1 - np.cumsum(distributions[:, :-1], axis=1)
