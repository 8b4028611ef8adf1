"""One convolutional stage tuned for CPUs.

It takes a few samples at a time, so that the convolution's output is pooled while still in cache.
All that the backward pass keeps of it is one byte for each pooled value, its *route*: one of the
four low bits marks the corner that won the pool, and the next bit a negative result.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float, Int8

from odr_jax.models import patches, winograd
from odr_jax.models.plain_stage import plain_stage

_CHUNK_VALUES = 200_000  # of convolution output in one turn of the loop: about a core's cache
_NEGATIVE_BIT = 4


class _Plan(NamedTuple):
    """What the loops know when they are compiled."""

    convolve: Callable[[Array, Array], Array]
    height: int
    width: int
    slope: float


def fast_stage(
    maps: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c f"],
    bias: Float[Array, " f"],
    slope: float,
) -> Float[Array, "n (h+1)//2 (w+1)//2 f"]:
    """`plain_stage` up to rounding, with reverse-mode derivatives only."""
    n, height, width, channels = maps.shape
    few_channels = channels <= patches.MOST_CHANNELS
    # In half precision, Winograd's rounding error would swamp the result.
    suits_winograd = len(kernel) in winograd.KERNEL_SIZES and jnp.finfo(maps.dtype).bits >= 32
    if not (few_channels or suits_winograd):
        return plain_stage(maps, kernel, bias, slope)

    form = patches if few_channels else winograd
    maps, weights = form.prepare(maps, kernel)
    chunk = _largest_divisor(n, at_most=_CHUNK_VALUES // (height * width * len(bias)))
    chunks = maps.reshape(n // chunk, chunk, *maps.shape[1:])
    plan = _Plan(form.convolve, height, width, slope)
    outputs = _loop(plan, *_varying_alike(chunks, weights, bias))
    return lax.collapse(outputs, 0, 2)[:, : (height + 1) // 2, : (width + 1) // 2]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _loop(plan: _Plan, chunks: Array, weights: Array, bias: Array) -> Array:
    return _forward(plan, chunks, weights, bias)[0]


def _forward(
    plan: _Plan, chunks: Array, weights: Array, bias: Array
) -> tuple[Array, tuple[Array, ...]]:
    def one_chunk(maps: Array) -> tuple[Array, Array]:
        pooled, routes = _pool(plan.convolve(maps, weights), plan.height, plan.width)
        pooled += bias[None, None, None]
        routes |= (pooled < 0).astype(jnp.int8) << _NEGATIVE_BIT
        return nn.leaky_relu(pooled, plan.slope), routes

    outputs, routes = lax.map(one_chunk, chunks)
    return outputs, (chunks, weights, bias, routes)


def _backward(plan: _Plan, kept: tuple[Array, ...], grads: Array) -> tuple[Array, Array, Array]:
    chunks, weights, bias, routes = kept

    def one_chunk(
        sums: tuple[Array, Array], chunk: tuple[Array, Array, Array]
    ) -> tuple[tuple[Array, Array], Array]:
        maps, routes, grad = chunk
        # Products with bits, here and in _unpool: XLA compiles `where` to unpredictable branches.
        negative = (routes >> _NEGATIVE_BIT).astype(grad.dtype)
        grad *= 1 - negative + plan.slope * negative
        _, pull_back = jax.vjp(plan.convolve, maps, weights)
        maps_grad, weights_grad = pull_back(_unpool(grad, routes))
        return (sums[0] + weights_grad, sums[1] + grad.sum(axis=(0, 1, 2))), maps_grad

    zeros = jnp.zeros_like(weights), jnp.zeros_like(bias)
    (weights_grad, bias_grad), chunks_grad = lax.scan(one_chunk, zeros, (chunks, routes, grads))
    return chunks_grad, weights_grad, bias_grad


_loop.defvjp(_forward, _backward)


def _pool(
    corners: Float[Array, "2 2 n rows columns f"], height: int, width: int
) -> tuple[Float[Array, "n rows columns f"], Int8[Array, "n rows columns f"]]:
    """Each window's largest corner, and that corner's bit. The first wins a tie, as in XLA."""
    (a, b), (c, d) = corners
    if width % 2:
        b, d = (_drop_from(corner, width // 2, axis=2) for corner in (b, d))
    if height % 2:
        c, d = (_drop_from(corner, height // 2, axis=1) for corner in (c, d))
    top, bottom = jnp.maximum(a, b), jnp.maximum(c, d)
    bits = jnp.where(bottom > top, jnp.where(d > c, 8, 4), jnp.where(b > a, 2, 1))
    return jnp.maximum(top, bottom), bits.astype(jnp.int8)


def _unpool(
    grad: Float[Array, "n rows columns f"], routes: Int8[Array, "n rows columns f"]
) -> Float[Array, "2 2 n rows columns f"]:
    """Sends each window's gradient to the corner that won."""
    corners = np.arange(4, dtype=np.int8).reshape(2, 2, 1, 1, 1, 1)
    won = (routes[None, None] >> corners) & 1
    return won.astype(grad.dtype) * grad[None, None]


def _drop_from(corner: Float[Array, "*shape"], edge: int, axis: int) -> Float[Array, "*shape"]:
    """Keeps what lies beyond the image's edge from winning the pool."""
    return jnp.where(lax.broadcasted_iota(jnp.int32, corner.shape, axis) < edge, corner, -jnp.inf)


def _largest_divisor(n: int, at_most: int) -> int:
    return max((divisor for divisor in range(1, at_most + 1) if n % divisor == 0), default=1)


def _varying_alike(*arrays: Array) -> list[Array]:
    """The same values, typed under `shard_map` as varying over the same devices.

    A custom gradient must have its argument's type, and that of a replicated kernel varies with
    the samples. Adding an empty sum lets JAX insert the cast, and the `psum` that transposes it.
    """
    nothing = sum(lax.stop_gradient(array)[:0].sum() for array in arrays)
    return [array + nothing for array in arrays]
