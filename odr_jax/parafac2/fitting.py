"""The entry point: checks the arguments, and puts the fitted components in a fixed order."""

import dataclasses
import functools
import numbers
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from odr_jax.errors import raise_if_any, suggest
from odr_jax.parafac2.als import refine_all
from odr_jax.parafac2.decomposition import Decomposition
from odr_jax.parafac2.slices import Gram, check_rank, checked_mask, checked_slices
from odr_jax.parafac2.solving import MAX_ITERATIONS, TOLERANCE, Solution, solve
from odr_jax.parafac2.starts import fresh_starts

_STARTS = ("svd", "random")
_MOST_RESTARTS = 4


def fit(
    slices: Iterable[ArrayLike | Gram],
    rank: int | np.integer,
    *,
    mask: ArrayLike | None = None,
    start: str = "svd",
    restarts: int | None = None,
    seed: int = 0,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Decomposition:
    """Fits X_n ≈ U_n H diag(s_n) Wᵀ by least squares, in float64.

    Args:
        slices: matrices [rows_n, columns] whose columns are the same samples. A `Gram` may stand
            for any of them.
        rank: the number of components; at most the rows of any slice and the columns to fit.
        mask: True at the columns to fit. The result is that of those columns alone, but fits
            that differ only in their masks share one compiled loop.
        start: "svd" begins at the leading singular vectors of all slices, "random" anywhere.
        restarts: the number of further, random starts; the lowest error is kept. By default there
            are up to four, and only while the weights' signs suggest a local minimum.
        seed: fixes every start.
        tolerance: the loop ends when a plain step lowers the error by at most this share of it.
        max_iterations: the limit for each start; `convergence` says whether it was reached.

    Returns:
        The model, with its strongest component first.
    """
    as_needed = restarts is None
    restarts = _MOST_RESTARTS if restarts is None else restarts
    _check_options(
        start,
        tolerance,
        rank=(rank, 1),
        restarts=(restarts, 0),
        seed=(seed, 0),
        max_iterations=(max_iterations, 1),
    )
    rank, checked = int(rank), checked_slices(slices)
    selected = checked_mask(mask, checked[0].shape[1])
    check_rank(rank, checked, int(selected.sum()))
    kinds = [start] + ["random"] * restarts
    starts = functools.partial(fresh_starts, mask=selected, rank=rank, kinds=kinds, seed=seed)
    solution = solve(
        checked, selected, rank, starts, refine_all, tolerance, max_iterations, as_needed
    )
    return Decomposition(**vars(_in_standard_form(solution)))


def _check_options(start: str, tolerance: float, **counts: tuple[object, int]) -> None:
    problems = [
        f"{name} is {value!r}. Give a whole number, at least {least}."
        for name, (value, least) in counts.items()
        if not isinstance(value, numbers.Integral) or int(value) < least
    ]
    if start not in _STARTS:
        problems.append(f"start is {start!r}, which is unknown. {suggest(str(start), _STARTS)}")
    if not (isinstance(tolerance, int | float) and tolerance >= 0):
        problems.append(f"tolerance is {tolerance}. Give zero or more.")
    raise_if_any(problems)


def _in_standard_form(solution: Solution) -> Solution:
    """Strongest component first; in each, the weights' sum and the largest score are positive."""
    order = np.argsort(-np.linalg.norm(solution.weights, axis=0), kind="stable")
    shared, weights, scores = (
        factor[:, order] for factor in (solution.shared, solution.weights, solution.scores)
    )
    weight_signs = np.copysign(1, weights.sum(axis=0))
    score_signs = np.copysign(1, scores.max(axis=0) + scores.min(axis=0))
    return dataclasses.replace(
        solution,
        shared=shared * weight_signs * score_signs,
        weights=weights * weight_signs,
        scores=scores * score_signs,
    )
