"""The ridge on one kind of features."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from odr_jax.methods.interface import Rows
from odr_jax.ordinal import RankScale
from odr_jax.ordinal.ridge import Spectrum, principal

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
MOST_FOR_GRAM = 10_000  # samples: factorising their Gram matrix takes 1.6 GB
LANDMARKS = 5000  # samples whose span stands in for the features of more


class Labels(NamedTuple):
    """Of all the samples."""

    ages: Float[np.ndarray, " n"]
    males: Float[np.ndarray, " n"]
    people: np.ndarray


class Solved(NamedTuple):
    """The outputs are a score for each threshold, and then one that is above zero for male."""

    weights: Float[np.ndarray, "length outputs"]
    bias: Float[np.ndarray, " outputs"]
    left_out: Float[np.ndarray, "n outputs"]
    """Each fitted sample's outputs from a fit without that person. NaN for the other samples."""
    penalties: dict[str, float]


class Features:
    """Vectors for all the samples, zero where one lacks the modality."""

    def __init__(self, vectors: Float[np.ndarray, "n length"]) -> None:
        self.vectors = vectors
        self.present = np.asarray(vectors.any(axis=1))

    def solve(self, rows: Rows, labels: Labels, scale: RankScale) -> Solved:
        """Each task takes the penalty that does best on people left out of `rows` in turn."""
        ages, males, people = (column[rows] for column in labels)
        targets = np.column_stack([ages[:, None] > scale.thresholds, _signs(males)]).astype("f4")
        spectrum, span = self._spectrum(rows)
        tried = spectrum.left_out(targets, people, PENALTIES)
        errors = np.square(tried[:, :, :-1].clip(0, 1) - targets[:, :-1])
        best_age = int(errors.sum(axis=(1, 2)).argmin())
        errors = np.square(tried[:, :, -1].clip(-1, 1) - (2 * males - 1))
        best_gender = int(np.nansum(errors, axis=1).argmin())

        dual = np.zeros((len(self.vectors), scale.count), np.float32)
        dual[rows, :-1] = spectrum.dual(targets[:, :-1], PENALTIES[best_age])
        dual[rows, -1:] = spectrum.dual(targets[:, -1:], PENALTIES[best_gender])
        weights = self.vectors.T @ dual
        if span is not None:
            weights = span.T @ (span @ weights)
        left_out = np.full_like(dual, np.nan)
        left_out[rows] = np.column_stack([tried[best_age, :, :-1], tried[best_gender, :, -1]])
        bias = targets.mean(axis=0) - (self.vectors @ weights)[rows].mean(axis=0)
        penalties = {"age": PENALTIES[best_age], "gender": PENALTIES[best_gender]}
        return Solved(weights, bias, left_out, penalties)

    def _spectrum(self, rows: Rows) -> tuple[Spectrum, Float[np.ndarray, "rank length"] | None]:
        """And, if the features were projected first, an orthonormal basis of what they kept."""
        count, length = self.vectors.shape
        if len(rows) > length and length <= LANDMARKS:
            return Spectrum.of_features(self.vectors[rows]), None
        if count <= MOST_FOR_GRAM:
            return Spectrum.of_gram(self._gram[np.ix_(rows, rows)]), None
        landmarks = self.vectors[np.random.default_rng(0).permutation(rows)[:LANDMARKS]]
        landmarks -= landmarks.mean(axis=0)
        powers, mixtures = principal(landmarks @ landmarks.T)
        span = (mixtures / np.sqrt(powers)).T @ landmarks
        return Spectrum.of_features((self.vectors @ span.T)[rows]), span

    @functools.cached_property
    def _gram(self) -> Float[np.ndarray, "n n"]:
        """Shared by every fold. Each centres its own part, so this shift only saves digits."""
        shifted = self.vectors - self.vectors[self.present].mean(axis=0)
        return shifted @ shifted.T


def _signs(males: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """1 for male and -1 for female.

    An unknown gender gets the mean, and the known ones move away from it by as much as makes up
    for that. So every task has the same rows, and one factorisation serves all.
    """
    known = ~np.isnan(males)
    if not known.any():
        return np.zeros_like(males)
    mean = np.mean(2 * males[known] - 1)
    return mean + np.where(known, 2 * males - 1 - mean, 0) / known.mean()
