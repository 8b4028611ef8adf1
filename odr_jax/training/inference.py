"""Runs a network on any number of images with only a few compilations."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree, UInt8

from odr_jax.training.devices import Devices
from odr_jax.training.estimator import Variables

# The rows a device takes in one call. Each size that is used costs one compilation.
_CPU_SHARES = (1, 4, 16, 48, 160)
_ACCELERATOR_SHARES = (1, 16, 128, 1024)
_CHEAP_PADDING = 12  # rows a device


class Inference:
    """`forward(variables, images)`, padded to fixed sizes and shared among the devices."""

    def __init__(self, forward: Callable, devices: Devices | None = None) -> None:
        self.devices = devices or Devices()
        self._shares = _CPU_SHARES if self.devices.on_cpu else _ACCELERATOR_SHARES
        self._on_all = self.devices.inference(forward)
        self._on_first = jax.jit(forward)

    @property
    def chunk_size(self) -> int:
        """The most images that one call to the devices takes."""
        return self._shares[-1] * len(self.devices)

    def __call__(self, variables: Variables, images: UInt8[np.ndarray, "n h w c"]) -> PyTree:
        """NumPy results, one row an image. `variables` come from `devices.replicate`."""
        if len(images) == 1:
            first_copy = jax.tree.map(lambda x: x.addressable_data(0), variables)
            return jax.device_get(self._on_first(first_copy, images))
        results = [self._on_all(variables, piece) for piece in self._pieces(images)]
        return jax.tree.map(lambda rows: rows[: len(images)], concatenate(results))

    def _pieces(self, images: np.ndarray) -> Iterator[np.ndarray]:
        """Runs of the fixed sizes. Only the last is padded, and never by much."""
        sizes = [share * len(self.devices) for share in self._shares]
        while count := len(images):
            # Reading the weights for one more call costs about as much as this much padding.
            limit = count + max(count // 4, _CHEAP_PADDING * len(self.devices))
            padded = [size for size in sizes if count <= size <= limit]
            size = padded[0] if padded else max(size for size in sizes if size < count)
            piece, images = images[:size], images[size:]
            yield np.pad(piece, [(0, size - len(piece)), (0, 0), (0, 0), (0, 0)])


def concatenate(results: list[Any]) -> PyTree:
    """Joins the results of several calls, row after row."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)
