"""Times inference by batch size, and training by device count."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from odr_jax.methods.network.model import NetworkModel
from odr_jax.training.batches import Batches, Examples
from odr_jax.training.devices import Devices
from odr_jax.training.step import Trainer

_FEWEST_REPEATS = 3


@dataclasses.dataclass(frozen=True)
class Timing:
    """Seconds for a batch of `size`: the first call, which compiles, and each later one."""

    size: int
    first: float
    repeats: Sequence[float]

    def milliseconds_per_sample(self, percentile: float = 50) -> float:
        return 1000 * float(np.percentile(self.repeats, percentile)) / self.size


def measure(work: Callable[[], object], size: int, seconds: float) -> Timing:
    """Repeats `work` for about `seconds`, waiting for its result before each stop of the clock."""

    def once() -> float:
        started = time.perf_counter()
        jax.block_until_ready(work())
        return time.perf_counter() - started

    first, repeats = once(), [once() for _ in range(_FEWEST_REPEATS)]
    total = sum(repeats)
    while total < seconds:
        repeats.append(once())
        total += repeats[-1]
    return Timing(size, first, repeats)


def time_inference(model: NetworkModel, size: int, seconds: float) -> Timing:
    """From pixels on the host to ages on the host."""
    images = _noise(size, model.blueprint.image.shape)
    return measure(functools.partial(model.predict_pixels, images), size, seconds)


def time_training(
    trainer: Trainer,
    shape: tuple[int, ...],
    size: int,
    devices: Devices,
    parallel: str,
    seconds: float,
) -> Timing:
    """A whole step, optimiser included, on a batch that starts on the host."""
    ages = np.resize(trainer.estimator.scale.ranks, size)
    examples = Examples(_noise(size, shape), ages, np.arange(size) % 2.0, np.arange(size))
    batch = Batches(examples, size, devices.padded(size), seed=0)[0]
    state = trainer.start(shape, devices)
    train_step = devices.training(trainer.step, parallel)

    def step() -> object:
        nonlocal state
        state, _ = train_step(state, batch)
        return state

    return measure(step, size, seconds)


def device_sets() -> Iterator[Devices]:
    """1, 2, 4 ... devices, and then all of them."""
    available = jax.local_devices()
    counts = {min(2**power, len(available)) for power in range(len(available).bit_length() + 1)}
    return (Devices(available[:count]) for count in sorted(counts))


def _noise(count: int, shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)
