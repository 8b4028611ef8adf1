"""The batch for any step, as a pure function of the seed and that step."""

import dataclasses
import functools
import math

import numpy as np
from jaxtyping import Float, Integer

from odr_jax.training.pictures import Pictures
from odr_jax.training.step import Batch


@dataclasses.dataclass(frozen=True)
class Examples:
    """Some rows of a dataset. `ages` and `males` cover all of it; `rows` picks from them."""

    pictures: Pictures
    ages: Float[np.ndarray, " all"]
    males: Float[np.ndarray, " all"]
    rows: Integer[np.ndarray, " n"]


@dataclasses.dataclass(frozen=True)
class Batches:
    """Every row once an epoch, in batches of `size` padded to `padded_size`."""

    examples: Examples
    size: int
    padded_size: int
    seed: int

    @property
    def per_epoch(self) -> int:
        return math.ceil(len(self.examples.rows) / self.size)

    def rows(self, step: int) -> Integer[np.ndarray, " n"]:
        epoch, place = divmod(step, self.per_epoch)
        order = _shuffled(len(self.examples.rows), self.seed, epoch)
        return self.examples.rows[order[place * self.size : (place + 1) * self.size]]

    def __getitem__(self, step: int) -> Batch:
        return self.part(step, slice(None))

    def part(self, step: int, places: slice) -> Batch:
        """Some places of the padded batch. Only their pictures are read."""
        real = self.rows(step)
        # Padding repeats real rows. It has no weight, but batch normalisation would see it.
        rows = np.resize(real, self.padded_size)[places]
        weights = (np.arange(self.padded_size)[places] < len(real)) / len(real)
        labels = self.examples.ages[rows], self.examples.males[rows], weights
        return Batch(self.examples.pictures[rows], *(x.astype(np.float32) for x in labels))


@functools.lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
