"""What every method and every fitted model offers, so that the rest is written once."""

import abc
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from jaxtyping import Integer

from odr_jax.data.arguments import samples_from_arguments
from odr_jax.data.samples import Sample
from odr_jax.errors import raise_if_any
from odr_jax.evaluation.predictions import Predictions

Rows = Integer[np.ndarray, " _"]
Prepared = TypeVar("Prepared")
Inputs = str | os.PathLike | np.ndarray | Sequence[Any]


class Answered(NamedTuple):
    """A run of samples. One that could not be answered has its place in `problems`."""

    samples: Sequence[Sample]
    predictions: Predictions
    problems: Mapping[int, str]


class Model(abc.ABC):
    """A fitted method. It needs neither its config nor its training data."""

    modality: str

    def predict(self, inputs: Inputs | None = None, **modalities: Inputs) -> Predictions:
        """Ages and genders for paths or arrays, given alone or by modality, as in `face=...`."""
        return self.predict_samples(samples_from_arguments(self.modality, inputs, modalities))

    def predict_samples(self, samples: Sequence[Sample]) -> Predictions:
        """An answer for every sample, or one error that lists those that have none."""
        parts = list(self.stream(samples))
        raise_if_any([problem for part in parts for problem in part.problems.values()])
        return Predictions.concatenate([part.predictions for part in parts])

    @abc.abstractmethod
    def stream(self, samples: Sequence[Sample]) -> Iterator[Answered]:
        """Answers in the samples' order, a few at a time."""

    @abc.abstractmethod
    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON and the arrays from which the method's `restore` makes this model again."""


@dataclasses.dataclass(frozen=True)
class Fitted:
    model: Model
    history: list[dict[str, float]]
    """A record for each epoch, if the method has epochs."""


class Method(Protocol[Prepared]):
    """Made from a checked config. `train`, `validation` and `rows` index the prepared samples."""

    def prepare(self, samples: Sequence[Sample]) -> Prepared:
        """The work that is done once and without looking at labels, such as decoding."""

    def check(self, prepared: Prepared, train: Rows) -> dict[str, str]:
        """Raises an `InputError` if a fit could not start. Returns digests of the user's code."""

    def fit(self, prepared: Prepared, train: Rows, validation: Rows, folder: Path) -> Fitted:
        """Fits a model. It may keep its progress in `folder`, and carry on from there."""

    def predict(self, model: Any, prepared: Prepared, rows: Rows) -> Predictions:
        """What `model.predict` would answer, without preparing the samples again."""
