"""What every method and every fitted model offers, so that the rest is written once."""

import abc
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from jaxtyping import Integer

from odr_jax.data.arguments import samples_from_inputs, samples_from_named
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import Predictions

Rows = Integer[np.ndarray, " _"]
Prepared = TypeVar("Prepared")


class Answered(NamedTuple):
    """A run of samples. One that could not be answered has its place in `problems`."""

    samples: Sequence[Sample]
    predictions: Predictions
    problems: Mapping[int, str]
    faceless: int = 0
    """How many photos were used whole, because no face was found in them."""


class Model(abc.ABC):
    """A fitted method. It needs neither its config nor its training data."""

    modalities: tuple[str, ...]
    """Any one of them is enough for an answer."""
    coverage: float | None = None
    """The share of true ages that its ranges should hold, if it gives ranges."""

    def predict(self, inputs: Any = None, **by_modality: Any) -> Predictions:
        """Answers for paths, pictures or (samples, rate) pairs: one of them, or many.

        Inputs of the same people in several modalities are named, as in `face=..., speech=...`.
        """
        if (inputs is None) == (not by_modality):
            raise InputError("Give the inputs either as the first argument or by modality.")
        if by_modality:
            return self.answer(samples_from_named(self.modalities, by_modality)).predictions
        return self.answer(samples_from_inputs(self.modalities, inputs)).predictions

    def answer(self, samples: Sequence[Sample], labelled: bool = False) -> Answered:
        """An answer for every sample, or one error that lists those that have none."""
        parts = list(self.stream(samples, labelled))
        raise_if_any([problem for part in parts for problem in part.problems.values()])
        predictions = Predictions.concatenate([part.predictions for part in parts])
        return Answered(samples, predictions, {}, sum(part.faceless for part in parts))

    @abc.abstractmethod
    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        """Answers in order, a few at a time. As in training, `labelled` ones go unscreened."""

    def lacking(self, samples: Sequence[Sample]) -> dict[int, str]:
        """A problem for each sample that has none of the modalities, by its place."""
        cause = f"it has no {' or '.join(self.modalities)}, which the model needs."
        return {
            place: sample.problem(cause)
            for place, sample in enumerate(samples)
            if sample.inputs.keys().isdisjoint(self.modalities)
        }

    def embed(self, samples: Sequence[Sample]) -> np.ndarray | None:
        """A feature vector for each labelled sample, if the model has such a thing to show."""
        return None

    @abc.abstractmethod
    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON and the arrays that `restore` takes."""

    @classmethod
    @abc.abstractmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        """The exported model. `custom` holds the user's own module and objective."""


@dataclasses.dataclass(frozen=True)
class Fitted:
    model: Model
    details: dict[str, Any] = dataclasses.field(default_factory=dict)
    """For metrics.json: the history of the epochs, or the settings that validation chose."""


class Method(abc.ABC, Generic[Prepared]):
    """`train`, `validation` and `rows` index the samples that were prepared."""

    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        """`config` has been checked, and `modalities` are those that the data offers."""
        self.config = config
        self.modalities = modalities
        """Those that fitting uses."""
        self.answers_from = modalities
        """Those that the model takes."""
        self.faceless = 0
        """How many photos `prepare` used whole."""

    @abc.abstractmethod
    def prepare(self, samples: Sequence[Sample]) -> Prepared:
        """The work that is done once and without looking at labels: decoding, features."""

    def check(self, prepared: Prepared, train: Rows, validation: Rows) -> None:
        """Raises an `InputError` if a fit on these rows could not start."""

    def other_inputs(self, prepared: Prepared, train: Rows) -> dict[str, str]:
        """Digests, by name, of whatever decides the result besides the config and the samples."""
        return {}

    @abc.abstractmethod
    def fit(self, prepared: Prepared, train: Rows, validation: Rows, folder: Path) -> Fitted:
        """Fits a model. It may keep its progress in `folder`, and carry on from there."""

    @abc.abstractmethod
    def predict(self, model: Any, prepared: Prepared, rows: Rows) -> Predictions:
        """What `model.predict` would answer, without preparing the samples again."""


def subsets(modalities: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Each set of inputs that a sample may have, ending with all of them."""
    for size in range(1, len(modalities) + 1):
        yield from itertools.combinations(modalities, size)
