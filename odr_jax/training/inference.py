"""Runs a network on any number of images with only a few compilations."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree, UInt8

from odr_jax.parallel import chunks, usable_cores
from odr_jax.training.branches import ON_ONE_CORE, SideBySide
from odr_jax.training.devices import Devices, first_copy
from odr_jax.training.estimator import Variables

# The rows a device takes in one call. Each size that is used costs one compilation.
_CPU_SHARES = (1, 4, 16, 48, 150)
_ACCELERATOR_SHARES = (1, 16, 64, 150, 300, 1024)
_CHEAP_PADDING = 12  # rows a device
_MOST_CPU_SHARES_AT_ONCE = 4  # each needs memory for its activations


class Inference:
    """`forward(variables, images)`, padded to fixed sizes and shared among the devices.

    A CPU with more cores than devices takes several calls at once, from as many threads.
    """

    def __init__(self, forward: Callable, devices: Devices | None = None) -> None:
        self.devices = devices or Devices()
        self._shares = _CPU_SHARES if self.devices.on_cpu else _ACCELERATOR_SHARES
        cores = usable_cores() if self.devices.on_cpu else 1
        self._threads = max(1, min(cores, _MOST_CPU_SHARES_AT_ONCE) // len(self.devices))
        self._on_all = self.devices.inference(forward)
        self._on_first = SideBySide(forward) if self.devices.on_cpu else _on_first_copy(forward)
        if self.devices.on_cpu and self._threads * len(self.devices) >= cores:
            self._on_all = jax.jit(self._on_all, compiler_options=ON_ONE_CORE)

    @property
    def chunk_size(self) -> int:
        """The most images that the devices take at once."""
        return self._shares[-1] * len(self.devices) * self._threads

    def __call__(self, variables: Variables, images: UInt8[np.ndarray, "n h w c"]) -> PyTree:
        """NumPy results, one row an image. `variables` come from `devices.replicate`."""
        if len(images) == 1:
            return jax.tree.map(np.asarray, self._on_first(variables, images))
        run = functools.partial(self._on_all, variables)
        if self._threads == 1:
            results = list(map(run, self._pieces(images)))
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                results = list(pool.map(lambda x: jax.device_get(run(x)), self._pieces(images)))
        return jax.tree.map(lambda rows: rows[: len(images)], concatenate(jax.device_get(results)))

    def in_one_size(self, variables: Variables, images: UInt8[np.ndarray, "n h w c"]) -> PyTree:
        """The same with one compilation and more padding, for a network that is run only once."""
        size = self._shares[-2] * len(self.devices) * self._threads
        parts = (np.resize(part, (size, *part.shape[1:])) for part in chunks(images, size))
        results = concatenate([self(variables, part) for part in parts])
        return jax.tree.map(lambda rows: rows[: len(images)], results)

    def _pieces(self, images: np.ndarray) -> Iterator[np.ndarray]:
        """Runs of the fixed sizes, one for each thread in turn. The padding is never much."""
        takers = len(self.devices) * self._threads
        sizes = [share * takers for share in self._shares]
        while count := len(images):
            # Reading the weights for one more call costs about as much as this much padding.
            limit = count + max(count // 4, _CHEAP_PADDING * takers)
            padded = [size for size in sizes if count <= size <= limit]
            size = padded[0] if padded else max(size for size in sizes if size < count)
            piece, images = images[:size], images[size:]
            if size > count:
                piece = np.pad(piece, [(0, size - count), (0, 0), (0, 0), (0, 0)])
            yield from np.split(piece, self._threads)


def _on_first_copy(forward: Callable) -> Callable:
    compiled = jax.jit(forward)
    return lambda variables, images: compiled(first_copy(variables), images)


def concatenate(results: list[Any]) -> PyTree:
    """Joins the results of several calls, row after row."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)
