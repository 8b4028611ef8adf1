"""Finding the walker in noisy masks, and following them through the scene."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8
from scipy import ndimage

from odr_jax.errors import InputError
from odr_jax.features.silhouettes import scaled

_SMALLEST_PIECE = 0.05  # of the largest component's area
_SMALLEST_BODY = 0.2  # of the walker's usual area
_SHORTEST_BODY = 16  # pixels
_WIDEST_BODY = 4  # heights; anything flatter is a shadow or a line of noise
_FEWEST_PIXELS, _LEAST_FILLED = 32, 0.05  # of its box; a column of specks has far less
_LEAST_TRAVEL = 0.15  # body heights; the centroid of centred frames sways by less
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


class _Crop(NamedTuple):
    """A body cropped tight, and the row and column of the frame where the crop starts."""

    body: np.ndarray
    top: int
    left: int


class _Sighting(NamedTuple):
    """A body at the GEI's height, and how it lay in its frame."""

    body: np.ndarray
    height: int
    area: int
    centroid: float
    at_side: bool
    at_end: bool


def track(masks: Iterable[np.ndarray]) -> list[UInt8[np.ndarray, "128 _width"]]:
    """The walker in each usable frame, cropped, scaled and, if they travel, facing left."""
    sightings = _without_specks([found for mask in masks if (found := _sight(mask))])
    travel = _travel(sightings)
    if abs(travel) < _LEAST_TRAVEL:
        return [sighting.body for sighting in sightings]
    bodies = [sighting.body for sighting in _clear_of_border(sightings)]
    return [body[:, ::-1] for body in bodies] if travel > 0 else bodies


def _sight(mask: Bool[np.ndarray, "h w"]) -> _Sighting | None:
    white_background = mask[0, 0] and mask[0, -1] and mask[-1, 0] and mask[-1, -1]
    if white_background or not mask.any():
        return None
    body, top, left = _find_body(mask)
    height, width = body.shape
    if height < _SHORTEST_BODY or width > _WIDEST_BODY * height:
        return None
    mass = body.sum(axis=0, dtype=np.uint32)
    area = int(mass.sum())
    if area < max(_FEWEST_PIXELS, _LEAST_FILLED * body.size):
        return None
    centroid = left + float(mass @ np.arange(width)) / area
    at_side = left == 0 or left + width == mask.shape[1]
    at_end = top == 0 or top + height == len(mask)
    return _Sighting(scaled(body), height, area, centroid, at_side, at_end)


def _find_body(mask: Bool[np.ndarray, "h w"]) -> _Crop:
    """The largest component, with the sizeable pieces that share columns with it."""
    foreground = _crop(mask, top=0, left=0)
    labels, count = ndimage.label(foreground.body, _EIGHT_NEIGHBOURS)
    if count == 1:
        return foreground

    areas = np.bincount(labels[foreground.body])
    its_columns = (labels == areas.argmax()).any(axis=0)
    overlaps = np.bincount(labels[:, its_columns].ravel(), minlength=len(areas)) > 0
    kept = overlaps & (areas >= _SMALLEST_PIECE * areas.max())
    return _crop(kept.take(labels), foreground.top, foreground.left)


def _crop(mask: Bool[np.ndarray, "h w"], top: int, left: int) -> _Crop:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    body = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return _Crop(body, top + int(rows[0]), left + int(columns[0]))


def _without_specks(sightings: list[_Sighting]) -> list[_Sighting]:
    """Leaves out the frames where the largest thing is too small to be the walker."""
    if not sightings:
        raise InputError(
            "No frame shows a walker. Silhouettes must be white on black, "
            f"and at least {_SHORTEST_BODY} pixels tall."
        )
    areas = [sighting.area for sighting in sightings]
    # Weighted by area, so that a long wait before the walker enters does not set the standard.
    usual = np.average(areas, weights=areas)
    return [sighting for sighting in sightings if sighting.area >= _SMALLEST_BODY * usual]


def _travel(sightings: list[_Sighting]) -> float:
    """How far a line fitted to the centroid moves to the right, in body heights."""
    if len(sightings) == 1:
        return 0.0
    centroids = np.array([sighting.centroid for sighting in sightings])
    time = np.linspace(-0.5, 0.5, len(sightings))
    height = np.mean([sighting.height for sighting in sightings])
    return float(time @ centroids / (time @ time) / height)


def _clear_of_border(sightings: list[_Sighting]) -> list[_Sighting]:
    # A scene trimmed to the walker's height touches the head or the feet without cutting them.
    trimmed = np.mean([sighting.at_end for sighting in sightings]) > 0.5
    whole = [s for s in sightings if not (s.at_side or (s.at_end and not trimmed))]
    if not whole:
        raise InputError(
            "The border cuts the walker in every frame. Use frames that show the whole body."
        )
    return whole
