"""Which levels of a walk's frames are the walker: the one way from frames to masks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, UInt8
from scipy import ndimage

from odr_jax.features.silhouettes import WHITE
from odr_jax.features.tones import thinned, tones
from odr_jax.features.tracking import find_body

Frame = TypeVar("Frame")

_JUDGED = 5  # frames
_GOLDEN = 0.618034  # its multiples, however few, spread evenly over a walk
# The mean width of each eighth of a walker from the head down, in body heights.
_BUILD = np.array([0.12, 0.15, 0.20, 0.22, 0.20, 0.19, 0.19, 0.17])
_GIRTHS = 1.0, 1.25  # from the side; from the front, or stout
# Root mean square departures from that build.
_MOST_UNLIKE, _CLEAR_LEAD = 0.11, 0.02
_THIN_LAG = 0.04  # a thin walker is nearer to it with an outline or a shadow
_THICKEST_OUTLINE, _STRIDE, _LONGEST_REFLECTION = 0.06, 0.3, 1.2  # body heights
_LEAST_SOLID = 0.7  # of the area that it encloses
_SHADOWED = 240  # the least grey of a walker in masks that mark shadows


class _Figure(NamedTuple):
    """What some levels show in a typical frame."""

    unlikeness: float
    top: float
    bottom: float
    width: float


def to_masks(
    frames: Sequence[Frame], read: Callable[[Frame], np.ndarray]
) -> Iterator[Bool[np.ndarray, "_h _w"]]:
    """The foreground of each frame, which `read` gives as 8-bit grey, one at a time."""

    def judged(wanted: Callable[[np.ndarray], bool]) -> list[np.ndarray]:
        spread = (thinned(read(frames[place])) for place in _spread(len(frames)))
        return list(islice(filter(wanted, spread), _JUDGED))

    # Most of a recording may show only noise, whose levels say nothing of the walker's.
    sample = judged(_shows_walker) or judged(lambda frame: bool(frame.min() < frame.max()))
    low, high = _walker_levels(sample) if sample else (WHITE, WHITE)
    return (_between(read(frame), low, high) for frame in frames)


def _spread(count: int) -> list[int]:
    """Every place, in an order whose start is spread over the whole."""
    return np.argsort(np.argsort(np.arange(count) * _GOLDEN % 1)).tolist()


def _shows_walker(frame: UInt8[np.ndarray, "h w"]) -> bool:
    darkest, brightest = int(frame.min()), int(frame.max())
    levels = (darkest + brightest) // 2, darkest
    return any(_figure([frame], level, WHITE).unlikeness <= _MOST_UNLIKE for level in levels)


def _walker_levels(sample: Sequence[np.ndarray]) -> tuple[int, int]:
    """Above the first level, up to the second.

    Where one tone is a whole body, the others are shadows, outlines or other things. Where none
    is, they are its parts.
    """
    found = tones(sample)
    cuts = [*((found[:-1] + found[1:]) // 2).tolist(), WHITE]
    every = cuts[0], WHITE
    if len(found) == 2:
        return every
    together, chosen, people = _figure(sample, *every), every, 0
    for tone, levels in zip(found[1:].tolist(), pairwise(cuts), strict=True):
        alone, white = _figure(sample, *levels), tone >= _SHADOWED
        if alone.unlikeness > _MOST_UNLIKE or _is_hollow(sample, *levels):
            continue
        people += 1
        if _is_whole(alone, together, white):
            if white:  # even if a wall shows its whole shadow
                return levels
            chosen = levels
    # People with a label each are all kept, so that none is chosen unseen.
    return every if people > 1 else chosen


def _is_whole(alone: _Figure, together: _Figure, white: bool) -> bool:
    lead = together.unlikeness - alone.unlikeness
    height = alone.bottom - alone.top
    above, below = (alone.top - together.top) / height, (together.bottom - alone.bottom) / height
    if above + below > _LONGEST_REFLECTION and together.unlikeness <= _MOST_UNLIKE:
        return False  # a limb may have a body's proportions, but not its height
    if lead > _CLEAR_LEAD:
        return True
    if max(above, below) < _THICKEST_OUTLINE:
        return lead > -_THIN_LAG
    # Above a body lies its head. Below lie its legs, unless it is white or they outreach a stride.
    shadow = white or together.width - alone.width > _STRIDE * height
    return above < _THICKEST_OUTLINE and shadow and lead > -_CLEAR_LEAD


def _is_hollow(sample: Sequence[np.ndarray], low: int, high: int) -> bool:
    """As the outline is that PASCAL and CDnet draw around a body."""
    masks = [_between(frame, low, high) for frame in sample]
    filled = sum(ndimage.binary_fill_holes(mask).sum() for mask in masks)
    return bool(sum(mask.sum() for mask in masks) < _LEAST_SOLID * filled)


def _figure(sample: Sequence[np.ndarray], low: int, high: int) -> _Figure:
    widths, boxes = np.zeros((len(sample), len(_BUILD))), np.zeros((len(sample), 3))
    for row, frame in enumerate(sample):
        if found := find_body(_between(frame, low, high)):
            height, width = found.body.shape
            band = np.arange(height) * len(_BUILD) // height
            widths[row] = np.bincount(band, found.body.sum(axis=1)) / np.bincount(band) / height
            boxes[row] = found.top, found.top + height, width
    departures = widths.mean(axis=0, keepdims=True) - np.outer(_GIRTHS, _BUILD)
    top, bottom, width = np.sort(boxes, axis=0)[len(boxes) // 2].tolist()
    unlikeness = float(np.sqrt((departures**2).mean(axis=1).min())) if width else np.inf
    return _Figure(unlikeness, top, bottom, width)


def _between(frame: UInt8[np.ndarray, "h w"], low: int, high: int) -> Bool[np.ndarray, "h w"]:
    return frame > low if high == WHITE else (frame > low) & (frame <= high)
