"""A dataset's inputs as arrays, and padded batches of them for any step."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Integer, Shaped

from odr_jax.data.dataset import Dataset
from odr_jax.errors import InputError
from odr_jax.inputs import Preprocessor
from odr_jax.parallel import pad, prefetch_map


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Labels beside arrays: all that a method is fitted on, or a model answers."""

    dataset: Dataset
    arrays: Mapping[str, Any]
    """By the preprocessor's names, with zeros where a sample lacks the modality.

    One may lie on disk. It has a `shape`, and indexing it with an array of rows reads those.
    """
    findings: Mapping[str, Shaped[np.ndarray, " n"]]
    """Beside each array, as `Prepared` has them."""
    preprocessor: Preprocessor | None = None
    """The one that made the arrays."""
    _shared: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False)

    @classmethod
    def of(cls, dataset: Dataset, preprocessor: Preprocessor) -> Self:
        """Through the cache. One `InputError` lists the rows that cannot be read."""
        prepared = preprocessor.cached(dataset.inputs)
        dataset.raise_for(prepared.problems)
        return cls(dataset, *prepared, preprocessor)

    def take(self, rows: Integer[np.ndarray, " m"]) -> Self:
        """Those rows alone. Nothing is read."""
        arrays = {name: array.take(rows, axis=0) for name, array in self.arrays.items()}
        return self._part(rows, arrays)

    def read(self, rows: Integer[np.ndarray, " m"]) -> Self:
        """Those rows alone, in memory."""
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return self._part(rows, arrays)

    def refitted(self, preprocessor: Preprocessor) -> Self:
        """Under another fit of the preprocessor: these same examples, if no array changes."""
        old, inputs = self.preprocessor, self.dataset.inputs
        alike = old and preprocessor.treats_alike(old, inputs, self.arrays)
        return self if alike else self.of(self.dataset, preprocessor)

    def shared(self, build: Callable[..., Any], *arguments: Any) -> Any:
        """`build(self, *arguments)`, computed once for all the folds that fit on these arrays."""
        if (build, arguments) not in self._shared:
            self._shared[build, arguments] = build(self, *arguments)
        return self._shared[build, arguments]

    def vectors(self, name: str) -> Float[np.ndarray, "n length"]:
        """One kind of features for all the samples, in memory. The folds share them."""
        return self.shared(_in_memory, name)

    def _part(self, rows: Integer[np.ndarray, " m"], arrays: Mapping[str, Any]) -> Self:
        findings = {name: x[rows] for name, x in self.findings.items()}
        return type(self)(self.dataset[rows], arrays, findings, self.preprocessor)


class Batch(NamedTuple):
    """Rows padded to a fixed size: NumPy arrays on the host, and JAX's within a step."""

    inputs: Shaped[np.ndarray, "n ..."]
    """Pictures are uint8 [n, height, width, channels]."""
    age_bounds: Float[np.ndarray, "n 2"]
    males: Float[np.ndarray, " n"]
    """1, 0, or NaN where the gender is not known."""
    weights: Float[np.ndarray, " n"]
    """Each row's share of the loss. They sum to one over all devices, and padding has none."""

    @property
    def ages(self) -> Any:
        """In years: the middle of the bounds."""
        return self.age_bounds.mean(axis=-1)

    @property
    def mask(self) -> Any:
        """False for the padding."""
        return self.weights > 0


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Batches:
    """Every row once an epoch. A batch is a pure function of the seed and its step."""

    inputs: Any
    dataset: Dataset
    size: int
    epochs: int = 1
    seed: int | None = 0
    """With None, the rows keep their order."""
    devices: int = 1

    @property
    def per_epoch(self) -> int:
        return math.ceil(len(self.dataset) / self.size)

    @property
    def padded_size(self) -> int:
        """The smallest from `size` up that the devices can share equally."""
        return math.ceil(self.size / self.devices) * self.devices

    def rows(self, step: int) -> Integer[np.ndarray, " n"]:
        """Those of the dataset that a step takes, without the padding."""
        epoch, place = divmod(range(len(self))[step], self.per_epoch)
        return _order(len(self.dataset), self.seed, epoch)[place * self.size :][: self.size]

    def part(self, step: int, places: slice) -> Batch:
        """Some places of a padded batch, such as one process's. Only their inputs are read."""
        real = self.rows(step)
        rows, weights = pad(real, self.padded_size)[places], self.dataset.weights[real]
        weights = np.pad(weights / weights.sum(), (0, self.padded_size - len(real)))
        labels = self.dataset[rows]
        columns = labels.closed_bounds, labels.males, weights[places]
        return Batch(self.inputs[rows], *(column.astype(np.float32) for column in columns))

    def __getitem__(self, step: int) -> Batch:
        if isinstance(step, slice):
            raise InputError("Batches are taken one step at a time: batches[step] for step in ...")
        return self.part(step, slice(None))

    def __len__(self) -> int:
        return self.epochs * self.per_epoch

    def __iter__(self) -> Iterator[Batch]:
        return prefetch_map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} batches of {self.padded_size:,}, from {self.dataset}>"


def batches(
    dataset: Dataset,
    preprocessor: Preprocessor | None,
    batch_size: int,
    *,
    epochs: int = 1,
    seed: int | None = 0,
    devices: int = 1,
) -> Batches:
    """Padded, masked batches, which can be iterated over or indexed by step.

    Args:
        dataset: The samples. None is dropped: an epoch's last batch is padded.
        preprocessor: Gives one array a sample. With None, the inputs are arrays already, of any
            one shape, and are used as they are.
        batch_size: Over all devices.
        epochs: How many times each sample is taken.
        seed: Fixes the order, which is new in each epoch. With None it is the dataset's.
        devices: The batch is padded further, so that this many can share it equally.
    """
    if min(len(dataset), batch_size, epochs, devices) < 1:
        raise InputError(
            f"There are no batches of {batch_size} for {len(dataset)} samples, {epochs} epochs and "
            f"{devices} devices. Each must be at least 1."
        )
    if seed is not None:
        unlabelled = np.flatnonzero(np.isnan(dataset.ages))
        dataset.raise_for(
            dict.fromkeys(unlabelled, "no age to train on. To score, pass seed=None.")
        )
    names = list(preprocessor.pipelines if preprocessor else dataset.inputs)
    if len(names) != 1:
        raise InputError(f"A batch holds one kind of input, not {names}. Give one preprocessor.")
    (modality,) = preprocessor.modalities if preprocessor else names
    dataset.raise_for(dict.fromkeys(np.flatnonzero(~dataset.has(modality)), f"no {modality}."))
    if preprocessor:
        (inputs,) = Examples.of(dataset, preprocessor).arrays.values()
    else:
        sources = [x.source for x in dataset.inputs[modality]]
        if len({getattr(source, "shape", None) for source in sources} | {None}) != 2:
            raise InputError("The inputs are not arrays of one shape. Give a preprocessor.")
        inputs = np.stack(sources)
    return Batches(inputs, dataset, min(batch_size, len(dataset)), epochs, seed, devices)


def _in_memory(examples: Examples, name: str) -> np.ndarray:
    return np.asarray(examples.arrays[name])


@functools.lru_cache(maxsize=2)
def _order(count: int, seed: int | None, epoch: int) -> np.ndarray:
    if seed is None:
        return np.arange(count)
    return np.random.default_rng([seed, epoch]).permutation(count)
