"""Signals of any length as blocks of one shape, so that a filter compiles only once."""

import numpy as np
from jaxtyping import Float32


def overlapping_blocks(
    signal: Float32[np.ndarray, "t *rest"], step: int, taps: int
) -> list[Float32[np.ndarray, "block *rest"]]:
    """What a filter of `taps` reads for each `step` outputs, from its first overlap to its last.

    The signal is silent before and after, so the outputs that fill up the last block are zero.
    """
    size = step + taps
    padded = np.pad(signal, [(taps, size)] + [(0, 0)] * (signal.ndim - 1))
    return [padded[start : start + size] for start in range(0, len(signal) + taps, step)]
