"""The gait energy image (GEI): a walker's mean silhouette over whole gait cycles."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Float32, Int, UInt8
from numpy.typing import ArrayLike
from PIL.Image import Image

from odr_jax.errors import InputError
from odr_jax.features.foreground import to_masks
from odr_jax.features.silhouettes import WHITE, centred
from odr_jax.features.tones import as_grey_frames
from odr_jax.features.tracking import track

_LEGS = 0.3  # share of the height, from the ground to about the knees
_SHORTEST_STEP = 3  # frames
_WEAKEST_RHYTHM = 0.2  # autocorrelation
_RIVAL_PEAK = 0.5  # share of the highest peak


def gei(frames: ArrayLike | Iterable[ArrayLike | Image]) -> Float32[np.ndarray, "128 88"]:
    """The gait energy image of one walk, in 0..1.

    Shadows, specks, blank frames and frames where the border cuts the walker are left out. Someone
    who crosses the scene is mirrored to face left; frames that come centred or cropped keep their
    direction. A walk shorter than one gait cycle is averaged whole.

    Args:
        frames: Silhouettes in time order, on black: a [t, h, w] array, or a list of arrays or
            Pillow images of any sizes. The walker has one value or colour, or one for each part.

    Raises:
        InputError: The frames have another shape, or show no walker, or more than one.
    """
    if isinstance(frames, np.ndarray) and frames.dtype == bool and frames.ndim == 3 and frames.size:
        return gei_of_masks(frames)
    if not isinstance(frames, Iterable) or not (greys := as_grey_frames(frames)):
        raise InputError("There are no silhouette frames. Pass those of one walk, as [t, h, w].")
    return gei_of_masks(to_masks(greys, np.asarray))


def gei_of_masks(masks: Iterable[np.ndarray]) -> Float32[np.ndarray, "128 88"]:
    """`gei` for boolean frames, of which it holds one at a time."""
    silhouettes = np.stack([centred(body) for body in track(masks)])
    cycles = silhouettes[whole_cycles(silhouettes)]
    return (cycles.sum(axis=0, dtype=np.uint32) / (WHITE * len(cycles))).astype(np.float32)


def whole_cycles(silhouettes: UInt8[np.ndarray, "t h w"]) -> slice:
    """The middle frames that make up whole cycles of two steps; all, if there is no cycle."""
    count = len(silhouettes)
    step = _step_period(_leg_widths(silhouettes))
    if step is None:
        return slice(0, count)
    # The period is an estimate, so a last cycle may lack one frame.
    cycles = (count + 1) // (2 * step)
    length = min(count, round(cycles * 2 * step)) or count
    start = (count - length) // 2
    return slice(start, start + length)


def _leg_widths(silhouettes: UInt8[np.ndarray, "t h w"]) -> Int[np.ndarray, " t"]:
    _, height, width = silhouettes.shape
    covered = silhouettes[:, -round(_LEGS * height) :].max(axis=1) > WHITE // 2
    return width - covered.argmax(axis=1) - covered[:, ::-1].argmax(axis=1)


def _step_period(widths: Int[np.ndarray, " t"]) -> float | None:
    """The frames that one step takes, to a fraction of a frame; None if nothing repeats."""
    correlation = _autocorrelation(widths - widths.mean())[: len(widths) // 2 + 2]
    lags = np.arange(_SHORTEST_STEP, len(correlation) - 1)
    before, at, after = correlation[lags - 1], correlation[lags], correlation[lags + 1]
    past_trough = np.minimum.accumulate(correlation)[lags] < 0
    is_peak = past_trough & (at > before) & (at >= after) & (at >= _WEAKEST_RHYTHM)
    if not is_peak.any():
        return None
    # Left and right steps differ, so the highest peak is often a whole cycle, not a step.
    first = np.argmax(is_peak & (at >= _RIVAL_PEAK * at[is_peak].max()))
    rise, fall = at[first] - before[first], at[first] - after[first]
    return float(lags[first] + (rise - fall) / (2 * (rise + fall)))  # top of a parabola


def _autocorrelation(signal: Float[np.ndarray, " t"]) -> Float[np.ndarray, " t"]:
    """By lag, scaled by the energy of the overlap so that short walks keep their peaks in place."""
    products = np.correlate(signal, signal, "full")[len(signal) - 1 :]
    energy = np.sqrt(np.cumsum(signal**2) * np.cumsum(signal[::-1] ** 2))[::-1]
    return np.divide(products, energy, out=np.zeros_like(products), where=energy > 0)
