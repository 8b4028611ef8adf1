"""A sample, and the dataset that every layout is read into."""

import collections
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL.Image import Image

MODALITIES = ("gei", "face")
FEMALE, MALE = "female", "male"
TRAIN, VALIDATION, TEST = "train", "validation", "test"

Source = Path | np.ndarray | Image | Callable[[], np.ndarray]
"""A file, pixels in memory, or a function that fetches the array when it is needed."""


@dataclasses.dataclass(slots=True)
class Sample:
    """One observation of one person."""

    id: str
    inputs: Mapping[str, Source]
    """A source for each modality that the sample has."""
    subject: str | None = None
    age: float | None = None
    gender: str | None = None
    split: str | None = None
    """The part that the dataset itself puts the sample in, if it does."""
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """A manifest's other cells."""
    origin: str = ""
    """Where a user would look for the sample: a line of a table, if it has one."""
    digest: str = ""
    """A hash of the input's content, once the sample is accepted for training or scoring."""

    def problem(self, cause: object) -> str:
        """A message that names this sample's place, and what is wrong with it."""
        return f"{self.origin or self.id}: {cause}"


@dataclasses.dataclass
class Dataset:
    """What a reader found: samples, faults to cure, and rows set aside, counted by reason."""

    samples: list[Sample] = dataclasses.field(default_factory=list)
    problems: list[str] = dataclasses.field(default_factory=list)
    left_out: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    simulated: bool = False

    def keep(self, wanted: Callable[[Sample], bool], otherwise: str) -> None:
        """Leaves out the samples that are not wanted, and counts them under a reason."""
        kept = [sample for sample in self.samples if wanted(sample)]
        if len(kept) < len(self.samples):
            self.left_out[otherwise] += len(self.samples) - len(kept)
        self.samples = kept
