"""Runs a predict step on any number of rows, with only a few compilations."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jaxtyping import PyTree

from odr_jax.parallel import pad, usable_cores
from odr_jax.training.devices import Devices, first_copy

# The rows a device takes in one call. Each size that is used costs one compilation.
_CPU_SHARES = (1, 4, 16, 48, 150)
_ACCELERATOR_SHARES = (1, 16, 64, 150, 300, 1024)
_CHEAP_PADDING = 12  # rows a device
_MOST_CPU_SHARES_AT_ONCE = 4  # each needs memory for its activations


class Inference:
    """`predict_step(variables, inputs)`, padded to fixed sizes and shared among the devices.

    A CPU with more cores than devices takes several calls at once, from as many threads.
    """

    def __init__(self, predict_step: Callable, devices: Devices | None = None) -> None:
        self.devices = devices or Devices()
        self._threads, self._sizes = _threads(self.devices), batch_sizes(self.devices)
        self._on_all, self._on_first = self.devices.inference(predict_step), jax.jit(predict_step)

    def __call__(self, variables: PyTree, inputs: np.ndarray) -> PyTree:
        """NumPy results, a row for each input. `variables` come from `devices.replicate`."""
        if len(inputs) == 1:  # more devices would only compete in reading the weights
            return jax.device_get(self._on_first(first_copy(variables), inputs))
        run = functools.partial(self._on_all, variables)
        if self._threads == 1:  # all pieces are queued before any is fetched
            results = jax.device_get(list(map(run, self._pieces(inputs))))
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                results = list(pool.map(lambda x: jax.device_get(run(x)), self._pieces(inputs)))
        return jax.tree.map(lambda rows: rows[: len(inputs)], concatenate(results))

    def _pieces(self, inputs: np.ndarray) -> Iterator[np.ndarray]:
        """Runs of the fixed sizes, one for each thread in turn. The padding is never much."""
        while count := len(inputs):
            # Reading the weights for one more call costs about as much as this much padding.
            limit = count + max(count // 4, _CHEAP_PADDING * self._sizes[0])
            padded = [size for size in self._sizes if count <= size <= limit]
            size = padded[0] if padded else max(size for size in self._sizes if size < count)
            piece, inputs = inputs[:size], inputs[size:]
            yield from np.split(pad(piece, size), self._threads)


def batch_sizes(devices: Devices) -> list[int]:
    """The numbers of rows that the devices take at once, rising."""
    shares = _CPU_SHARES if devices.on_cpu else _ACCELERATOR_SHARES
    return [share * len(devices) * _threads(devices) for share in shares]


def concatenate(results: Sequence[PyTree]) -> PyTree:
    """Joins the results of several calls, row after row."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)


def _threads(devices: Devices) -> int:
    cores = usable_cores() if devices.on_cpu else 1
    return max(1, min(cores, _MOST_CPU_SHARES_AT_ONCE) // len(devices))
