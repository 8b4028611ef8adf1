"""How a dataset's GEIs frame their walkers, so that other GEIs can be framed to match."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps

from odr_jax.constants import GEI_SIZE
from odr_jax.inputs.images import as_grey
from odr_jax.features.silhouettes import median_column

LEAST_BACKGROUND = 0.4  # share of the pixels
BLACK = 24  # a grey level that leaves room for JPEG ringing

_USUAL = 98  # percent of the walkers
# Lengths are shares of the picture's height.
_SLACK = 1.5 / GEI_SIZE[0]
_MOST_MARGIN, _MOST_SWAY = 0.05, 0.05
_HALF_WIDTH = 0.28  # of the part of a walker whose asymmetry is read
_GRID = (12, 16)  # columns and rows
# Cosines with the usual asymmetry. A side view that faces the usual way has about 0.75.
_CLEAR_FACING, _REVERSED = 0.5, -0.15


class Framing(NamedTuple):
    """Lengths are shares of the picture's height."""

    margin: float
    """The most that may be black above the head or below the feet."""
    centre: float
    sway: float
    """The median column lies `centre` right of the middle, give or take `sway`."""
    asymmetry: Sequence[float] | None
    """The usual difference from the mirror image, if the walkers clearly face one way."""


class _Body(NamedTuple):
    top: int
    bottom: int
    median: int
    centroid: float


def learn_framing(geis: Sequence[Image.Image]) -> Framing | None:
    """None unless walkers span the height and are centred: their size or place may carry age."""
    found = [(image, body) for image in geis if (body := _locate(image))]
    if len(found) < len(geis) * _USUAL / 100:
        return None
    margins, offsets = np.array([_placement(*pair) for pair in found]).T
    centre = np.median(offsets)
    margin, sway = np.percentile([margins, abs(offsets - centre)], _USUAL, axis=1)
    if margin > _MOST_MARGIN or sway > _MOST_SWAY:
        return None
    asymmetries = np.array([_asymmetry(*pair) for pair in found])
    usual = _unit(asymmetries.mean(axis=0))
    least, median = np.percentile(asymmetries @ usual, [100 - _USUAL, 50])
    asymmetry = tuple(usual.round(3).tolist()) if least > 0 and median > _CLEAR_FACING else None
    return Framing(float(margin + _SLACK), float(centre), float(sway + _SLACK), asymmetry)


def reframed(image: Image.Image, framing: Framing) -> Image.Image:
    """A picture mirrored, cropped and centred as far as it departs from the framing."""
    if (body := _locate(image)) is None:
        return image
    if framing.asymmetry and _asymmetry(image, body) @ framing.asymmetry < _REVERSED:
        return reframed(ImageOps.mirror(image), framing._replace(asymmetry=None))
    margin, offset = _placement(image, body)
    if margin <= framing.margin and abs(offset - framing.centre) <= framing.sway:
        return image
    top, bottom = (body.top, body.bottom) if margin > framing.margin else (0, image.height)
    middle = round(body.median + 0.5 - framing.centre * (bottom - top))
    return image.crop((middle - (bottom - top), top, middle + (bottom - top), bottom))


def _locate(image: Image.Image) -> _Body | None:
    """None if the picture is blank, or is not of something on black."""
    pixels = np.asarray(as_grey(image))
    bright = pixels > BLACK
    if not 0 < np.count_nonzero(bright) < (1 - LEAST_BACKGROUND) * bright.size:
        return None
    rows, mass = np.flatnonzero(bright.any(axis=1)), pixels.sum(axis=0, dtype=np.uint32)
    centroid = float(mass @ np.arange(len(mass)) / mass.sum()) + 0.5
    return _Body(int(rows[0]), int(rows[-1]) + 1, median_column(mass), centroid)


def _placement(image: Image.Image, body: _Body) -> tuple[float, float]:
    """The larger margin, and how far right of the middle the body is."""
    margin = max(body.top, image.height - body.bottom)
    return margin / image.height, (body.median + 0.5 - image.width / 2) / image.height


def _asymmetry(image: Image.Image, body: _Body) -> Float[np.ndarray, " cells"]:
    """The head and toes lead, and the trailing heel lifts. Mirroring changes the sign."""
    height = body.bottom - body.top
    left, right = (body.centroid + side * _HALF_WIDTH * height for side in (-1, 1))
    start = math.floor(left)
    crop = as_grey(image.crop((start, body.top, math.ceil(right), body.bottom)))
    box = (left - start, 0, right - start, height)
    cells = np.asarray(crop.resize(_GRID, Image.Resampling.BOX, box), float)
    return _unit((cells - cells[:, ::-1])[:, : _GRID[0] // 2].ravel())


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (math.sqrt(vector @ vector) or 1)
