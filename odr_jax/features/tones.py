"""The few levels that a mask is painted in, which tell it from a GEI or a photo."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image

from odr_jax.errors import InputError
from odr_jax.features.silhouettes import WHITE

_LEVELS = WHITE + 1
_MOST_PIXELS = 10**6  # more are not needed to judge a picture
_LEAST_PATCHY = 0.4  # share of a level's pixels that start a 2×2 square of it
_MOST_IN_A_ROW = 7  # levels; a row crosses a few parts of a body, but most greys of a GEI
_LEAST_BACKGROUND = 0.25  # share of the pixels
_LEAST_TONE = 0.02  # share of the pixels that are not background
_PROMINENCE = 2.5  # times as many pixels as lie just above and below a tone
# Shares of the brightest level.
_RINGING, _NEAR_EXTREME = 0.05, 0.1


def as_grey_frames(frames: Iterable[Any]) -> list[UInt8[np.ndarray, "_h _w"]]:
    """Arrays or Pillow images on one scale of 8 bits, so that a level means the same in all."""
    arrays = list(map(_as_array, frames))
    if any(array.dtype != np.uint8 for array in arrays):
        peak = np.max([array.max() for array in arrays])
        if not np.isfinite(peak):
            raise InputError("The silhouette frames hold NaN or infinity. Set those pixels to 0.")
        labels = peak <= WHITE and all(array.dtype.kind != "f" for array in arrays)
        scale = np.float32(1 if labels or not peak else WHITE / peak)
        arrays = [np.rint(array * scale).clip(0, WHITE).astype(np.uint8) for array in arrays]
    return list(map(_without_colour, arrays))


def thinned(picture: UInt8[np.ndarray, "h w"]) -> UInt8[np.ndarray, "_rows _columns"]:
    """Fewer pixels of a large picture, with no new levels."""
    step = math.ceil(math.sqrt(picture.size / _MOST_PIXELS))
    return np.ascontiguousarray(picture[::step, ::step])


def tones(pictures: Sequence[UInt8[np.ndarray, "_h _w"]]) -> Int[np.ndarray, " tones"]:
    """The levels that fill areas, in rising order. The first is the background."""
    counts = _histogram(pictures)
    levels = np.flatnonzero(counts)
    if len(levels) <= 2 or _are_labels(pictures, counts):
        return levels
    reach = math.ceil(_RINGING * levels[-1])
    # A blurred edge repeats its greys too, but they are never flat.
    peaks = _peaks(_flat_counts(pictures, 2 * reach), reach)
    # A soft matte has no level of its own.
    return peaks if len(peaks) > 1 else levels[[0, -1]]


def shaded_share(picture: UInt8[np.ndarray, "h w"]) -> float:
    """How much of the foreground is shaded, as a GEI is where limbs swing.

    A rescaled mask is grey only along its edge, and a shadow or a body part has one tone.
    """
    picture = thinned(picture)
    levels, peak, found = np.arange(_LEVELS), int(picture.max()), tones([picture])
    counts = _histogram([picture])
    dark = levels <= _NEAR_EXTREME * peak
    plain = dark | (levels >= (1 - _NEAR_EXTREME) * peak)
    near = abs(levels - found[:, None]) <= _RINGING * peak
    if counts[near[0]].sum() >= _LEAST_BACKGROUND * picture.size:  # a photo's walls are plain too
        plain |= near.any(axis=0)
        dark |= near[0]
    if not counts[~plain].any():
        return 0.0
    grey = (~plain).take(picture)
    rows = grey[:-2] & grey[1:-1] & grey[2:]
    inside = rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]
    return float(np.count_nonzero(inside) / counts[~dark].sum())


def _as_array(frame: Any) -> np.ndarray:
    if isinstance(frame, Image.Image) and frame.mode in ("P", "LA"):
        frame = frame.convert("RGBA")
    pixels = np.asarray(frame)
    if pixels.dtype.kind not in "biuf":
        raise InputError(
            f"Silhouette frames must hold numbers, not {pixels.dtype.name}. "
            "Read the images first, and pass them as an array or a list of arrays."
        )
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.size:
        raise InputError(
            f"A silhouette frame has the shape {list(pixels.shape)}. "
            "Pass the frames of one walk, as [t, h, w] or, in colour, [t, h, w, 3]."
        )
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def _without_colour(pixels: UInt8[np.ndarray, "h w *c"]) -> UInt8[np.ndarray, "h w"]:
    if pixels.ndim == 2:
        return pixels
    grey = np.asarray(Image.fromarray(pixels).convert("L"))
    return grey * (pixels[..., 3] > 0) if pixels.shape[2] == 4 else grey


def _histogram(parts: Sequence[np.ndarray]) -> Int[np.ndarray, " levels"]:
    # Pillow counts bytes several times faster than `np.bincount`.
    return np.sum([Image.fromarray(part.reshape(1, -1)).histogram() for part in parts], axis=0)


def _are_labels(pictures: Sequence[np.ndarray], counts: Int[np.ndarray, " levels"]) -> bool:
    """Whether each level is meant, and none comes from compression, blur or averaging."""
    patchy = _flat_counts(pictures, 0)
    if np.median(patchy[counts > 0] / counts[counts > 0]) < _LEAST_PATCHY:
        return False
    steps = [np.count_nonzero(np.diff(np.sort(p, kind="stable")), axis=1) for p in pictures]
    in_a_row = np.concatenate(steps)
    return bool(in_a_row.sum() <= _MOST_IN_A_ROW * np.count_nonzero(in_a_row))


def _flat_counts(pictures: Sequence[np.ndarray], tolerance: int) -> Int[np.ndarray, " levels"]:
    """Of the pixels that start a 2×2 square which varies by no more than the tolerance."""
    flat = []
    for picture in pictures:
        square = picture[:-1, :-1], picture[:-1, 1:], picture[1:, :-1], picture[1:, 1:]
        flat.append(square[0][np.ptp(square, axis=0) <= tolerance])
    return _histogram(flat)


def _peaks(counts: Int[np.ndarray, " levels"], reach: int) -> Int[np.ndarray, " peaks"]:
    """The levels that noise of up to `reach` is scattered about."""
    levels = np.arange(_LEVELS)
    distance = abs(levels - levels[:, None])
    near = (distance <= reach) @ counts
    beside = (distance <= 2 * reach) @ counts - near
    highest = np.where(distance <= 2 * reach, counts, 0).argmax(axis=1) == levels
    least = _LEAST_TONE * (counts.sum() - near.max())
    return np.flatnonzero(highest & (near > np.maximum(least, _PROMINENCE * beside)))
