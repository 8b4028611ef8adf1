"""One convolutional stage tuned for CPUs, for so few samples that its maps stay in cache.

All that the backward pass keeps of the convolution's output is one byte for each pooled value, its
*route*: one of the four low bits marks the corner that won the pool, and the next bit a negative
result.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float, Int8

from odr_jax.models import patches, winograd

_Windows = Callable[[Array, Array], Float[Array, "n down across y 2 x 2 f"]]
_NEGATIVE_BIT = 4


def suits(kernel: Float[Array, "k k c f"]) -> bool:
    """Whether there is a tuned form for a kernel of this shape."""
    return _odd(len(kernel)) in _form(kernel.shape[2]).KERNEL_SIZES


def transform(kernel: Float[Array, "k k c f"]) -> Float[Array, "..."]:
    """The part of the work that depends on the kernel alone."""
    extra = _odd(len(kernel)) - len(kernel)
    # Zeros around the kernel, placed as `SAME` pads, leave the convolution as it was.
    margins = [(extra - extra // 2, extra // 2)] * 2
    return _form(kernel.shape[2]).transform(jnp.pad(kernel, [*margins, (0, 0), (0, 0)]))


def fast_stage(
    maps: Float[Array, "n h w c"],
    weights: Float[Array, "..."],
    bias: Float[Array, " f"],
    slope: float,
) -> Float[Array, "n (h+1)//2 (w+1)//2 f"]:
    """`plain_stage` up to rounding, from a transformed kernel. It has no forward derivatives."""
    pooled = _by_tile(_form(maps.shape[3]).windows, slope, maps, weights, bias)
    n, down, across, y, x, filters = pooled.shape
    pooled = pooled.swapaxes(2, 3).reshape(n, down * y, across * x, filters)
    return pooled[:, : (maps.shape[1] + 1) // 2, : (maps.shape[2] + 1) // 2]


def _form(channels: int) -> ModuleType:
    return patches if channels <= patches.MOST_CHANNELS else winograd


def _odd(size: int) -> int:
    return max(3, size | 1)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _by_tile(windows: _Windows, slope: float, maps: Array, weights: Array, bias: Array) -> Array:
    return _forward(windows, slope, maps, weights, bias)[0]


def _forward(
    windows: _Windows, slope: float, maps: Array, weights: Array, bias: Array
) -> tuple[Array, tuple[Array, ...]]:
    pooled, routes = _pool(windows(maps, weights), *maps.shape[1:3])
    pooled += lax.broadcast_to_rank(bias, pooled.ndim)
    routes |= (pooled < 0).astype(jnp.int8) << _NEGATIVE_BIT
    return nn.leaky_relu(pooled, slope), (maps, weights, routes)


def _backward(
    windows: _Windows, slope: float, kept: tuple[Array, ...], grad: Array
) -> tuple[Array, ...]:
    maps, weights, routes = kept
    # Products with bits, here and in _unpool: XLA compiles `where` to unpredictable branches.
    negative = (routes >> _NEGATIVE_BIT).astype(grad.dtype)
    grad *= 1 - negative + slope * negative
    _, pull_back = jax.vjp(windows, maps, weights)
    return *pull_back(_unpool(grad, routes)), grad.reshape(-1, grad.shape[-1]).sum(axis=0)


_by_tile.defvjp(_forward, _backward)


def _pool(
    windows: Float[Array, "n down across y 2 x 2 f"], height: int, width: int
) -> tuple[Float[Array, "n down across y x f"], Int8[Array, "n down across y x f"]]:
    """Each window's largest corner, and that corner's bit. The first wins a tie, as in XLA."""
    (a, b), (c, d) = (jnp.unstack(row, axis=5) for row in jnp.unstack(windows, axis=4))
    if width % 2:
        b, d = (_drop_from(corner, width // 2, axis=2) for corner in (b, d))
    if height % 2:
        c, d = (_drop_from(corner, height // 2, axis=1) for corner in (c, d))
    top, bottom = jnp.maximum(a, b), jnp.maximum(c, d)
    bits = jnp.where(bottom > top, jnp.where(d > c, 8, 4), jnp.where(b > a, 2, 1))
    return jnp.maximum(top, bottom), bits.astype(jnp.int8)


def _unpool(
    grad: Float[Array, "n down across y x f"], routes: Int8[Array, "n down across y x f"]
) -> Float[Array, "n down across y 2 x 2 f"]:
    """Sends each window's gradient to the corner that won."""
    corners = np.arange(4, dtype=np.int8).reshape(1, 1, 1, 1, 2, 1, 2, 1)
    won = (jnp.expand_dims(routes, (4, 6)) >> corners) & 1
    return won.astype(grad.dtype) * jnp.expand_dims(grad, (4, 6))


def _drop_from(corner: Float[Array, "n down across y x f"], edge: int, axis: int) -> Array:
    """Keeps what lies beyond the image's edge from winning the pool."""
    tile, window = (lax.broadcasted_iota(jnp.int32, corner.shape, a) for a in (axis, axis + 2))
    return jnp.where(tile * corner.shape[axis + 2] + window < edge, corner, -jnp.inf)
