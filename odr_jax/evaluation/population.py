"""Who is in a dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from odr_jax.data.samples import FEMALE, MALE, Sample, ages_of

UNKNOWN = "unknown"


def age_histogram(samples: Sequence[Sample]) -> dict[str, Any]:
    """Counts by gender for each whole year of age, from the youngest to the oldest."""
    years = ages_of(samples).astype(int)
    genders = np.array([sample.gender or UNKNOWN for sample in samples])
    youngest, span = int(years.min()), int(np.ptp(years)) + 1
    counts = {
        gender: np.bincount(years[genders == gender] - youngest, minlength=span).tolist()
        for gender in (FEMALE, MALE, UNKNOWN)
        if gender in genders
    }
    return {"youngest": youngest, "counts": counts}
