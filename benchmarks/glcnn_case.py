"""What the product and its peers share in one row of the GL-CNN benchmark. It imports neither."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.turns import Side

RANKS = np.arange(2.0, 91.0, dtype=np.float32)  # the ages in OULP-Age
RATE, BETAS, WEIGHT_DECAY = 1e-4, (0.5, 0.999), 1e-5
CHECKED = 30  # samples at a time, for the logits and losses that are compared before training
WALKERS = 300  # in each of the two sets: one to train and calibrate on, and one to time and compare
_CPU_CHUNKS = (10, 30, 100)
GPU_CHUNK = 1024


@dataclasses.dataclass(frozen=True)
class Case:
    folder: Path
    """Holds the weights and the GEIs, and the network in the peers' formats."""
    train: bool
    size: int
    precision: str
    """"float32", "bfloat16" or "int8". A peer also has "int8 dense", for those layers alone."""
    on_gpu: bool
    screened: bool = False
    """Whether the product also frames and screens the picture, which no peer does."""

    def params(self) -> dict[str, dict[str, np.ndarray]]:
        """The weights, named as in Flax."""
        files = sorted(self.folder.glob("*.layer.npz"))
        return {file.name.partition(".")[0]: dict(np.load(file)) for file in files}

    def geis(self, name: str = "test") -> np.ndarray:
        """The walkers of the set "train" or "test"."""
        return np.load(self.folder / f"{name}.npy")

    def images(self) -> np.ndarray:
        geis = self.geis()
        return np.resize(geis, (self.size, *geis.shape[1:]))

    def file(self, suffix: str) -> Path:
        """Where a peer keeps the network in this precision."""
        return self.folder / f"{self.precision}.{suffix}"

    @property
    def exact(self) -> "Case":
        return dataclasses.replace(self, precision="float32")

    def ages(self) -> np.ndarray:
        return np.resize(RANKS[::7], self.size)


def predicting(case: Case, logits: Callable[[np.ndarray], np.ndarray], chunk: int) -> Side:
    """A peer that takes `chunk` images at once. All walkers are compared, in calls like those."""
    chunk, geis = min(chunk, case.size), case.geis()
    whole = np.resize(geis, (len(geis) + -len(geis) % chunk, *geis.shape[1:]))
    return Side(
        partial(in_chunks, logits, case.images(), chunk),
        lambda: in_chunks(logits, whole, chunk)[: len(geis)],
    )


def best_chunk(run: Callable[[np.ndarray], object], images: np.ndarray) -> int:
    """How many images a peer should take at once on a CPU, where small maps stay in cache."""
    sizes = {min(size, len(images)) for size in _CPU_CHUNKS}
    if len(sizes) == 1:
        return sizes.pop()
    return min(sizes, key=lambda size: timing.seconds(partial(run, images[:size])) / size)


def in_chunks(run: Callable[[np.ndarray], np.ndarray], images: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([run(images[at : at + size]) for at in range(0, len(images), size)])
