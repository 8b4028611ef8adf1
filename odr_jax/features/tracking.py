"""Finding the walker in noisy masks, and following them through the scene."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy import ndimage

from odr_jax.errors import InputError

_SMALLEST_PIECE = 0.05  # of the largest component's area
_SMALLEST_BODY = 0.2  # of the walker's usual area
_SHORTEST_BODY = 16  # pixels
_LEAST_TRAVEL = 0.15  # body heights; the centroid of centred frames sways by less
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


class _Sighting(NamedTuple):
    """A body cropped tight, and the row and column of the frame where the crop starts."""

    body: np.ndarray
    top: int
    left: int


def track(masks: Bool[np.ndarray, "t h w"]) -> list[Bool[np.ndarray, "_rows _columns"]]:
    """The walker in each usable frame, cropped tight and, if they travel, facing left."""
    sightings = _without_specks([found for mask in masks if (found := _find_body(mask))])
    travel = _travel(sightings)
    if abs(travel) < _LEAST_TRAVEL:
        return [sighting.body for sighting in sightings]
    bodies = [sighting.body for sighting in _clear_of_border(sightings, *masks.shape[1:])]
    return [body[:, ::-1] for body in bodies] if travel > 0 else bodies


def _find_body(mask: Bool[np.ndarray, "h w"]) -> _Sighting | None:
    """The largest component, with the sizeable pieces that share columns with it."""
    white_background = mask[0, 0] and mask[0, -1] and mask[-1, 0] and mask[-1, -1]
    if white_background or not mask.any():
        return None
    foreground = _crop(mask, top=0, left=0)
    labels, count = ndimage.label(foreground.body, _EIGHT_NEIGHBOURS)
    if count == 1:
        return foreground

    areas = np.bincount(labels[foreground.body])
    its_columns = (labels == areas.argmax()).any(axis=0)
    overlaps = np.bincount(labels[:, its_columns].ravel(), minlength=len(areas)) > 0
    kept = overlaps & (areas >= _SMALLEST_PIECE * areas.max())
    return _crop(kept.take(labels), foreground.top, foreground.left)


def _crop(mask: Bool[np.ndarray, "h w"], top: int, left: int) -> _Sighting:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    body = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return _Sighting(body, top + int(rows[0]), left + int(columns[0]))


def _without_specks(sightings: list[_Sighting]) -> list[_Sighting]:
    """Leaves out the frames where the largest thing is too small to be the walker."""
    tall = [sighting for sighting in sightings if len(sighting.body) >= _SHORTEST_BODY]
    if not tall:
        raise InputError(
            "No frame shows a walker. Silhouettes must be white on black, "
            f"and at least {_SHORTEST_BODY} pixels tall."
        )
    areas = np.array([np.count_nonzero(sighting.body) for sighting in tall])
    # Weighted by area, so that a long wait before the walker enters does not set the standard.
    usual = np.average(areas, weights=areas)
    return [tall[index] for index in np.flatnonzero(areas >= _SMALLEST_BODY * usual)]


def _travel(sightings: list[_Sighting]) -> float:
    """How far a line fitted to the centroid moves to the right, in body heights."""
    if len(sightings) == 1:
        return 0.0
    centroids = np.array([left + _centroid_column(body) for body, _, left in sightings])
    time = np.linspace(-0.5, 0.5, len(sightings))
    height = np.mean([len(sighting.body) for sighting in sightings])
    return float(time @ centroids / (time @ time) / height)


def _centroid_column(body: Bool[np.ndarray, "rows columns"]) -> float:
    mass = body.sum(axis=0)
    return float(mass @ np.arange(len(mass)) / mass.sum())


def _clear_of_border(sightings: list[_Sighting], height: int, width: int) -> list[_Sighting]:
    at_side = np.array([left == 0 or left + body.shape[1] == width for body, _, left in sightings])
    at_end = np.array([top == 0 or top + len(body) == height for body, top, _ in sightings])
    # A scene trimmed to the walker's height touches the head or the feet without cutting them.
    trimmed = at_end.mean() > 0.5
    cut = at_side if trimmed else at_side | at_end
    if cut.all():
        raise InputError(
            "The border cuts the walker in every frame. Use frames that show the whole body."
        )
    return [sightings[index] for index in np.flatnonzero(~cut)]
