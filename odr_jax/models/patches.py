"""Convolution as one matrix product over patches, for images with few channels.

The four k×k neighbourhoods under one window of the pool lie in a single (k+1)×(k+1) patch. So
patches are cut at stride 2, and each meets the kernel in four positions.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

MOST_CHANNELS = 4


def prepare(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "k k c f"]
) -> tuple[Float[Array, "n padded_h padded_w c"], Float[Array, "k+1 k+1 c 2 2 f"]]:
    """The maps padded to whole patches, and the kernel placed in each corner of a patch."""
    size, _, channels, filters = kernel.shape
    margins = [((size - 1) // 2, size // 2 + side % 2) for side in maps.shape[1:3]]
    shifts = [(0, 1), (1, 0)]
    placed = [jnp.pad(kernel, [down, right, (0, 0), (0, 0)]) for down in shifts for right in shifts]
    weights = jnp.stack(placed, axis=3).reshape(size + 1, size + 1, channels, 2, 2, filters)
    return jnp.pad(maps, [(0, 0), *margins, (0, 0)]), weights


def convolve(
    maps: Float[Array, "n h w c"], weights: Float[Array, "span span c 2 2 f"]
) -> Float[Array, "2 2 n rows columns f"]:
    """The convolution at each corner of the pool's windows."""
    patches = _patches(maps, len(weights))
    *windows, length = patches.shape
    outputs = patches.reshape(-1, length) @ weights.reshape(length, -1)
    return jnp.einsum("nyxijf->ijnyxf", outputs.reshape(*windows, 2, 2, -1))


def _patches(maps: Float[Array, "n h w c"], span: int) -> Float[Array, "n rows columns length"]:
    n, height, width, channels = maps.shape
    sample, top, left, line = np.ix_(
        range(n), range(0, height - span + 1, 2), range(0, width - span + 1, 2), range(span)
    )
    starts = channels * np.ravel_multi_index((sample, top + line, left), (n, height, width))
    # Each line of a patch is contiguous in memory, so it is copied whole.
    lines = lax.gather(
        maps.ravel(),
        starts.reshape(-1, 1),
        lax.GatherDimensionNumbers(offset_dims=(1,), collapsed_slice_dims=(), start_index_map=(0,)),
        slice_sizes=(span * channels,),
        mode="promise_in_bounds",
    )
    return lines.reshape(*starts.shape[:3], -1)
