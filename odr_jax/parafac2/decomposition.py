"""A fitted PARAFAC2 model, and what Pantraki et al. (Section 4) derive from it."""

import numpy as np
from jaxtyping import Float64
from numpy.typing import ArrayLike

from odr_jax.errors import InputError
from odr_jax.parafac2.als import refine_weights
from odr_jax.parafac2.slices import Gram, checked_matrix, checked_slice
from odr_jax.parafac2.solving import Solution, solve
from odr_jax.parafac2.starts import familiar_starts

# A weight below this share of the largest is under the resolution of the error that was minimised.
_WEAKEST = 1e-7


class Decomposition(Solution):
    """X_n ≈ U_n H diag(s_n) Wᵀ, in NumPy arrays. Methods name a slice by its index n."""

    @property
    def rank(self) -> int:
        return len(self.shared)

    @property
    def relative_error(self) -> float:
        """The norm of all residuals over that of all slices, resolved to about 1e-7."""
        return float(self.convergence.errors[-1])

    def basis(self, n: int) -> Float64[np.ndarray, "rows rank"]:
        """B_n = U_n H diag(s_n)."""
        return self._projection(n) @ self._core(n)

    def reconstruct(self) -> list[np.ndarray]:
        """Each slice as the model has it, B_n Wᵀ. Columns outside the mask are zero."""
        return [self.basis(n) @ self.scores.T for n in range(len(self.weights))]

    def sketch(self, n: int, samples: ArrayLike) -> Float64[np.ndarray, "rank *samples"]:
        """B_n⁺ x, for a new column [rows] of slice n or for several [rows, samples]."""
        operator = self._inverse_core(n) @ self._projection(n).T
        return _apply(operator, samples, f"The input to sketch for slices[{n}]")

    def sketch_coefficients(self, n: int) -> Float64[np.ndarray, "rank columns"]:
        """For a `Gram` slice, the A with B_n⁺ = A X_nᵀ: `A @ gram.matrix` sketches every column."""
        if (coefficients := self.coefficients[n]) is None:
            raise InputError(
                f"slices[{n}] was given by its values, so it has no coefficients. Call sketch, "
                "or fit it as Gram.of(X)."
            )
        return self._inverse_core(n) @ coefficients.T

    def ranking(self, n: int, sketches: ArrayLike) -> Float64[np.ndarray, "rows *samples"]:
        """B_n times sketches [rank] or [rank, samples] of any slice: a score for each row of n."""
        return _apply(self.basis(n), sketches, "The input to ranking")

    def project(self, new_slice: ArrayLike | Gram) -> "Decomposition":
        """The one-slice model of a new slice over the same columns: U and s, for this H and W."""
        given = checked_slice(new_slice, "The new slice")
        if given.shape[0] < self.rank or given.shape[1] != len(self.mask):
            raise InputError(
                f"The new slice has shape {given.shape}. Give it at least {self.rank} rows, and "
                f"the {len(self.mask)} columns of the fitted slices."
            )
        starts = familiar_starts(self.shared, self.weights, self.scores)
        solution = solve([given], self.mask, self.rank, lambda _: starts, refine_weights)
        return Decomposition(**vars(solution))

    def __repr__(self) -> str:
        return (
            f"Decomposition(slices={len(self.weights)}, columns={self.mask.sum()}, "
            f"rank={self.rank}, relative_error={self.relative_error:.4g}, "
            f"iterations={self.convergence.iterations}, converged={self.convergence.converged})"
        )

    def _projection(self, n: int) -> Float64[np.ndarray, "rows rank"]:
        if (projection := self.projections[n]) is None:
            raise InputError(
                f"slices[{n}] was given as a Gram matrix, so its rows are unknown. Use "
                f"sketch_coefficients({n}), or fit the slice itself."
            )
        return projection

    def _core(self, n: int) -> Float64[np.ndarray, "rank rank"]:
        return self.shared * self.weights[n]

    def _inverse_core(self, n: int) -> Float64[np.ndarray, "rank rank"]:
        return np.linalg.pinv(self._core(n), rtol=_WEAKEST)


def _apply(
    operator: Float64[np.ndarray, "outputs inputs"], columns: ArrayLike, place: str
) -> Float64[np.ndarray, "outputs *samples"]:
    values, rows = np.asarray(columns), operator.shape[1]
    if values.ndim not in (1, 2) or len(values) != rows:
        raise InputError(
            f"{place} has shape {values.shape}. Give [{rows}] or [{rows}, samples], with a column "
            "for each sample."
        )
    checked_matrix(values.reshape(rows, -1), place)
    return operator @ values
