"""Ridge regression for many targets, penalties and left-out people, from one factorisation."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.linalg
from jaxtyping import Float, Integer

_NEGLIGIBLE = 1e-6  # of the largest eigenvalue: float32's rounding


@dataclasses.dataclass(frozen=True)
class Spectrum:
    """Centred features as U S Vᵀ, scaled so that a sample has unit squared length on average.

    Every fit has an intercept, which is not penalised.
    """

    basis: Float[np.ndarray, "n rank"]
    """U."""
    powers: Float[np.ndarray, " rank"]
    """S², after the scaling."""
    variance: float
    """What the squared lengths were divided by."""

    @classmethod
    def of_gram(cls, gram: Float[np.ndarray, "n n"]) -> "Spectrum":
        """From the samples' inner products. The matrix is overwritten."""
        gram -= gram.mean(axis=0, dtype=float)[None]
        gram -= gram.mean(axis=1, dtype=float)[:, None]
        powers, basis = principal(gram)
        return cls._scaled(basis, powers)

    @classmethod
    def of_features(cls, features: Float[np.ndarray, "n d"]) -> "Spectrum":
        """In time and memory that are linear in the samples."""
        centred = features - features.mean(axis=0, dtype=float).astype(features.dtype)
        powers, directions = principal(centred.T @ centred)
        return cls._scaled(centred @ (directions / np.sqrt(powers)), powers)

    @classmethod
    def _scaled(cls, basis: np.ndarray, powers: np.ndarray) -> "Spectrum":
        variance = float(powers.sum() / len(basis)) or 1.0
        return cls(basis, powers / variance, variance)

    def left_out(
        self,
        targets: Float[np.ndarray, "n outputs"],
        people: Integer[np.ndarray, " n"],
        penalties: Sequence[float],
    ) -> Float[np.ndarray, "penalties n outputs"]:
        """What each sample would be answered by a fit on all the other people.

        With the hat matrix H, one person's residuals r become (I − H)⁻¹ r, within their block of H.
        """
        centred = targets - targets.mean(axis=0)
        projected, blocks = self.basis.T @ centred, _blocks(people)
        answers = np.empty((len(penalties), *targets.shape), np.float32)
        for answer, penalty in zip(answers, penalties, strict=True):
            kept = self.powers / (self.powers + penalty)
            residuals = centred - self.basis @ (kept[:, None] * projected)
            for rows in blocks:
                own = self.basis[rows]
                hat = (own * kept) @ own.swapaxes(1, 2) + 1 / len(targets)
                misses = np.linalg.solve(np.eye(rows.shape[1]) - hat, residuals[rows])
                answer[rows] = targets[rows] - misses
        return answers

    def dual(
        self, targets: Float[np.ndarray, "n outputs"], penalty: float
    ) -> Float[np.ndarray, "n outputs"]:
        """A, for the weights XᵀA. Each of its columns sums to zero, so X need not be centred."""
        projected = self.basis.T @ (targets - targets.mean(axis=0))
        dual = self.basis @ (projected / ((self.powers + penalty) * self.variance)[:, None])
        return dual - dual.mean(axis=0)


def principal(matrix: Float[np.ndarray, "n n"]) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric matrix's eigenvalues above rounding error, and their vectors. It is spoilt."""
    values, vectors = scipy.linalg.eigh(matrix.T, overwrite_a=True, driver="evd")
    first = np.searchsorted(values, _NEGLIGIBLE * max(values[-1], 0), side="right")
    return values[first:], np.ascontiguousarray(vectors[:, first:])


def _blocks(people: np.ndarray) -> list[Integer[np.ndarray, "people samples"]]:
    """Each person's rows, stacked with those of the others who have as many."""
    order = np.argsort(people, kind="stable")
    _, starts, counts = np.unique(people[order], return_index=True, return_counts=True)
    return [order[starts[counts == size, None] + np.arange(size)] for size in np.unique(counts)]
