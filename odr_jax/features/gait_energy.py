"""The gait energy image (GEI): a walker's mean silhouette over whole gait cycles."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from odr_jax.features.gait_cycles import whole_cycles
from odr_jax.features.silhouettes import WHITE, as_masks, centred
from odr_jax.features.tracking import track


def gei(frames: ArrayLike) -> Float32[np.ndarray, "128 88"]:
    """The gait energy image of one walk, in 0..1.

    Specks, blank frames and frames where the border cuts the walker are left out. Someone who
    crosses the scene is mirrored to face left; frames that come centred keep their direction.
    A walk shorter than one gait cycle is averaged whole.

    Args:
        frames: Silhouettes in time order, white on black: a [t, h, w] array or a list of [h, w]
            frames, as bool, 0/1 or 0/255.

    Raises:
        InputError: The frames have another shape, or show no walker.
    """
    return gei_of_masks(as_masks(frames))


def gei_of_masks(masks: Iterable[np.ndarray]) -> Float32[np.ndarray, "128 88"]:
    """`gei` for boolean frames of one size, of which it holds one at a time."""
    silhouettes = np.stack([centred(body) for body in track(masks)])
    cycles = silhouettes[whole_cycles(silhouettes)]
    return (cycles.sum(axis=0, dtype=np.uint32) / (WHITE * len(cycles))).astype(np.float32)
