"""The compiled loop: alternating least squares (Kiers, ten Berge and Bro, 1999) with momentum."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from odr_jax.parafac2.stacks import ROUNDING, Stack, squared_norm


class Factors(NamedTuple):
    """H, each s_n as a row, and W."""

    shared: Float[Array, "rank rank"]
    weights: Float[Array, "slices rank"]
    scores: Float[Array, "columns rank"]

    @property
    def cores(self) -> Float[Array, "slices rank rank"]:
        """H diag(s_n)."""
        return self.shared[None] * self.weights[:, None, :]


class Estimate(NamedTuple):
    """Factors, the best projections for them (an array for each stack), and the relative error."""

    factors: Factors
    projections: list[Array]
    error: Float[Array, ""]


class Progress(NamedTuple):
    """The state of the loop. `streak` counts the iterations since momentum was last dropped."""

    best: Estimate
    refined: Factors
    trial: Factors
    streak: Int[Array, ""]
    errors: Float[Array, " max_iterations"]
    iterations: Int[Array, ""]
    converged: Bool[Array, ""]


Refinement = Callable[[Factors, Array], Factors]


@functools.partial(jax.jit, static_argnames=("refine", "max_iterations"))
def alternate(
    stacks: Sequence[Stack],
    start: Factors,
    refine: Refinement,
    tolerance: float | Float[Array, ""],
    max_iterations: int,
) -> Progress:
    """Projects the slices and refines the factors in turn, until the error stops falling.

    Each trial runs ahead of the refined factors, by Nesterov's rule. One that raises the error is
    discarded for the refined factors themselves, which cannot raise it, and only such a plain
    step may declare convergence.
    """
    total = squared_norm(stacks)

    def iterate(state: Progress) -> Progress:
        estimate, projected = _project(stacks, state.trial, total)
        gain = state.best.error - estimate.error
        best, refined = jax.tree.map(
            functools.partial(jnp.where, gain > 0),
            (estimate, refine(state.trial, projected)),
            (state.best, state.refined),
        )
        advancing = gain > tolerance * estimate.error
        streak = jnp.where(advancing, state.streak + 1, 0)
        momentum = jnp.maximum(streak - 1, 0) / (streak + 2)
        trial = jax.tree.map(lambda new, old: new + momentum * (new - old), refined, state.refined)
        errors = state.errors.at[state.iterations].set(best.error)
        converged = ~advancing & (state.streak <= 1)
        return Progress(best, refined, trial, streak, errors, state.iterations + 1, converged)

    shapes, _ = jax.eval_shape(_project, stacks, start, total)
    unfitted = jax.tree.map(lambda like: jnp.full(like.shape, jnp.inf, like.dtype), shapes)
    zero, errors = jnp.zeros((), int), jnp.zeros(max_iterations)
    return jax.lax.while_loop(
        lambda state: ~state.converged & (state.iterations < max_iterations),
        iterate,
        Progress(unfitted, start, start, zero, errors, zero, jnp.array(False)),
    )


def refine_all(factors: Factors, projected: Float[Array, "slices rank columns"]) -> Factors:
    """One sweep of PARAFAC over the projected slices, U_nᵀ X_n ≈ H diag(s_n) Wᵀ."""
    shared, weights, scores = refine_weights(factors, projected)
    targets = jnp.sum((projected @ scores) * weights[:, None, :], axis=0)
    shared = _least_squares(shared, targets, weights, scores)
    targets = jnp.einsum("nij,nik->jk", projected, Factors(shared, weights, scores).cores)
    scores = _least_squares(scores, targets, weights, shared)
    # Momentum would otherwise pile up in the scale that the three factors can trade freely.
    shared_norms, score_norms = column_norms(shared), column_norms(scores)
    return Factors(
        shared / shared_norms, weights * shared_norms * score_norms, scores / score_norms
    )


def refine_weights(factors: Factors, projected: Float[Array, "slices rank columns"]) -> Factors:
    """The best s_n for the given H and W."""
    shared, weights, scores = factors
    targets = jnp.sum((projected @ scores) * shared[None], axis=1)
    return Factors(shared, _least_squares(weights, targets, shared, scores), scores)


def _project(
    stacks: Sequence[Stack], factors: Factors, total: Float[Array, ""]
) -> tuple[Estimate, Float[Array, "slices rank columns"]]:
    cores, scores = factors.cores, factors.scores
    boundaries = np.cumsum([len(stack.values) for stack in stacks[:-1]], dtype=int)
    parts = zip(stacks, jnp.split(cores, boundaries), strict=True)
    projections, pieces = zip(*(stack.project(part, scores) for stack, part in parts), strict=True)
    projected = jnp.concatenate(pieces)
    explained = jnp.vdot(cores, 2 * projected @ scores - cores @ (scores.T @ scores))
    error = jnp.sqrt(jnp.maximum(1 - explained / total, 0))
    return Estimate(factors, list(projections), error), projected


def _least_squares(
    factor: Float[Array, "rows rank"],
    targets: Float[Array, "rows rank"],
    first: Float[Array, "first rank"],
    second: Float[Array, "second rank"],
) -> Float[Array, "rows rank"]:
    """One factor given the other two. What they leave undetermined keeps its present value."""
    normal = (first.T @ first) * (second.T @ second)
    damped = normal + ROUNDING * jnp.trace(normal) * jnp.eye(len(normal))
    return factor + (targets - factor @ normal) @ jnp.linalg.inv(damped)


def column_norms(matrix: Float[Array, "rows rank"]) -> Float[Array, "1 rank"]:
    """What to divide by for columns of unit length; a column of zeros stays as it is."""
    norms = jnp.linalg.norm(matrix, axis=0, keepdims=True)
    return jnp.where(norms > 0, norms, 1)
