"""Resamples whole subjects, since one person's errors are not independent of each other."""

import numpy as np
from jaxtyping import Float, Real, Shaped

FEWEST_SUBJECTS = 5
PERCENTILES = (2.5, 97.5)
_DRAWS_AT_ONCE = 2**16


def resampled_means(
    values: Real[np.ndarray, "figures n"], subjects: Shaped[np.ndarray, " n"], resamples: int
) -> Float[np.ndarray, "figures resamples"]:
    """Each row's mean in each resample. NaN values are left out, and a mean of none is NaN."""
    names, person = np.unique(subjects, return_inverse=True)
    people, random = len(names), np.random.default_rng(0)
    rows = [*np.nan_to_num(values), *~np.isnan(values)]
    by_person = np.stack([np.bincount(person, row) for row in rows])
    totals, block = [], max(1, _DRAWS_AT_ONCE // people)
    for start in range(0, resamples, block):
        drawn = random.integers(people, size=(min(block, resamples - start), people))
        places = drawn + people * np.arange(len(drawn))[:, None]
        times_drawn = np.bincount(places.ravel(), minlength=drawn.size).reshape(drawn.shape)
        # Not `@`: BLAS's threads cost far more than they save on products this thin.
        totals.append(np.einsum("fp,rp->fr", by_person, times_drawn.astype(float)))
    sums, counts = np.split(np.hstack(totals), 2)
    return sums / np.where(counts > 0, counts, np.nan)
