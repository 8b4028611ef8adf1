"""Times inference by batch size, and training by device count."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from odr_jax.data import walkers
from odr_jax.data.arguments import samples_from_named
from odr_jax.data.samples import FACE, GEI, SPEECH
from odr_jax.features import BIF_SHAPE
from odr_jax.methods.interface import Model
from odr_jax.methods.network.method import NetworkMethod, build_trainer
from odr_jax.methods.network.model import NetworkModel
from odr_jax.methods.nystroem.model import NystroemModel
from odr_jax.training.batches import Batches, Examples
from odr_jax.training.devices import Devices

_FEWEST_REPEATS = 3
_UNTRAINED_AGES = (2, 90)  # as in OULP-Age
_SPEECH_SECONDS, _SPEECH_RATE = 3, 16_000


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


def untrained(config: Any) -> NetworkModel:
    """A config's network with its initial weights."""
    return NetworkMethod(config, config.data.modalities or (GEI,)).untrained(_UNTRAINED_AGES)


def describe_inputs(model: Model) -> str:
    """What `time_inference` gives a model."""
    if isinstance(model, NetworkModel | NystroemModel):
        return "pixels"
    words = {GEI: "a GEI", FACE: "a small photo", SPEECH: f"{_SPEECH_SECONDS} s of speech"}
    return " and ".join(words[name] for name in model.modalities)


def time_inference(model: Model, size: int, seconds: float) -> Timing:
    """From inputs in the host's memory to ages there. Features are part of it; files are not."""
    if isinstance(model, NetworkModel | NystroemModel):
        image = model.blueprint.image if isinstance(model, NetworkModel) else model.image
        images = _noise(size, image.shape)
        return measure(functools.partial(model.predict_pixels, images), size, seconds)
    examples = {
        GEI: next(walkers.simulate(1, seed=0)).gei,
        FACE: _noise(1, BIF_SHAPE)[0],
        SPEECH: (_noise(_SPEECH_SECONDS * _SPEECH_RATE, ()) / 128 - 1, _SPEECH_RATE),
    }
    inputs = {name: [examples[name]] * size for name in model.modalities}
    samples = samples_from_named(model.modalities, inputs)
    # Unscreened, as labelled samples are: the noise shows no face and holds no speech.
    return measure(functools.partial(model.answer, samples, labelled=True), size, seconds)


def time_training(
    model: NetworkModel, config: Any, devices: Devices, parallel: str, seconds: float
) -> Timing:
    """A whole step, optimiser included, on a batch that starts on the host."""
    trainer = build_trainer(config, model.estimator, total_steps=1000)
    size, shape = config.train.batch_size, model.blueprint.image.shape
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
