"""Silhouettes as they come, and at the size and place that they take in a GEI."""

import numpy as np
from jaxtyping import Bool, Integer, UInt8
from numpy.typing import ArrayLike
from PIL import Image

from odr_jax.constants import GEI_SIZE
from odr_jax.errors import InputError

WHITE = 255


def as_masks(frames: ArrayLike) -> Bool[np.ndarray, "t h w"]:
    """The foreground of each frame: whatever is over half as bright as the brightest pixel."""
    try:
        pixels = np.asarray(frames)
    except ValueError:
        raise InputError(
            "The silhouette frames differ in size. Pad them to one height and width."
        ) from None
    if pixels.dtype.kind not in "biuf":
        raise InputError(
            f"Silhouette frames must hold numbers, not {pixels.dtype.name}. "
            "Read the images first, and pass them as an array or a list of arrays."
        )
    if pixels.ndim != 3 or pixels.size == 0:
        raise InputError(
            f"Silhouette frames must have the shape [t, h, w], not {list(pixels.shape)}. "
            "Pass the frames of one walk, each with a single channel."
        )
    if pixels.dtype == bool:
        return pixels
    brightest = pixels.max()
    if not np.isfinite(brightest):
        raise InputError("The silhouette frames hold NaN or infinity. Set those pixels to 0.")
    return pixels > brightest / 2


def scaled(body: Bool[np.ndarray, "rows columns"]) -> UInt8[np.ndarray, "128 width"]:
    """A tightly cropped body at the GEI's height."""
    height, _ = GEI_SIZE
    grey = body * np.uint8(WHITE)
    if len(grey) != height:
        size = (max(1, round(grey.shape[1] * height / len(grey))), height)
        grey = np.asarray(Image.fromarray(grey).resize(size, Image.Resampling.BILINEAR))
    return grey


def centred(grey: UInt8[np.ndarray, "128 width"]) -> UInt8[np.ndarray, "128 88"]:
    """A scaled body with its median column in the middle of the GEI."""
    _, width = GEI_SIZE
    shift = width // 2 - median_column(grey.sum(axis=0, dtype=np.uint32))
    visible = grey[:, max(0, -shift) : width - shift]
    left = max(0, shift)
    frame = np.zeros(GEI_SIZE, np.uint8)
    frame[:, left : left + visible.shape[1]] = visible
    return frame


def median_column(sums: Integer[np.ndarray, " w"]) -> int:
    mass = sums.cumsum()
    return int(mass.searchsorted(mass[-1] / 2))
