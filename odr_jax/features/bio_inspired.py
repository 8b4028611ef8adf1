"""Biologically inspired features (BIF) of a face (Guo et al., CVPR 2009)."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32
from numpy.typing import ArrayLike

from odr_jax.errors import InputError
from odr_jax.features.gabor import ORIENTATIONS, SIDE, band_response, cosine_spectrum, sandwich
from odr_jax.parallel import usable_cores

BIF_SHAPE = (SIDE, SIDE)

_CELLS = range(6, 22, 2)  # pixels a side, in each band
BIF_LENGTH = 13_188


def bif(images: ArrayLike | Array) -> Float32[Array, "n 13188"]:
    """The features that OpenCV's `face.BIF` gives, ordered by orientation, band, row and column.

    Each is the standard deviation, over one cell, of the greater of two Gabor responses. Works
    under `jit`, `vmap` and `grad`; called directly, it compiles once for batches of every size.

    Args:
        images: Aligned grey faces, [n, 60, 60] in 0..1.

    Raises:
        InputError: The images have another shape, or hold integers.
    """
    batch = images if isinstance(images, jax.core.Tracer) else np.asarray(images)
    if batch.shape[1:] != BIF_SHAPE:
        raise InputError(
            f"BIF takes images of shape [n, {SIDE}, {SIDE}], not {list(batch.shape)}. "
            "Align the faces to that size in grey, and stack them."
        )
    if not jnp.issubdtype(batch.dtype, jnp.floating):
        raise InputError(f"BIF takes pixels in 0..1, not {batch.dtype}. Divide them by 255.")
    pixels = batch.astype(np.float32)
    if isinstance(pixels, jax.core.Tracer):
        return jax.lax.map(_describe, pixels)
    # One image a core stays in cache, and no program depends on how many images there are.
    with ThreadPoolExecutor(usable_cores()) as pool:
        features = list(pool.map(lambda image: np.asarray(_describe(image)), pixels))
    return jax.device_put(np.array(features, np.float32).reshape(-1, BIF_LENGTH))


@jax.jit
def _describe(image: Float32[Array, "60 60"]) -> Float32[Array, " 13188"]:
    spectrum = cosine_spectrum(image)
    bands = []
    for band, cell in enumerate(_CELLS):
        deviations = _cell_deviations(band_response(spectrum, band), cell)
        bands.append(deviations.swapaxes(0, 1).reshape(ORIENTATIONS, -1))
    return jnp.concatenate(bands, axis=1).ravel()


def _cell_deviations(maps: Float[Array, "60 k 60"], cell: int) -> Float[Array, "cells k cells"]:
    """The standard deviation in cells that overlap by half, and so consist of 2×2 tiles.

    The variance is summed within tiles and between them. E[x²] − E[x]² would be shorter, but in
    float32 it cancels to noise on smooth skin.
    """
    tile_of_pixel = np.arange(SIDE) // (cell // 2)
    members = np.eye(tile_of_pixel[-1] + 1)[tile_of_pixel].T
    widths = members.sum(axis=1)
    means = sandwich(members / widths[:, None], maps)
    scatter = sandwich(members, (maps - sandwich(members.T, means)) ** 2)

    areas = _quarters(jnp.asarray(np.outer(widths, widths)[:, None, :], np.float32))
    parts = list(zip(areas, _quarters(means), strict=True))
    cell_mean = sum(area * mean for area, mean in parts) / sum(areas)
    between = sum(area * (mean - cell_mean) ** 2 for area, mean in parts)
    variance = (sum(_quarters(scatter)) + between) / sum(areas)
    # The square root has no gradient at zero.
    return jnp.sqrt(jnp.maximum(variance, np.finfo(np.float32).tiny))


def _quarters(tiles: Float[Array, "cells k cells"]) -> list[Float[Array, "cells k cells"]]:
    """The four tiles of each cell; zero where the cell reaches past the top or the left."""
    padded = jnp.pad(tiles, ((1, 0), (0, 0), (1, 0)))
    return [padded[:-1, :, :-1], padded[:-1, :, 1:], padded[1:, :, :-1], padded[1:, :, 1:]]
