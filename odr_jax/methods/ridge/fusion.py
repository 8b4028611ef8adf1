"""Joins the scores that several kinds of features give, and undoes the ridge's shrinking."""

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls
from scipy.special import expit

_INSIST = 1e3  # the weight of the equation that makes the shares sum to one
_GAINS = np.linspace(1, 2, 21)
_SOFTNESS = 0.06  # of the step at one half, or the best gain would follow a few samples


def shares(
    scores: Float[np.ndarray, "kinds n outputs"], targets: Float[np.ndarray, "n outputs"]
) -> Float[np.ndarray, " kinds"]:
    """The weighted mean of held-apart scores that is nearest the targets. Equal without any."""
    kinds = len(scores)
    misses = (scores - targets).reshape(kinds, -1).astype(float)
    if not misses.any():
        return np.full(kinds, 1 / kinds)
    triangle = np.linalg.qr(misses.T / np.linalg.norm(misses), mode="r")
    equations = np.vstack([triangle, np.full(kinds, _INSIST)])
    weights, _ = nnls(equations, np.append(np.zeros(len(triangle)), _INSIST))
    return weights / weights.sum()


def gain(
    scores: Float[np.ndarray, "n thresholds"], targets: Float[np.ndarray, "n thresholds"]
) -> float:
    """The stretch of held-apart scores, away from the targets' mean, that decodes best.

    A ridge pulls every score towards that mean, and so every age towards the median.
    """
    prior = targets.mean(axis=0)
    decided = (expit((prior + x * (scores - prior) - 0.5) / _SOFTNESS) for x in _GAINS)
    return round(float(_GAINS[np.argmin([np.abs(x - targets).sum() for x in decided])]), 2)
