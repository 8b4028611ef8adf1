"""The gait energy image (GEI): a walker's mean silhouette over whole gait cycles."""

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from odr_jax.features.gait_cycles import whole_cycles
from odr_jax.features.silhouettes import WHITE, as_masks, normalise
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
    silhouettes = np.stack([normalise(body) for body in track(as_masks(frames))])
    cycles = silhouettes[whole_cycles(silhouettes)]
    return (cycles.sum(axis=0, dtype=np.uint32) / (WHITE * len(cycles))).astype(np.float32)
