"""What the product and its peers share in one row of the GL-CNN benchmark. It imports neither."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import timing

RANKS = np.arange(2.0, 91.0, dtype=np.float32)  # the ages in OULP-Age
RATE, BETAS, WEIGHT_DECAY = 1e-4, (0.5, 0.999), 1e-5
CHECKED = 4  # samples whose losses are compared before training
_CPU_CHUNKS = (10, 30, 100)
GPU_CHUNK = 1024


@dataclasses.dataclass(frozen=True)
class Case:
    folder: Path
    """Holds the weights and the GEIs, and the network as ONNX."""
    train: bool
    size: int
    precision: str
    on_gpu: bool

    def params(self) -> dict[str, dict[str, np.ndarray]]:
        """The weights, named as in Flax."""
        files = sorted(self.folder.glob("*.layer.npz"))
        return {file.name.partition(".")[0]: dict(np.load(file)) for file in files}

    def images(self) -> np.ndarray:
        geis = np.load(self.folder / "geis.npy")
        return np.resize(geis, (self.size, *geis.shape[1:]))

    def ages(self) -> np.ndarray:
        return np.resize(RANKS[::7], self.size)


def best_chunk(run: Callable[[np.ndarray], object], images: np.ndarray) -> int:
    """How many images a peer should take at once on a CPU, where small maps stay in cache."""
    sizes = {min(size, len(images)) for size in _CPU_CHUNKS}
    if len(sizes) == 1:
        return sizes.pop()
    return min(sizes, key=lambda size: timing.seconds(partial(run, images[:size])) / size)


def in_chunks(run: Callable[[np.ndarray], np.ndarray], images: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([run(images[at : at + size]) for at in range(0, len(images), size)])
