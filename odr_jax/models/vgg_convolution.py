"""VGG16's 3×3 convolution: in XLA's own form, and in Winograd's for a CPU."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from odr_jax.models import winograd
from odr_jax.models.fast_branch import in_chunks

_FEWEST_CHANNELS = 16  # with fewer, the transforms cost more than they save
_CHUNK_PIXELS = 4096  # in one turn of the loop, so that the tiles stay in cache


def convolution(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c f"]
) -> Float[Array, "n h w f"]:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(maps, kernel, (1, 1), "SAME", dimension_numbers=layout)


@jax.jit
def best_convolution(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c f"]
) -> Float[Array, "n h w f"]:
    """`convolution` up to rounding, with reverse-mode derivatives only."""
    # In half precision, Winograd's rounding error would swamp the result.
    if maps.shape[-1] < _FEWEST_CHANNELS or jnp.finfo(maps.dtype).bits < 32:
        return convolution(maps, kernel)
    return lax.platform_dependent(maps, kernel, cpu=_by_tiles, default=convolution)


def _by_tiles(
    maps: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c f"]
) -> Float[Array, "n h w f"]:
    _, height, width, _ = maps.shape
    weights = winograd.transform(kernel)

    def one_chunk(chunk: Array) -> Array:
        corners = winograd.convolve(chunk, weights)
        _, _, samples, rows, columns, filters = corners.shape
        joined = jnp.einsum("ijnyxf->nyixjf", corners)
        return joined.reshape(samples, 2 * rows, 2 * columns, filters)[:, :height, :width]

    return in_chunks([one_chunk], maps, at_most=_CHUNK_PIXELS // (height * width))
