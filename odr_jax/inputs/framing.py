"""How a dataset's GEIs frame their walkers, so that other GEIs can be framed to match."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from odr_jax.constants import GEI_SIZE
from odr_jax.features.silhouettes import median_column

LEAST_BACKGROUND = 0.4  # share of the pixels
BLACK = 24  # a grey level that leaves room for JPEG ringing

_USUAL = 98  # percent of the walkers
_SMALLEST_PIECE = 0.02  # of the largest; a real walker's head or feet may lie apart
_LEAST_CONTACT = 0.01  # of the brightest row; JPEG ringing clings to the head by less
# Lengths are shares of the picture's height.
_SLACK = 1.5 / GEI_SIZE[0]
_MOST_MARGIN, _MOST_SWAY = 0.05, 0.05
_FRINGE = 0.25
_HALF_WIDTH = 0.28  # of the part of a walker whose asymmetry is read
_GRID = (12, 16)  # columns and rows
# Cosines with the usual asymmetry. A side view that faces the usual way has about 0.75.
_CLEAR_FACING, _REVERSED = 0.5, -0.15

Location = Float[np.ndarray, " 102"]
"""A picture's width and height; the body's top and bottom; its median column, and that of the
mirror image; then its asymmetry. All zero if the picture is blank, or not of something on black."""
_ASYMMETRY = slice(6, None)


class Placement(NamedTuple):
    mirrored: bool
    box: tuple[int, int, int, int] | None

    def __call__(self, image: Image.Image) -> Image.Image:
        image = ImageOps.mirror(image) if self.mirrored else image
        return image.crop(self.box) if self.box else image


class Framing(NamedTuple):
    """Lengths are shares of the picture's height."""

    margin: float
    """The most that may be black above the head or below the feet."""
    centre: float
    sway: float
    """The median column lies `centre` right of the middle, give or take `sway`."""
    asymmetry: Sequence[float] | None
    """The usual difference from the mirror image, if the walkers clearly face one way."""

    @classmethod
    def fit(cls, locations: Sequence[Location]) -> "Framing | None":
        """None unless walkers span the height and are centred: size or place may carry age."""
        found = [location for location in locations if location.any()]
        if len(found) < len(locations) * _USUAL / 100:
            return None
        margins, offsets = np.array(list(map(_margin_and_offset, found))).T
        centre = np.median(offsets)
        margin, sway = np.percentile([margins, abs(offsets - centre)], _USUAL, axis=1)
        if margin > _MOST_MARGIN or sway > _MOST_SWAY:
            return None
        asymmetries = np.array(found)[:, _ASYMMETRY]
        usual = _unit(asymmetries.mean(axis=0))
        least, median = np.percentile(asymmetries @ usual, [100 - _USUAL, 50])
        asymmetry = usual.round(3).tolist() if least > 0 and median > _CLEAR_FACING else None
        return cls(float(margin + _SLACK), float(centre), float(sway + _SLACK), asymmetry)

    def placement(self, location: Location) -> Placement | None:
        """How to mirror, crop and centre a picture, as far as it departs from this framing."""
        if not location.any():
            return None
        mirrored = bool(self.asymmetry and location[_ASYMMETRY] @ self.asymmetry < _REVERSED)
        margin, offset = _margin_and_offset(location, mirrored)
        if margin <= self.margin and abs(offset - self.centre) <= self.sway:
            return Placement(mirrored, None) if mirrored else None
        _, height, top, bottom, *medians = map(int, location[:6])
        top, bottom = (top, bottom) if margin > self.margin else (0, height)
        middle = round(medians[mirrored] + 0.5 - self.centre * (bottom - top))
        return Placement(mirrored, (middle - (bottom - top), top, middle + (bottom - top), bottom))


def locate(grey: Image.Image) -> Location:
    pixels = np.asarray(grey)
    bright = pixels > BLACK
    if not 0 < np.count_nonzero(bright) < (1 - LEAST_BACKGROUND) * bright.size:
        return np.zeros(_ASYMMETRY.start + math.prod(_GRID) // 2)
    body = pixels * bright
    left, right = _extent(body.T)
    top, bottom = _extent(body[:, left:right])
    # The faint fringe of the legs counts too, but not the noise in a wide margin.
    fringe = round(_FRINGE * (bottom - top))
    near = slice(max(0, left - fringe), right + fringe)
    mass = np.zeros(grey.width, np.uint32)
    mass[near] = pixels[top:bottom, near].sum(axis=0, dtype=np.uint32)
    centroid = float(mass @ np.arange(len(mass)) / mass.sum()) + 0.5
    place = *grey.size, top, bottom, median_column(mass), median_column(mass[::-1])
    return np.concatenate([place, _asymmetry(grey, top, bottom, centroid)])


def _extent(body: UInt8[np.ndarray, "h w"]) -> tuple[int, int]:
    """The first row of the body and the one after its last, whatever specks lie around it."""
    mass = body.sum(axis=1, dtype=np.uint32)
    contact = np.minimum(body[:-1], body[1:]).sum(axis=1, dtype=np.uint32)
    piece = np.concatenate([[0], np.cumsum(contact <= _LEAST_CONTACT * mass.max())])
    pieces = np.bincount(piece, mass)
    rows = np.flatnonzero((pieces >= _SMALLEST_PIECE * pieces.max())[piece])
    return int(rows[0]), int(rows[-1]) + 1


def _margin_and_offset(location: Location, mirrored: bool = False) -> tuple[float, float]:
    """The larger margin, and how far right of the middle the body is."""
    width, height, top, bottom, *medians = location[:6].tolist()
    return max(top, height - bottom) / height, (medians[mirrored] + 0.5 - width / 2) / height


def _asymmetry(grey: Image.Image, top: int, bottom: int, centroid: float) -> np.ndarray:
    """The head and toes lead, and the trailing heel lifts. Mirroring changes the sign."""
    left, right = (centroid + side * _HALF_WIDTH * (bottom - top) for side in (-1, 1))
    start = math.floor(left)
    crop = grey.crop((start, top, math.ceil(right), bottom))
    box = (left - start, 0, right - start, bottom - top)
    cells = np.asarray(crop.resize(_GRID, Image.Resampling.BOX, box), float)
    return _unit((cells - cells[:, ::-1])[:, : _GRID[0] // 2].ravel())


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (math.sqrt(vector @ vector) or 1)
