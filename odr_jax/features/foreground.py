"""Which levels of a walk's frames are the walker: the one way from frames to masks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from odr_jax.errors import InputError
from odr_jax.features.silhouettes import WHITE
from odr_jax.features.tones import thinned, tones
from odr_jax.features.tracking import find_body

_JUDGED = 5  # frames
_GOLDEN = 0.618034  # its multiples, however few, spread evenly over a walk
# The mean width of each eighth of a walker from the head down, in body heights.
_BUILD = np.array([0.12, 0.15, 0.20, 0.22, 0.20, 0.19, 0.19, 0.17])
_GIRTHS = 1.0, 1.25  # from the side; from the front, or stout
# Root mean square departures from that build.
_MOST_UNLIKE, _CLEAR_LEAD = 0.11, 0.02
_THIN_LAG = 0.04  # a thin walker is nearer to it with an outline or a shadow
_THICKEST_OUTLINE, _STRIDE, _LONGEST_REFLECTION = 0.06, 0.3, 1.2  # body heights
_SHORTEST_LEGS = 0.3  # of the height above them; less is shoes, or a shadow
_LEAST_SOLID = 0.7  # of the area that it encloses
_SHADOWED = 240  # the least grey of a walker in masks that mark shadows
_FAINT, _DIM = 0.06, 0.3  # shares of the brightest level; ringing reaches from one to the other
_SHORTEST_PART, _SHINS = 0.045, 0.85  # body heights
_FEWEST_ROWS = 6  # of a part; ringing makes thinner ones


class _Figure(NamedTuple):
    """What some levels show in a typical frame."""

    unlikeness: float
    top: float
    bottom: float
    width: float


def to_masks[Frame](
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
    if len(found) > 2 and (whole := _whole_body(sample, found, cuts)):
        return whole
    if not all(np.isin(frame, found).all() for frame in sample):
        dim = [_has_dim_part(frame, cuts[0]) for frame in sample]
        if 2 * sum(dim) > len(dim):
            raise InputError(
                "The walker is in several tones, which JPEG or resizing has mixed with the "
                "background. Save the labels as PNG, or paint the whole body white."
            )
    return cuts[0], WHITE


def _has_dim_part(frame: UInt8[np.ndarray, "h w"], low: int) -> bool:
    """Whether a stretch of the body is too dark to be parted from the noise around it."""
    smooth = ndimage.grey_opening(frame, 3)
    background, peak = int(np.median(smooth)), int(smooth.max())
    faint, dim = (background + share * (peak - background) for share in (_FAINT, _DIM))
    found = find_body(smooth > faint)
    if not found or _figure([smooth], int(faint), WHITE).unlikeness > _MOST_UNLIKE:
        return False
    body, top, left = found
    ridge = (smooth[top : top + len(body), left : left + body.shape[1]] * body).max(axis=1)
    shortest = max(round(_SHORTEST_PART * len(body)), _FEWEST_ROWS)
    # Below the shins, a dim stretch may be a shadow. A blurred edge is never level.
    stretches = sliding_window_view(ridge[: round(_SHINS * len(body))], shortest)
    least, most = stretches.min(axis=1), stretches.max(axis=1)
    return bool(((most <= max(dim, low)) & (least > most / 2)).any())


def _whole_body(
    sample: Sequence[np.ndarray], found: np.ndarray, cuts: list[int]
) -> tuple[int, int] | None:
    """The levels of the one tone that is a whole body, if there is one."""
    together, chosen, people = _figure(sample, cuts[0], WHITE), None, 0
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
    return None if people > 1 else chosen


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
    least_lead = 0 if below > _SHORTEST_LEGS else -_CLEAR_LEAD
    return above < _THICKEST_OUTLINE and shadow and lead > least_lead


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
