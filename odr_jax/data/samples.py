"""A sample, and the dataset that every layout is read into."""

import collections
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

GEI, FACE, SPEECH = MODALITIES = ("gei", "face", "speech")
FEMALE, MALE = "female", "male"
TRAIN, VALIDATION, TEST = "train", "validation", "test"


class Sound(NamedTuple):
    """Mono audio, and its samples a second."""

    samples: np.ndarray
    rate: int


Source = Path | np.ndarray | Image | Sound | Callable[[], np.ndarray]
"""A file, its content in memory, or a function that fetches pixels when they are needed."""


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
    landmarks: Path | None = None
    """A .pts file that says where the face's eyes are."""
    channel: int | None = None
    """The recording's channel that holds this person, counted from 0."""
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """A manifest's other cells."""
    origin: str = ""
    """Where a user would look for the sample: a line of a table, if it has one."""
    digests: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """A hash of each input's content, once the sample is accepted for training or scoring."""

    def problem(self, cause: object) -> str:
        """A message that names this sample's place, and what is wrong with it."""
        place = self.origin or self.id
        named = str(cause).startswith((f"{place} ", f"{place}: ", f"{place}{os.sep}"))
        return str(cause) if named else f"{place}: {cause}"


@dataclasses.dataclass
class Dataset:
    """What a reader found: samples, faults to cure, and rows set aside, counted by reason."""

    samples: list[Sample] = dataclasses.field(default_factory=list)
    problems: list[str] = dataclasses.field(default_factory=list)
    left_out: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    simulated: bool = False
    identities_known: bool = True

    def keep(self, wanted: Callable[[Sample], bool], otherwise: str) -> None:
        """Leaves out the samples that are not wanted, and counts them under a reason."""
        kept = [sample for sample in self.samples if wanted(sample)]
        if len(kept) < len(self.samples):
            self.left_out[otherwise] += len(self.samples) - len(kept)
        self.samples = kept


def ages_of(samples: Sequence[Sample]) -> np.ndarray:
    return np.array([sample.age for sample in samples], float)


def males_of(samples: Sequence[Sample]) -> np.ndarray:
    """1 for male, 0 for female, and NaN where the gender is not known."""
    return np.array(
        [sample.gender == MALE if sample.gender else np.nan for sample in samples], float
    )
