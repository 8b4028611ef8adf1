"""Silhouettes at the size and place that they take in a GEI."""

import numpy as np
from jaxtyping import Bool, Integer, UInt8
from PIL import Image

from odr_jax.constants import GEI_SIZE

WHITE = 255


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
