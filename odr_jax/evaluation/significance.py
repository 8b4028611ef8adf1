"""Whether one set of answers is better than another, on the same samples."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Real, Shaped
from scipy.special import betainc

from odr_jax.evaluation.bootstrap import PERCENTILES, resampled_means

_PRIOR = 0.5  # Jeffreys'
_RESAMPLES = 10_000


class Difference(NamedTuple):
    """A's mean error less B's, with its 95% interval and the share of resamples that favour A."""

    mean: float
    low: float
    high: float
    first_better: float


def probability_better(first: Shaped[np.ndarray, " n"], second: Shaped[np.ndarray, " n"]) -> float:
    """The probability that the first system is right more often (Goutte and Gaussier, 2005).

    Each array says which samples a system got right, or what share of its answers to each were.
    Only disagreements count: the chance that one of them favours the first has a beta posterior.
    """
    first, second = first.astype(float), second.astype(float)
    wins, losses = np.sum(first * (1 - second)), np.sum(second * (1 - first))
    return float(betainc(losses + _PRIOR, wins + _PRIOR, 0.5))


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
