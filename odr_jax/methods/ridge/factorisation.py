"""Factorises a fold's features: over all pairs of samples or, with many, over the features."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from odr_jax.data import Examples
from odr_jax.data.splits import Rows
from odr_jax.methods.ridge.nuisance import Nuisance
from odr_jax.ordinal.ridge import DualRidge, PrimalRidge, Ridge, principal

MOST_FACTORISED = 10_000  # samples: factorising their Gram matrix takes 1.6 GB
LANDMARKS = 5000  # samples whose span stands in for the features of more

Restrict = Callable[[Float[np.ndarray, "outputs length"]], Float[np.ndarray, "outputs length"]]


def factorise(examples: Examples, name: str, rows: Rows) -> tuple[Ridge, Restrict]:
    """Of the features X times a map M. The function multiplies the weights AᵀX by MMᵀ."""
    features, nuisance = examples.vectors(name), Nuisance.fit(examples, name, rows)
    count, length = features.shape
    shrink_twice = functools.partial(nuisance.shrink, times=2)
    if len(rows) > length and length <= LANDMARKS:
        return PrimalRidge(nuisance.shrink(features[rows])), shrink_twice
    if count <= MOST_FACTORISED:
        gram = examples.shared(_gram, name)[np.ix_(rows, rows)]
        return DualRidge(nuisance.shrink_gram(gram, rows)), shrink_twice
    landmarks = features[np.random.default_rng(0).permutation(rows)[:LANDMARKS]]
    landmarks = nuisance.shrink(landmarks - landmarks.mean(axis=0))
    powers, mixtures = principal(landmarks @ landmarks.T)
    span = nuisance.shrink((mixtures / np.sqrt(powers)).T @ landmarks)
    return PrimalRidge((features @ span.T)[rows]), lambda weights: weights @ span.T @ span


def _gram(examples: Examples, name: str) -> Float[np.ndarray, "n n"]:
    """Each fold centres its own part, so this shift only saves digits."""
    features = examples.vectors(name)
    shifted = features - features[features.any(axis=1)].mean(axis=0)
    return shifted @ shifted.T
