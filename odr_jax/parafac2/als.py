"""Alternating least squares (Kiers, ten Berge and Bro, 1999) with momentum, and its starts."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from odr_jax.parafac2.stacks import ROUNDING, Stack, squared_norm

_SPARE_VECTORS = 5
_POWER_STEPS = 6
_SIGN_PATTERNS = 16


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


class LoopState(NamedTuple):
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
) -> LoopState:
    """Projects the slices and refines the factors in turn, until the error stops falling.

    Each trial runs ahead of the refined factors, by Nesterov's rule. One that raises the error is
    discarded for the refined factors themselves, which cannot raise it, and only such a plain
    step may declare convergence.
    """
    total = squared_norm(stacks)

    def iterate(state: LoopState) -> LoopState:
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
        return LoopState(best, refined, trial, streak, errors, state.iterations + 1, converged)

    shapes, _ = jax.eval_shape(_project, stacks, start, total)
    unfitted = jax.tree.map(lambda like: jnp.full(like.shape, jnp.inf, like.dtype), shapes)
    zero, errors = jnp.zeros((), int), jnp.zeros(max_iterations)
    return jax.lax.while_loop(
        lambda state: ~state.converged & (state.iterations < max_iterations),
        iterate,
        LoopState(unfitted, start, start, zero, errors, zero, jnp.array(False)),
    )


def refine_all(factors: Factors, projected: Float[Array, "slices rank columns"]) -> Factors:
    """One sweep of PARAFAC over the projected slices, U_nᵀ X_n ≈ H diag(s_n) Wᵀ."""
    shared, weights, scores = refine_weights(factors, projected)
    targets = jnp.sum((projected @ scores) * weights[:, None, :], axis=0)
    shared = _least_squares(shared, targets, weights, scores)
    targets = jnp.einsum("nij,nik->jk", projected, Factors(shared, weights, scores).cores)
    scores = _least_squares(scores, targets, weights, shared)
    # Momentum would otherwise pile up in the scale that the three factors can trade freely.
    shared_norms, score_norms = _column_norms(shared), _column_norms(scores)
    return Factors(
        shared / shared_norms, weights * shared_norms * score_norms, scores / score_norms
    )


def refine_weights(factors: Factors, projected: Float[Array, "slices rank columns"]) -> Factors:
    """The best s_n for the given H and W."""
    shared, weights, scores = factors
    targets = jnp.sum((projected @ scores) * shared[None], axis=1)
    return Factors(shared, _least_squares(weights, targets, shared, scores), scores)


def fresh_starts(
    stacks: Sequence[Stack],
    mask: Bool[np.ndarray, " columns"],
    rank: int,
    kinds: Sequence[str],
    seed: int,
) -> Iterator[Factors]:
    """For each kind, H = I, equal weights, and W from the slices ("svd") or at random."""
    generator = np.random.default_rng(seed)
    shape = sum(len(stack.values) for stack in stacks), rank
    weights = np.full(shape, np.sqrt(float(squared_norm(stacks)) / np.prod(shape)))
    for kind in kinds:
        # Drawing for the selected columns only makes a masked fit equal to the fit of a subset.
        block = np.zeros((len(mask), rank + _SPARE_VECTORS))
        block[mask] = generator.standard_normal((mask.sum(), block.shape[1]))
        block /= np.linalg.norm(block, axis=0)
        scores = np.asarray(_leading_vectors(stacks, block)) if kind == "svd" else block
        yield Factors(*jax.device_put((np.eye(rank), weights, scores[:, :rank])))


def familiar_starts(
    shared: Float[np.ndarray, "rank rank"],
    weights: Float[np.ndarray, "slices rank"],
    scores: Float[np.ndarray, "columns rank"],
) -> Iterator[Factors]:
    """Starts for a new slice: the fitted slices' mean weights, under their commonest signs.

    The loop seldom carries a weight through zero, so each pattern of signs has its own minimum.
    """
    signs = np.where(weights * weights[:, :1] < 0, -1, 1)
    patterns, counts = np.unique(signs, axis=0, return_counts=True)
    for pattern in patterns[np.argsort(-counts)[:_SIGN_PATTERNS]]:
        typical = pattern * np.abs(weights).mean(axis=0, keepdims=True)
        yield Factors(*jax.device_put((shared, typical, scores)))


@jax.jit
def _leading_vectors(
    stacks: Sequence[Stack], block: Float[Array, "columns width"]
) -> Float[Array, "columns width"]:
    """The leading right singular vectors of all slices together, by subspace iteration."""

    def power_step(_: int | Array, basis: Array) -> Array:
        image = jnp.stack([stack.gram_times(basis) for stack in stacks]).sum(axis=0)
        # An SVD or QR of the tall image would wake LAPACK's threads, which then spin and slow
        # the loop by half.
        vectors = image @ jnp.linalg.eigh(image.T @ image)[1][:, ::-1]
        return vectors / _column_norms(vectors)

    return jax.lax.fori_loop(0, _POWER_STEPS, power_step, block)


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


def _column_norms(matrix: Float[Array, "rows rank"]) -> Float[Array, "1 rank"]:
    """What to divide by for columns of unit length; a column of zeros stays as it is."""
    norms = jnp.linalg.norm(matrix, axis=0, keepdims=True)
    return jnp.where(norms > 0, norms, 1)
