"""SVR and the mean of a Gaussian process, as linear models on Nyström features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import ridge_regression

from odr_jax.methods.interface import Rows
from odr_jax.methods.linear.head import Head
from odr_jax.methods.nystroem.model import Expansion

WIDTHS = (0.125, 0.5, 2.0)
"""Values of gamma, times the mean squared distance between two samples."""
NOISES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0, 100.0)
"""The variance of the noise, over that of the process."""


class Features:
    """Vectors whose products approximate the RBF kernel, and equal it at the landmarks."""

    def __init__(self, points: np.ndarray, landmarks: np.ndarray, gamma: float) -> None:
        self.gamma = gamma
        self._map = Nystroem(gamma=gamma, n_components=len(landmarks), random_state=0)
        self.values: Float[np.ndarray, "n landmarks"] = self._map.fit(landmarks).transform(points)

    def expansion(self, head: Head) -> Expansion:
        weights = self._map.normalization_.T @ head.weights[:, 0]
        return Expansion(self._map.components_, weights, self.gamma, float(head.bias[0]))


class Trial(NamedTuple):
    error: float
    features: Features
    noise: float


def process_means(
    features: Features, ages: np.ndarray, rows: Rows, noises: Sequence[float]
) -> Head:
    """The posterior mean under each noise, as one output each. The prior is the mean age."""
    mean = ages[rows].mean()
    targets = np.tile(ages[rows, None] - mean, len(noises))
    weights = ridge_regression(features.values[rows], targets, np.array(noises), solver="cholesky")
    return Head(weights.reshape(len(noises), -1).T, np.full(len(noises), mean))


def best_process(
    points: np.ndarray, landmarks: np.ndarray, ages: np.ndarray, train: Rows, validation: Rows
) -> Trial:
    """The kernel and noise with the lowest validation MAE; with no such rows, the middle ones."""
    distance = 2 * float(points[train].var(axis=0).sum())
    if not len(validation):
        width, noise = (values[len(values) // 2] for values in (WIDTHS, NOISES))
        return Trial(np.nan, Features(points, landmarks, width / distance), noise)

    def attempt(width: float) -> Trial:
        features = Features(points, landmarks, width / distance)
        answers = process_means(features, ages, train, NOISES).margins(features.values[validation])
        errors = error(answers, ages, train, validation)
        return Trial(float(errors.min()), features, NOISES[errors.argmin()])

    return min(map(attempt, WIDTHS), key=lambda trial: trial.error)


def error(answers: np.ndarray, ages: np.ndarray, train: Rows, validation: Rows) -> np.ndarray:
    """The MAE of each column of answers, once they are kept inside the training ages."""
    kept = answers.reshape(len(validation), -1).clip(ages[train].min(), ages[train].max())
    return np.abs(kept - ages[validation, None]).mean(axis=0)
