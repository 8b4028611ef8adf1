"""From checked slices to NumPy factors: runs the loop from each start, and unpacks the best."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float64

from odr_jax.errors import InputError
from odr_jax.parafac2.als import Factors, Refinement, alternate
from odr_jax.parafac2.slices import Gram, Slice
from odr_jax.parafac2.stacks import Stack, stack_slices, takes_gram_form

TOLERANCE = 1e-6
MAX_ITERATIONS = 2000


@dataclasses.dataclass(frozen=True, eq=False)
class Convergence:
    """The relative error after each iteration, and whether it settled before the limit."""

    errors: Float64[np.ndarray, " iterations"] = dataclasses.field(repr=False)
    iterations: int
    converged: bool


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The arrays of X_n ≈ U_n H diag(s_n) Wᵀ.

    Attributes:
        projections: each U_n [rows, rank], with orthonormal columns; None for a `Gram` slice.
        coefficients: for a `Gram` slice, the C_n [columns, rank] with U_n = X_n C_n; else None.
        shared: H, with columns of unit length.
        weights: each s_n, as a row.
        scores: W, with columns of unit length, and zeros at the samples outside the mask.
        mask: the columns that were fitted.
        convergence: the course of the start that was kept.
    """

    projections: tuple[np.ndarray | None, ...]
    coefficients: tuple[np.ndarray | None, ...]
    shared: Float64[np.ndarray, "rank rank"]
    weights: Float64[np.ndarray, "slices rank"]
    scores: Float64[np.ndarray, "columns rank"]
    mask: Bool[np.ndarray, " columns"]
    convergence: Convergence


def solve(
    slices: Sequence[Slice],
    mask: Bool[np.ndarray, " columns"],
    rank: int,
    starts: Callable[[Sequence[Stack]], Iterable[Factors]],
    refine: Refinement,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    until_signs_agree: bool = False,
) -> Solution:
    """The solution with the lowest error among the starts."""
    with jax.enable_x64(True):
        stacks, order = stack_slices(slices, mask, rank)
        runs = []
        for start in starts(stacks):
            runs.append(alternate(stacks, start, refine, float(tolerance), int(max_iterations)))
            run = jax.device_get(min(runs, key=lambda run: float(run.best.error)))
            if until_signs_agree and _signs_agree(run.best.factors.weights):
                break
    if not np.isfinite(run.best.error):
        raise InputError(
            "The columns to fit are all zero, or too large or small to square in float64. "
            "Check the slices and the mask, and bring the values nearer to 1."
        )
    shared, weights, scores = map(np.asarray, run.best.factors)
    found = [projection for stack in run.best.projections for projection in stack]
    places = np.argsort(order)
    projections, coefficients = zip(
        *(_unpack(x, found[place], mask, rank) for x, place in zip(slices, places, strict=True)),
        strict=True,
    )
    convergence = Convergence(
        np.array(run.errors[: run.iterations]), int(run.iterations), bool(run.converged)
    )
    factors = np.array(shared), weights[places], scores * mask[:, None]
    return Solution(projections, coefficients, *factors, mask, convergence)


def _signs_agree(weights: Any) -> bool:
    """Mixed signs are the mark of a local minimum, unless a slice or component absorbs them."""
    signs = np.where(weights < 0, -1, 1)
    return bool((signs * signs[:, :1] == signs[:1] * signs[0, 0]).all())


def _unpack(
    given: Slice,
    found: Float64[np.ndarray, "height rank"],
    mask: Bool[np.ndarray, " columns"],
    rank: int,
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """U_n, or else C_n, from what the slice's stack found."""
    if isinstance(given, Gram):
        return None, found * mask[:, None]
    if takes_gram_form(given, rank):
        found = given @ (found * mask[:, None])
    # The loop leaves out the directions that a slice of low rank lacks; this fills them in.
    left, _, right = np.linalg.svd(found[: len(given)], full_matrices=False)
    return left @ right, None
