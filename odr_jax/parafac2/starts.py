"""Where the loop begins."""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from odr_jax.parafac2.als import Factors, column_norms
from odr_jax.parafac2.stacks import Stack, squared_norm

_SPARE_VECTORS = 5
_POWER_STEPS = 6
_SIGN_PATTERNS = 16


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
        return vectors / column_norms(vectors)

    return jax.lax.fori_loop(0, _POWER_STEPS, power_step, block)
