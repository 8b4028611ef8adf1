"""From outlines to binary silhouettes, with the flaws of a real segmentation."""

from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Complex

from odr_jax.constants import GEI_SIZE

_HALO = (0.001, 0.008)  # statures: the range of background that clings to a whole recording
_RAGGEDNESS = (0.002, 0.005)  # statures: the range of a recording's boundary noise
_SLIP = 0.005  # statures by which a whole part is misplaced, from frame to frame
_OVERSHOOT = 0.4  # rows beyond the frame, so that the crown and the sole fill their rows


def render(
    outlines: list[Complex[np.ndarray, "t _points"]], rng: np.random.Generator
) -> Bool[np.ndarray, "t 128 88"]:
    """The union of anticlockwise polygons, as tall as the frame and facing left."""
    points = np.hstack(outlines)
    sizes = np.array([outline.shape[1] for outline in outlines])
    following = np.arange(1, points.shape[1] + 1)
    following[sizes.cumsum() - 1] -= sizes

    tangent = points[:, following] - points[:, following.argsort()]
    outward = -1j * tangent / abs(tangent)
    error = rng.normal(rng.uniform(*_HALO), rng.uniform(*_RAGGEDNESS), points.shape)
    slip = rng.normal(0, _SLIP, (len(points), len(outlines))).repeat(sizes, axis=1)
    pixels = _fit_to_frame(points + error * outward + slip)
    return _fill(pixels, pixels[:, following])


def _fit_to_frame(points: Complex[np.ndarray, "t points"]) -> Complex[np.ndarray, "t points"]:
    """As column + row × i. Drawing at the height of a GEI spares a resampling of every frame."""
    height, width = GEI_SIZE
    top, bottom = points.imag.max(axis=1, keepdims=True), points.imag.min(axis=1, keepdims=True)
    scale = (height + 2 * _OVERSHOOT) / (top - bottom)
    return width / 2 - 1j * _OVERSHOOT - scale * (points - 1j * top)


def _fill(
    starts: Complex[np.ndarray, "t edges"], ends: Complex[np.ndarray, "t edges"]
) -> Bool[np.ndarray, "t 128 88"]:
    """The pixels with a positive winding number, for every polygon and frame in one pass.

    An edge marks each row that it crosses with +1 where the row enters its polygon and -1 where
    it leaves, so a running sum along the row counts the polygons over each pixel.
    """
    height, width = GEI_SIZE
    frames, edges = starts.shape
    start, end = starts.ravel(), ends.ravel()
    start_row, end_row = (np.rint(p.imag).astype(int).clip(0, height) for p in (start, end))
    crossed = abs(end_row - start_row)
    slope = (end - start).real / np.where(crossed, (end - start).imag, 1)

    edge = np.arange(len(start)).repeat(crossed)
    row = np.arange(len(edge)) + (np.minimum(start_row, end_row) - crossed.cumsum() + crossed)[edge]
    x = (start.real + slope * (0.5 - start.imag))[edge] + slope[edge] * row
    column = np.rint(x).astype(int).clip(0, width)

    # Columns come first, so that the running sum adds whole contiguous planes.
    winding = np.zeros((width + 1, frames, height), np.int8)
    cell = (column * frames + edge // edges) * height + row
    np.add.at(winding.ravel(), cell, np.sign(start_row - end_row).astype(np.int8)[edge])
    for left, right in pairwise(winding):
        right += left
    return np.ascontiguousarray((winding[:width] > 0).transpose(1, 2, 0))
