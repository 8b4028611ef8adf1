"""Joins the scores that several kinds of features give, and undoes the ridge's shrinking."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls
from scipy.special import expit

from odr_jax.methods.ridge.spec import Blend

GAINS = tuple(np.linspace(1, 2, 21).tolist())

_INSIST = 1e3  # the weight of the equation that makes the shares sum to one
_SOFTNESS = 0.06  # of the step at one half, or the best gain would follow a few samples


def blend(
    outputs: Mapping[str, Float[np.ndarray, "n thresholds+1"]],
    targets: Float[np.ndarray, "n thresholds"],
    males: Float[np.ndarray, " n"] | None,
    gains: Sequence[float] = GAINS,
) -> Blend:
    """From each kind's outputs for held-apart samples, of which there may be none."""
    stacked, gender = np.stack(list(outputs.values())), {}
    age = shares(stacked[:, :, :-1], targets)
    if males is not None:
        known = ~np.isnan(males)
        by_sign = shares(stacked[:, known, -1:], 2 * males[known, None] - 1)
        gender = dict(zip(outputs, by_sign.tolist(), strict=True))
    stretch, prior = 1.0, np.zeros(targets.shape[1])
    if len(targets):
        stretch, prior = (
            gain(np.tensordot(age, stacked[:, :, :-1], 1), targets, gains),
            targets.mean(axis=0),
        )
    return Blend(dict(zip(outputs, age.tolist(), strict=True)), gender, stretch, prior.tolist())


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
    scores: Float[np.ndarray, "n thresholds"],
    targets: Float[np.ndarray, "n thresholds"],
    gains: Sequence[float] = GAINS,
) -> float:
    """The stretch of held-apart scores, away from the targets' mean, that decodes best.

    A ridge pulls every score towards that mean, and so every age towards the median.
    """
    prior = targets.mean(axis=0)
    decided = (expit((prior + x * (scores - prior) - 0.5) / _SOFTNESS) for x in gains)
    return round(gains[np.argmin([np.abs(x - targets).sum() for x in decided])], 2)
