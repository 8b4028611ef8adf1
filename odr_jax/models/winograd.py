"""Winograd's convolution of 4×4 tiles (Lavin and Gray, 2016), for maps with many channels.

A tile of outputs is Aᵀ[(G k Gᵀ) ⊙ (Bᵀ d B)]A, for the kernel k and the inputs d around the tile.
That takes 64 products instead of 400 with a 5×5 kernel, and 36 instead of 144 with a 3×3 one.
G and A evaluate polynomials at a few points, and B interpolates between them.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

KERNEL_SIZES = (3, 5)
_TILE = 4
# Small points and their reciprocals round least. A larger kernel would need worse ones.
_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5, 0.5, -2.0)


def prepare(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "k k c f"]
) -> tuple[Float[Array, "n h w c"], Float[Array, "span span c f"]]:
    """The maps as they are, and G k Gᵀ."""
    size = len(kernel)
    return maps, _sandwich(_evaluation(size + _TILE - 1, size), kernel)


def convolve(
    maps: Float[Array, "n h w c"], weights: Float[Array, "span span c f"]
) -> Float[Array, "2 2 n rows columns f"]:
    """The convolution at each corner of the pool's windows, rounded up to whole tiles."""
    span, _, channels, filters = weights.shape
    a, b = _evaluation(span, _TILE), np.linalg.inv(_evaluation(span, span))
    tiles = _tiles(maps, span)
    n, down, across = tiles.shape[2:5]

    products = _sandwich(b.T, tiles.reshape(span, span, -1, channels)) @ weights
    outputs = _sandwich(a.T, products)

    # A tile's side is two windows (y, x) of two corners (i, j).
    outputs = outputs.reshape(2, 2, 2, 2, n, down, across, filters)
    return jnp.einsum("yixjndaf->ijndyaxf", outputs).reshape(2, 2, n, 2 * down, 2 * across, filters)


def _evaluation(points: int, terms: int) -> Float[np.ndarray, "points terms"]:
    """The matrix from a polynomial's coefficients to its values. The last point is infinity."""
    finite = np.vander(_POINTS[: points - 1], terms, increasing=True)
    return np.vstack([finite, np.eye(terms)[-1]])


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _sandwich(
    matrix: Float[np.ndarray, "new old"], blocks: Float[Array, "old old *rest"]
) -> Float[Array, "new new *rest"]:
    """M X Mᵀ over the two leading axes."""
    new, old = matrix.shape
    left = jnp.asarray(matrix, blocks.dtype)
    half = (left @ blocks.reshape(old, -1)).reshape(new, old, -1)
    return (jnp.broadcast_to(left, (new, new, old)) @ half).reshape(new, new, *blocks.shape[2:])


# JAX would derive the same rule, but as products with a transposed left side, which XLA runs at
# half the speed.
_sandwich.defvjp(
    lambda matrix, blocks: (_sandwich(matrix, blocks), None),
    lambda matrix, _, grad: (_sandwich(matrix.T, grad),),
)


def _tiles(maps: Float[Array, "n h w c"], span: int) -> Float[Array, "span span n down across c"]:
    """The overlapping inputs of every tile, with zeros beyond the edges."""
    n, height, width, channels = maps.shape
    offsets = np.arange(span) - (span - _TILE) // 2
    tops, lefts = np.arange(0, height, _TILE), np.arange(0, width, _TILE)
    i, j, sample, top, left = np.ix_(offsets, offsets, np.arange(n), tops, lefts)
    sample, row, column = np.broadcast_arrays(sample, top + i, left + j)
    pixels = np.ravel_multi_index((sample, row, column), (n, height, width), mode="clip")
    tiles = maps.reshape(-1, channels).at[pixels.ravel()].get(mode="promise_in_bounds")
    # A mask stands in for padding, which XLA would fuse into a gather ten times slower.
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return (tiles * inside.reshape(-1, 1).astype(maps.dtype)).reshape(*pixels.shape, channels)
