"""Nuisance attribute projection, in a soft form: a ridge learns to ignore how a face was cropped.

Some training inputs are encoded again as their `Modality.variant`. The features are then shrunk
along the changes D, by P = (I + DᵀD / c)^(-1/2). That is a penalty on the change in each answer.
The encoder's `softness` gives c, in mean squared lengths of a change.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from odr_jax import registry
from odr_jax.data import Examples
from odr_jax.data.splits import Rows
from odr_jax.inputs import Preprocessor
from odr_jax.ordinal.ridge import principal

_MOST_VARIANTS = 1200  # and half the samples


class Nuisance(NamedTuple):
    changes: Float[np.ndarray, "m length"]
    products: Float[np.ndarray, "n m"]
    """Of every sample's features with the changes."""
    axes: Float[np.ndarray, "m rank"]
    """The mixtures of the changes that are orthonormal. They hold only training rows."""
    kept: Float[np.ndarray, " rank"]
    """The eigenvalues of P along those."""

    @classmethod
    def fit(cls, examples: Examples, name: str, rows: Rows) -> Self:
        """From those rows alone. Without variants, it shrinks nothing."""
        varied, changes, products, gram = examples.shared(_changes, name)
        own = np.isin(varied, rows)
        if not gram.diagonal()[own].any():
            return cls(changes, products, np.zeros((len(own), 0), "f4"), np.ones(0, "f4"))
        powers, mixtures = principal(gram * np.outer(own, own))
        softness = registry.resolve(registry.ENCODERS[name].place).softness
        kept = (1 + powers / (softness * gram.diagonal()[own].mean())) ** -0.5
        return cls(changes, products, mixtures / np.sqrt(powers), kept)

    def shrink(self, vectors: Float[np.ndarray, "k length"], times: int = 1) -> np.ndarray:
        if not len(self.kept):
            return vectors
        along = vectors @ self.changes.T @ self.axes
        return vectors - (along * (1 - self.kept**times)) @ self.axes.T @ self.changes

    def shrink_gram(self, gram: Float[np.ndarray, "r r"], rows: Rows) -> Float[np.ndarray, "r r"]:
        """Turns those rows' inner products, in place, into those of their shrunk features."""
        if len(self.kept):
            lost = self.products[rows] @ self.axes * np.sqrt(1 - self.kept**2)
            gram -= lost @ lost.T
        return gram


def _changes(examples: Examples, name: str) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
    """Rows, their changes, and the products of those with all features and with each other."""
    vectors = examples.vectors(name)
    pipeline = examples.preprocessor and examples.preprocessor.pipelines[name]
    rows, changes = np.arange(0), vectors[:0]
    if pipeline and pipeline.modality.has_variants:
        column = pipeline.modality.name
        given = np.random.default_rng(0).permutation(np.flatnonzero(examples.dataset.has(column)))
        rows = np.sort(given[: min(_MOST_VARIANTS, len(given) // 2)])
        varied = Preprocessor((column,), {name: dataclasses.replace(pipeline, varied=True)})
        changes = np.asarray(varied.cached(examples.dataset[rows].inputs).arrays[name])
        changes -= vectors[rows]
    products = vectors @ changes.T
    return rows, changes, products - products.mean(axis=0), changes @ changes.T
