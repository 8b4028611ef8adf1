"""From a method's "older than?" scores to probabilities of each year that can be believed."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from odr_jax.constants import OLDEST_AGE
from odr_jax.ordinal.scale import RankScale

YEARS = np.arange(OLDEST_AGE + 1.0)
_SUREST = 0.01  # a raw score counts as no nearer than this to 0 or 1
_CHILDHOOD = 3.0  # years added before a logarithm
_RIDGE = 1e-4  # keeps the weights finite if the held-apart answers are all exact
_MOST_SAMPLES = 2000  # are plenty for four weights


def on_years(
    exceedance: Float[np.ndarray, "n thresholds"], scale: RankScale
) -> Float[np.ndarray, "n 125"]:
    """Scores for "at least 1, 2, ... years old", in order, from those for a scale's thresholds."""
    falling = np.sort(exceedance.clip(0, 1), axis=1)[:, ::-1]
    known = scale.thresholds[0] + scale.step * np.arange(-1, scale.count)
    # A whole year of age stands for all of that year, and a finer label for itself.
    places = np.interp(YEARS[1:] - min(scale.step, 1) / 2, known, np.arange(len(known)))
    below, share = np.divmod(places, 1)
    ones = np.ones((len(falling), 1), falling.dtype)
    padded = np.hstack([ones, falling, 0 * ones, 0 * ones])
    first, second = (padded[:, below.astype(int) + shift] for shift in (0, 1))
    return (first + share * (second - first)).astype(np.float32)


def distribution(at_least: Float[np.ndarray, "n 125"]) -> Float[np.ndarray, "n 126"]:
    """The probability of each whole year."""
    ones = np.ones((len(at_least), 1), at_least.dtype)
    padded = np.hstack([ones, at_least, 0 * ones])
    return np.maximum(padded[:, :-1] - padded[:, 1:], 0)


@dataclasses.dataclass(frozen=True)
class Recalibration:
    """One logistic regression for all years, on the score and on the distance from the estimate.

    No weight is negative, so the probabilities still fall with age.
    """

    weights: Sequence[float]

    @classmethod
    def fit(
        cls,
        scores: Float[np.ndarray, "n 125"],
        estimates: Float[np.ndarray, " n"],
        ages: Float[np.ndarray, " n"],
    ) -> "Recalibration":
        """From answers for people whom the method was not fitted on."""
        from scipy.optimize import minimize  # prediction does without SciPy

        rows = slice(None, None, -(-len(ages) // _MOST_SAMPLES))
        signs = np.where(ages[rows, None] >= YEARS[1:], 1.0, -1.0)
        margins = _evidence(scores[rows], estimates[rows]) * signs
        margins = margins.reshape(len(margins), -1)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            right = _sigmoid(weights @ margins).clip(1e-300)
            value = -np.log(right).sum() / len(signs) + _RIDGE * weights @ weights
            return value, margins @ (right - 1) / len(signs) + 2 * _RIDGE * weights

        start = np.full(len(margins), 0.3)
        found = minimize(loss, start, jac=True, bounds=[(0, None)] * len(start), tol=1e-5)
        return cls(found.x.tolist())

    def __call__(
        self, scores: Float[np.ndarray, "n 125"], estimates: Float[np.ndarray, " n"]
    ) -> Float[np.ndarray, "n 125"]:
        logits = np.tensordot(self.weights, _evidence(scores, estimates), 1)
        return _sigmoid(logits).astype(np.float32)


def _evidence(scores: np.ndarray, estimates: np.ndarray) -> Float[np.ndarray, "4 n 125"]:
    """The score's logit, and the estimate's lead: in years, as a ratio, and in its own spreads."""
    estimates, edges = estimates[:, None].clip(0), YEARS[1:] - 0.5
    lead = estimates - edges
    spread = 0.5 + np.abs(scores - (lead > 0)).sum(axis=1, keepdims=True)
    ratio = np.log(estimates + _CHILDHOOD) - np.log(edges + _CHILDHOOD)
    scores = scores.clip(_SUREST, 1 - _SUREST)
    return np.stack([np.log(scores / (1 - scores)), lead / 5, 5 * ratio, lead / spread])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-700, 700)))
