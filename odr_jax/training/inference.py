"""Runs a predict step on any number of rows, with only a few compilations."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from odr_jax.parallel import pad, usable_cores
from odr_jax.training.devices import Devices, first_copy

# The rows a device takes in one call, memory allowing. Each size that is used costs a compilation.
_CPU_SHARES = (1, 4, 16, 48, 150)
_ACCELERATOR_SHARES = (1, 16, 64, 150, 300, 1024)
_FEW_ON_A_CPU, _FEW_ON_AN_ACCELERATOR = 1, 64  # rows that are not worth a second device
_CHEAP_PADDING = 12  # rows a device
_MOST_CPU_SHARES_AT_ONCE = 4  # each needs memory for its activations
_UNREPORTED_ROOM = 2**31  # bytes for a share, on a device that does not tell its memory, as a CPU


class Inference:
    """`predict_step(variables, inputs)`, padded to fixed sizes and shared among the devices.

    A CPU with more cores than devices takes several calls at once, from as many threads.
    """

    def __init__(self, predict_step: Callable, devices: Devices | None = None) -> None:
        self.devices = devices = devices or Devices()
        self._few = _FEW_ON_A_CPU if devices.on_cpu else _FEW_ON_AN_ACCELERATOR
        self._on_first = _Program(jax.jit(predict_step), devices, count=1, threads=1)
        shared = devices.inference(predict_step)
        self._on_all = _Program(shared, devices, len(devices), _threads(devices))
        self._first, self._copies = remembering(first_copy), remembering(devices.replicate)

    def __call__(self, variables: PyTree, inputs: np.ndarray) -> PyTree:
        """NumPy results, a row for each input. `variables` are on the first device, or on all."""
        if len(inputs) <= self._few:
            return self._on_first(self._first(variables), inputs)
        return self._on_all(self._replicated(variables), inputs)

    def _replicated(self, variables: PyTree) -> PyTree:
        """The copies are made when they are first needed, and kept for the next call."""
        leaves = [jnp.asarray(leaf) for leaf in jax.tree.leaves(variables)]
        if all(leaf.sharding.num_devices == len(self.devices) for leaf in leaves):
            return variables
        return self._copies(variables)


def remembering(function: Callable[[PyTree], PyTree]) -> Callable[[PyTree], PyTree]:
    """Keeps the last result for as long as the tree holds the very same JAX arrays."""
    last: tuple[list, PyTree] = [], None

    def remembered(tree: PyTree) -> PyTree:
        nonlocal last
        # NumPy's arrays can change in place, so they count as new each time.
        leaves = [x if isinstance(x, jax.Array) else object() for x in jax.tree.leaves(tree)]
        known, result = last
        if result is None or len(leaves) != len(known) or any(map(operator.is_not, leaves, known)):
            last = _, result = leaves, function(tree)
        return result

    return remembered


class _Program:
    """A jitted step on the first `count` devices, which takes as many rows as their memory can."""

    def __init__(self, step: Any, devices: Devices, count: int, threads: int) -> None:
        self._step, self._devices, self._threads = step, devices.all[:count], threads
        self._on_cpu, self._sizes = devices.on_cpu, [n * count for n in _shares(devices)]
        self._measured: dict[tuple[int, ...], int] = {}

    def __call__(self, variables: PyTree, inputs: np.ndarray) -> PyTree:
        run, pieces = functools.partial(self._step, variables), self._pieces(variables, inputs)
        results: list[PyTree] = []
        if self._threads == 1:
            for piece in pieces:  # each is queued before the one before is fetched
                results.append(run(piece))
                results[-2:-1] = map(jax.device_get, results[-2:-1])
            results[-1] = jax.device_get(results[-1])
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                results += pool.map(lambda piece: jax.device_get(run(piece)), pieces)
        return jax.tree.map(lambda rows: rows[: len(inputs)], concatenate(results))

    def _pieces(self, variables: PyTree, inputs: np.ndarray) -> Iterator[np.ndarray]:
        """Runs of the fixed sizes, one for each thread in turn. The padding is never much."""
        sizes = [size * self._threads for size in self._sizes]
        while count := len(inputs):
            # Reading the weights for one more call costs about as much as this much padding.
            limit = count + max(count // 4, _CHEAP_PADDING * sizes[0])
            padded = [size for size in sizes if count <= size <= limit]
            size = padded[0] if padded else max(size for size in sizes if size < count)
            if size > sizes[0] and not self._fits(variables, inputs, size // self._threads):
                sizes = sizes[: sizes.index(size)]
                continue
            piece, inputs = inputs[:size], inputs[size:]
            yield from np.split(pad(piece, size), self._threads)

    def _fits(self, variables: PyTree, inputs: np.ndarray, size: int) -> bool:
        # A GPU tries out kernels as it compiles, so a small program first speaks for a large one.
        trials = [size] if self._on_cpu else [self._sizes[1], size]
        room = min(map(_room, self._devices))
        return all(self._bytes(variables, inputs, rows) * size / rows <= room for rows in trials)

    def _bytes(self, variables: PyTree, inputs: np.ndarray, size: int) -> int:
        """What a call needs on each device besides the weights. It shares this compilation."""
        if (shape := (size, *inputs.shape[1:])) not in self._measured:
            piece = pad(inputs[:size], size)
            found = self._step.lower(variables, piece).compile().memory_analysis()
            made = found.temp_size_in_bytes + found.output_size_in_bytes if found else 0
            self._measured[shape] = made + piece.nbytes // len(self._devices)
        return self._measured[shape]


def batch_sizes(devices: Devices) -> list[int]:
    """The numbers of rows that the devices take at once if they have the memory, rising."""
    return [share * len(devices) * _threads(devices) for share in _shares(devices)]


def concatenate(results: Sequence[PyTree]) -> PyTree:
    """Joins the results of several calls, row after row."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)


def _shares(devices: Devices) -> tuple[int, ...]:
    return _CPU_SHARES if devices.on_cpu else _ACCELERATOR_SHARES


def _threads(devices: Devices) -> int:
    cores = usable_cores() if devices.on_cpu else 1
    return max(1, min(cores, _MOST_CPU_SHARES_AT_ONCE) // len(devices))


def _room(device: Any) -> int:
    """Half of the free bytes, since they need not be in one piece, and two calls are queued."""
    memory = device.memory_stats() or {}
    if not memory.get("bytes_limit"):
        return _UNREPORTED_ROOM
    return (memory["bytes_limit"] - memory["bytes_in_use"]) // 2
