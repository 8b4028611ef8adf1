"""From checked slices to NumPy factors: runs the loop from each start, and unpacks the best."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import jax
import numpy as np
from jaxtyping import Bool, Float64

from odr_jax.errors import InputError
from odr_jax.parafac2.alternation import Factors, Progress, Refinement, alternate
from odr_jax.parafac2.slices import Gram, Slice
from odr_jax.parafac2.stacks import Stack, stack_slices, takes_gram_form

TOLERANCE = 1e-8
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
) -> Solution:
    """The solution with the lowest error among the starts."""
    with jax.enable_x64(True):
        stacks, order = stack_slices(slices, mask, rank)

        def run_from(start: Factors) -> Progress:
            return jax.device_get(
                alternate(stacks, start, refine, float(tolerance), int(max_iterations))
            )

        run = min(map(run_from, starts(stacks)), key=_error)
        if (signs_undone := _with_positive_weights(run.best.factors)) is not None:
            run = min(run, run_from(signs_undone), key=_error)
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


def _error(run: Progress) -> float:
    return float(run.best.error)


def _with_positive_weights(factors: Factors) -> Factors | None:
    """A new start if the weights' signs are mixed, which is the mark of a local minimum."""
    signs = np.where(np.asarray(factors.weights) < 0, -1, 1)
    # A whole slice's sign can move into its U, and a whole component's into H.
    signs = signs * signs[:, :1]
    usual = np.where(signs.sum(axis=0, keepdims=True) < 0, -1, 1)
    if (signs == usual).all():
        return None
    return Factors(
        *jax.device_put((factors.shared, usual * np.abs(factors.weights), factors.scores))
    )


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
