"""Joins the scores that several kinds of features give."""

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls

_INSIST = 1e3  # the weight of the equation that makes the shares sum to one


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
