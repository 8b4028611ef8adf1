"""Biologically inspired features (BIF) of a face (Guo et al., CVPR 2009)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32
from numpy.typing import ArrayLike

from odr_jax.errors import InputError
from odr_jax.features.gabor import ORIENTATIONS, SIDE, cosine_spectrum, gabor_responses, sandwich

BIF_SHAPE = (SIDE, SIDE)

_CELLS = range(6, 22, 2)  # pixels a side, in each band
_LENGTH = 13_188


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
    if isinstance(batch, jax.core.Tracer):
        return jax.lax.map(_describe, batch.astype(np.float32))
    # One image at a time stays in cache, and no program depends on how many there are.
    with jax.ensure_compile_time_eval():
        features = [_describe(image) for image in batch.astype(np.float32)]
    return jax.device_put(np.array(features, np.float32).reshape(-1, _LENGTH))


@jax.jit
def _describe(image: Float32[Array, "60 60"]) -> Float32[Array, " 13188"]:
    spectrum = cosine_spectrum(image)
    bands = []
    for band, cell in enumerate(_CELLS):
        finer, coarser = (gabor_responses(spectrum, 2 * band + step) for step in (0, 1))
        deviations = _cell_deviations(jnp.maximum(finer, coarser), cell)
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
    means, scatter, area = _quarters(means), _quarters(scatter), sum(areas)
    mean = sum(a * m for a, m in zip(areas, means, strict=True)) / area
    between = sum(a * (m - mean) ** 2 for a, m in zip(areas, means, strict=True))
    variance = (sum(scatter) + between) / area
    # The square root has no gradient at zero.
    return jnp.sqrt(jnp.maximum(variance, np.finfo(np.float32).tiny))


def _quarters(tiles: Float[Array, "cells k cells"]) -> list[Float[Array, "cells k cells"]]:
    """The four tiles of each cell; zero where the cell reaches past the top or the left."""
    padded = jnp.pad(tiles, ((1, 0), (0, 0), (1, 0)))
    return [padded[:-1, :, :-1], padded[:-1, :, 1:], padded[1:, :, :-1], padded[1:, :, 1:]]
