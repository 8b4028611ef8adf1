"""Convolutions along time as matrix products, which a CPU runs faster than XLA's own."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_RUN = 8  # taps of a long kernel that meet the signal in one product


def strided_convolution(
    signal: Float[Array, "n t c"], kernel: Float[Array, "size c f"], stride: int
) -> Float[Array, "n steps f"]:
    """A convolution without padding."""
    steps = (signal.shape[1] - len(kernel)) // stride + 1
    if (len(kernel), stride) == (3, 2):
        return lax.collapse(_in_pairs(signal, kernel, (steps + 1) // 2), 1, 3)[:, :steps]
    rows = stride * np.arange(steps)[:, None] + np.arange(len(kernel))
    windows = signal.at[:, rows.ravel()].get(mode="promise_in_bounds")
    return windows.reshape(len(signal), steps, -1) @ lax.collapse(kernel, 0, 2)


def grouped_convolution(
    signal: Float[Array, "n t c"], kernel: Float[Array, "c size group"]
) -> Float[Array, "n t c"]:
    """A long convolution within each group of channels, padded to keep the length.

    The kernel is cut into short runs. All of them meet the signal in one wide product, and the
    results are then shifted to their places and summed.
    """
    (n, length, channels), (_, size, group) = signal.shape, kernel.shape
    runs, steps = size // _RUN, length + _RUN - 1
    padded = jnp.pad(signal, [(0, 0), (_RUN - 1, _RUN - 1), (0, 0)])
    windows = jnp.stack([padded[:, tap : tap + steps] for tap in range(_RUN)])
    windows = jnp.einsum("intgc->gicnt", windows.reshape(_RUN, n, steps, -1, group))
    products = kernel.reshape(-1, group * runs, _RUN * group) @ windows.reshape(
        -1, _RUN * group, n * steps
    )
    margins = (size // 2 - _RUN + 1, size // 2 - _RUN)
    products = jnp.pad(products.reshape(channels, runs, n, steps), [(0, 0)] * 3 + [margins])
    shifted = [products[:, run, :, run * _RUN :][..., :length] for run in range(runs)]
    return jnp.moveaxis(sum(shifted[1:], shifted[0]), 0, -1)


def _in_pairs(
    signal: Float[Array, "n t c"], kernel: Float[Array, "3 c f"], pairs: int
) -> Float[Array, "n pairs 2 f"]:
    """Two outputs at stride 2 share their middle input, so five products do for six (Winograd)."""
    signal = jnp.pad(signal, [(0, 0), (0, max(0, 4 * pairs + 1 - signal.shape[1])), (0, 0)])
    a, b, middle, d, e = (lax.slice_in_dim(signal, i, i + 4 * pairs - 3, 4, 1) for i in range(5))
    shared = middle @ (kernel[0] + kernel[2])
    first = jnp.concatenate([a - middle, b], axis=2) @ lax.collapse(kernel[:2], 0, 2)
    second = jnp.concatenate([d, e - middle], axis=2) @ lax.collapse(kernel[1:], 0, 2)
    return jnp.stack([shared + first, shared + second], axis=2)
