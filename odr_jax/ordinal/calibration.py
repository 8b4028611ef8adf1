"""From a method's "older than?" scores to probabilities of each year that can be believed."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from threadpoolctl import ThreadpoolController

from odr_jax.constants import OLDEST_AGE
from odr_jax.ordinal.scale import RankScale

type _Values = Sequence[float] | np.ndarray

YEARS = np.arange(OLDEST_AGE + 1.0)
FOLDS = 5
_SUREST = 0.01  # a raw score counts as no nearer than this to 0 or 1
_CHILDHOOD = 3.0  # years added before a logarithm
_RIDGE = 1e-4  # keeps the weights finite if the held-apart answers are all exact
_MOST_SAMPLES = 2000  # are plenty for so few weights
_KNOTS = (0, 6, 12, 18, 26, 40, 60, 90)  # years; the offset is linear between them
_BETWEEN_KNOTS = np.array([np.interp(YEARS[1:] - 0.5, _KNOTS, x) for x in np.eye(len(_KNOTS))])
_OFFSET_PENALTY = 30.0  # in samples, so that a few people cannot bend the offset
_libraries = functools.cache(ThreadpoolController)  # finding them takes as long as a fit


def on_years(
    exceedance: Float[np.ndarray, "n thresholds"], scale: RankScale
) -> Float[np.ndarray, "n 125"]:
    """Scores for "at least 1, 2, ... years old", in order, from those for a scale's thresholds."""
    padded = _from_one_to_zero(np.sort(exceedance.clip(0, 1), axis=1)[:, ::-1])
    below, share = _between_thresholds(scale)
    first, second = padded[:, below], padded[:, below + 1]
    return (first + share * (second - first)).astype(np.float32)


def distribution(at_least: Float[np.ndarray, "n 125"]) -> Float[np.ndarray, "n 126"]:
    """The probability of each whole year."""
    padded = _from_one_to_zero(at_least)
    return np.maximum(padded[:, :-1] - padded[:, 1:], 0)


@dataclasses.dataclass(frozen=True)
class Recalibration:
    """One logistic regression for all years, on the score and on the distance from the estimate.

    An offset that changes slowly with the year takes up a model's bias at some ages.
    """

    weights: Sequence[float]
    offsets: Sequence[float]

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
        evidence = _evidence(scores[rows], estimates[rows])
        count, knots = len(evidence), len(_KNOTS)
        penalties = np.repeat([_RIDGE, _OFFSET_PENALTY / len(signs)], [count, knots])

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            right = _sigmoid(signs * _logits(values[:count], values[count:], evidence)).clip(1e-300)
            slopes = signs * (right - 1) / len(signs)
            gradient = np.append(
                np.tensordot(evidence, slopes), _BETWEEN_KNOTS @ slopes.sum(axis=0)
            )
            value = -np.log(right).sum() / len(signs) + penalties @ values**2
            return value, gradient + 2 * penalties * values

        start = np.repeat([0.3, 0.0], [count, knots])
        bounds = [(0.0, np.inf)] * count + [(-np.inf, np.inf)] * knots
        # On a busy machine, BLAS's threads would wait for each other at every tiny product.
        with _libraries().limit(limits=1, user_api="blas"):
            found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-5).x.tolist()
        return cls(found[:count], found[count:])

    @classmethod
    def out_of_fold(
        cls,
        scores: Float[np.ndarray, "n 125"],
        estimates: Float[np.ndarray, " n"],
        ages: Float[np.ndarray, " n"],
    ) -> Float[np.ndarray, "n 125"]:
        """Each sample's probabilities from a fit on the other folds, as a new sample's would be."""
        folds, answers = np.arange(len(ages)) % FOLDS, np.empty(scores.shape, np.float32)
        for fold in np.unique(folds):
            own = folds == fold
            others = cls.fit(scores[~own], estimates[~own], ages[~own])
            answers[own] = others(scores[own], estimates[own])
        return answers

    def __call__(
        self, scores: Float[np.ndarray, "n 125"], estimates: Float[np.ndarray, " n"]
    ) -> Float[np.ndarray, "n 125"]:
        logits = _logits(self.weights, self.offsets, _evidence(scores, estimates))
        return np.minimum.accumulate(_sigmoid(logits), axis=1).astype(np.float32)


@functools.lru_cache
def _between_thresholds(scale: RankScale) -> tuple[np.ndarray, np.ndarray]:
    """For each year, the column of the padded scores that is below it, and how far past it lies."""
    known = scale.thresholds[0] + scale.step * np.arange(-1, scale.count)
    # A whole year of age stands for all of that year, and a finer label for itself.
    places = np.interp(YEARS[1:] - min(scale.step, 1) / 2, known, np.arange(len(known)))
    below = places.astype(int).clip(max=scale.count - 1)
    return below, places - below


def _from_one_to_zero(falling: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "n k+2"]:
    ones = np.ones((len(falling), 1), falling.dtype)
    return np.concatenate([ones, falling, 0 * ones], axis=1)


def _logits(weights: _Values, offsets: _Values, evidence: np.ndarray) -> np.ndarray:
    return np.tensordot(weights, evidence, 1) + np.dot(offsets, _BETWEEN_KNOTS)


def _evidence(scores: np.ndarray, estimates: np.ndarray) -> Float[np.ndarray, "4 n 125"]:
    """The score's logit, and the estimate's lead: in years, as a ratio, and in expected errors."""
    estimates, edges = estimates[:, None].clip(0), YEARS[1:] - 0.5
    lead = estimates - edges
    doubt = 0.5 + np.abs(scores - (lead > 0)).sum(axis=1, keepdims=True)
    ratio = np.log(estimates + _CHILDHOOD) - np.log(edges + _CHILDHOOD)
    scores = scores.clip(_SUREST, 1 - _SUREST)
    return np.stack([np.log(scores / (1 - scores)), lead / 5, 5 * ratio, lead / doubt])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-700, 700)))
