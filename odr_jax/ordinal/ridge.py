"""Ridge regression for many targets, penalties and left-out people, over features or samples.

Features are centred, and scaled so that a sample has unit squared length on average. Every fit has
an intercept, which is not penalised.
"""

import abc
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
from jaxtyping import Float, Integer

from odr_jax.parallel import chunks

_NEGLIGIBLE = 1e-6  # of the largest eigenvalue: float32's rounding
_ROWS_AT_ONCE = 256

Blocks = Callable[[Integer[np.ndarray, "people samples"]], np.ndarray]
"""For each person's rows, their block of I − H, where H is the hat matrix."""


class RidgeFit(NamedTuple):
    left_out: Float[np.ndarray, "n outputs"]
    """What each sample would be answered by a fit on all the other people."""
    dual: Float[np.ndarray, "n outputs"]
    """A, for the weights XᵀA. Each of its columns sums to zero, so X need not be centred."""


class Ridge(abc.ABC):
    variance: float
    """What the squared lengths were divided by."""

    def fit(
        self,
        targets: Float[np.ndarray, "n outputs"],
        people: Integer[np.ndarray, " n"],
        penalty: float,
    ) -> RidgeFit:
        """Left out, one person's residuals r become (I − H)⁻¹ r, within their block of H."""
        residuals, dual, blocks = self._fit(targets - targets.mean(axis=0), penalty)
        left_out = np.empty(targets.shape, np.float32)
        for rows in _groups(people):
            left_out[rows] = targets[rows] - np.linalg.solve(blocks(rows), residuals[rows])
        return RidgeFit(left_out, (dual - dual.mean(axis=0)) / self.variance)

    @abc.abstractmethod
    def _fit(self, centred: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray, Blocks]:
        """The residuals, the dual for the scaled features, and the blocks."""


class PrimalRidge(Ridge):
    """From the features as U S Vᵀ, in time and memory that are linear in the samples."""

    def __init__(self, features: Float[np.ndarray, "n d"]) -> None:
        centred = features - features.mean(axis=0, dtype=float).astype(features.dtype)
        powers, directions = principal(centred.T @ centred)
        self.variance = float(powers.sum() / len(features)) or 1.0
        self._basis, self._powers = centred @ (directions / np.sqrt(powers)), powers / self.variance

    def _fit(self, centred: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray, Blocks]:
        shrunk = (self._basis.T @ centred) / (self._powers + penalty)[:, None]
        kept = self._powers / (self._powers + penalty)

        def blocks(rows: np.ndarray) -> np.ndarray:
            own = self._basis[rows]
            return np.eye(rows.shape[1]) - (own * kept) @ own.mT - 1 / len(centred)

        fitted = self._basis @ (self._powers[:, None] * shrunk)
        return centred - fitted, self._basis @ shrunk, blocks


class DualRidge(Ridge):
    """From the samples' inner products K, which are overwritten.

    With G = (K + λI)⁻¹, the dual is G y and I − H is λG, less the intercept's part. A few Cholesky
    factors and their inverses take a fraction of the time of one eigendecomposition.
    """

    def __init__(self, gram: Float[np.ndarray, "n n"]) -> None:
        gram -= np.asarray_chkfinite(gram.mean(axis=0, dtype=float))[None]
        gram -= gram.mean(axis=1, dtype=float)[:, None]
        self.variance = max(float(gram.diagonal().mean(dtype=float)), 0.0) or 1.0
        gram /= self.variance
        # The constant vector then has eigenvalue 1 and not 0, so λG is not all cancellation.
        gram += 1 / len(gram)
        self._gram = gram

    def _fit(self, centred: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray, Blocks]:
        count, root = len(centred), self._gram.copy().T
        factor, invert = scipy.linalg.get_lapack_funcs(("potrf", "trtri"), [root])
        root[np.diag_indices(count)] += penalty
        root, failed = factor(root, lower=True, overwrite_a=True)
        if failed:  # K's rounding error exceeds the penalty
            return self._fit(centred, 2 * penalty)
        dual = scipy.linalg.cho_solve((root, True), centred, check_finite=False)
        half = invert(root, lower=True, overwrite_c=True)[0].T  # G is this times its transpose

        def blocks(rows: np.ndarray) -> np.ndarray:
            own = half[rows]
            return penalty * ((own @ own.mT).astype(float) - 1 / (count * (1 + penalty)))

        return penalty * dual, dual, blocks


def principal(matrix: Float[np.ndarray, "n n"]) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric matrix's eigenvalues above rounding error, and their vectors. It is spoilt."""
    values, vectors = scipy.linalg.eigh(matrix.T, overwrite_a=True, driver="evd")
    first = np.searchsorted(values, _NEGLIGIBLE * max(values[-1], 0), side="right")
    return values[first:], np.ascontiguousarray(vectors[:, first:])


def _groups(people: np.ndarray) -> Iterator[Integer[np.ndarray, "people samples"]]:
    """Each person's rows, stacked with those of some others who have as many."""
    order = np.argsort(people, kind="stable")
    _, starts, counts = np.unique(people[order], return_index=True, return_counts=True)
    for size in np.unique(counts):
        rows = order[starts[counts == size, None] + np.arange(size)]
        yield from chunks(rows, max(1, _ROWS_AT_ONCE // size))
