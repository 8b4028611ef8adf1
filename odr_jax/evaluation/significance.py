"""How much of a figure may be chance. One person's errors are alike, so the unit is the subject."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real, Shaped

FEWEST_SUBJECTS = 5
PERCENTILES = (2.5, 97.5)
_PRIOR = 0.5  # Jeffreys'
_RESAMPLES = 10_000
_DRAWS_AT_ONCE = 2**16


class Difference(NamedTuple):
    """A's mean error less B's, with its 95% interval and the share of resamples that favour A."""

    mean: float
    low: float
    high: float
    first_better: float


def probability_better(
    first: Shaped[np.ndarray, " n"],
    second: Shaped[np.ndarray, " n"],
    subjects: Shaped[np.ndarray, " n"] | None = None,
) -> float:
    """The probability that the first system is right more often (Goutte and Gaussier, 2005).

    Each array says which samples a system got right, or what share of its answers to each were.
    Only disagreements count: the chance that one of them favours the first has a beta posterior.

    The counts are divided by the design effect: the variance of the lead when it is summed by
    subject, over its variance if the samples were independent. So a person whose samples all
    favour one side counts once, and without subjects this is the paper's test.
    """
    from scipy.special import betainc  # slow to import, and only a comparison needs it

    subjects = np.arange(len(first)) if subjects is None else subjects
    first, second = first.astype(float), second.astype(float)
    wins, losses = np.sum(first * (1 - second)), np.sum(second * (1 - first))
    leads = np.bincount(np.unique(subjects, return_inverse=True)[1], first - second)
    design_effect = max(1.0, np.sum(leads**2) / (wins + losses)) if wins + losses else 1.0
    return float(betainc(losses / design_effect + _PRIOR, wins / design_effect + _PRIOR, 0.5))


def bootstrap_difference(
    first: Real[np.ndarray, " n"],
    second: Real[np.ndarray, " n"],
    subjects: Shaped[np.ndarray, " n"],
) -> Difference:
    """Of two sets of errors, over resamples of the subjects."""
    differences = (first - second).astype(float)
    (means,) = resampled_means(differences[None], subjects, _RESAMPLES)
    low, high = np.percentile(means, PERCENTILES).tolist()
    first_better = np.mean(means < 0) + np.mean(means == 0) / 2
    return Difference(float(differences.mean()), low, high, float(first_better))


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
