"""Stages of convolution, LeakyReLU and max-pool, on so few samples that the maps stay in cache.

All that the backward pass keeps of a convolution's output is one byte for each pooled value, its
*route*: one of the four low bits marks the corner that won the pool, and the next bit a negative
result.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int8, PyTree

from odr_jax.kernels import patches, winograd
from odr_jax.kernels.tiles import in_chunks

Stages = Sequence[tuple[Array, Array]]
"""The kernel and the bias of each."""
_Windows = Callable[[Array, Array], Float[Array, "n down across y 2 x 2 f"]]

_GROUP = 6  # samples that pass through the whole block together
_CHUNK_VALUES = 400_000  # of one convolution's output: about what a core's cache holds
_NEGATIVE_BIT = 4


def has_tuned_form(kernel: Float[Array, "k k c f"]) -> bool:
    """Whether `conv_block` takes a kernel of this shape."""
    return _odd(len(kernel)) in _form(kernel.shape[2]).KERNEL_SIZES


def conv_block(
    stages: Stages, maps: Float[Array, "n h w c"], slope: float, train: bool
) -> Float[Array, "n rows columns f"]:
    """The maps after each stage in turn. `train` tunes it for a backward pass to follow."""
    dtype = maps.dtype
    stages, maps = _varying_alike(jax.tree.map(_widened, (stages, maps)))
    steps = [
        partial(_stage, weights=_transform(kernel), bias=bias, slope=slope)
        for kernel, bias in stages
    ]

    def run(maps: Array) -> Array:
        # Two stages share a loop. A third has so few tiles that it wants more samples at a time.
        for first in range(0, len(stages), 2):
            values = math.prod(maps.shape[1:3]) * len(stages[first][1])
            maps = in_chunks(steps[first : first + 2], maps, at_most=_CHUNK_VALUES // values)
        return maps

    # Groups spare memory for the maps between loops, which training has to keep anyway.
    group = len(maps) if train or len(stages) <= 2 else _GROUP
    return in_chunks([run], maps, at_most=group).astype(dtype)


def _widened(array: Array) -> Array:
    """In half precision, Winograd's rounding error would swamp the result."""
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def _varying_alike(arrays: PyTree) -> PyTree:
    """The same values, typed under `shard_map` as varying over the same devices.

    A custom gradient must have its argument's type, and that of a replicated kernel varies with
    the samples. Adding an empty sum lets JAX insert the cast, and the `psum` that transposes it.
    """
    nothing = sum(lax.stop_gradient(array)[:0].sum() for array in jax.tree.leaves(arrays))
    return jax.tree.map(lambda array: array + nothing, arrays)


def _transform(kernel: Float[Array, "k k c f"]) -> Float[Array, "..."]:
    """The part of the work that depends on the kernel alone."""
    extra = _odd(len(kernel)) - len(kernel)
    # Zeros around the kernel, placed as `SAME` pads, leave the convolution as it was.
    margins = [(extra - extra // 2, extra // 2)] * 2
    return _form(kernel.shape[2]).transform(jnp.pad(kernel, [*margins, (0, 0), (0, 0)]))


def _stage(
    maps: Float[Array, "n h w c"],
    weights: Float[Array, "..."],
    bias: Float[Array, " f"],
    slope: float,
) -> Float[Array, "n (h+1)//2 (w+1)//2 f"]:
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
    return jax.nn.leaky_relu(pooled, slope), (maps, weights, routes)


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
