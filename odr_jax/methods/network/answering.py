"""From pictures to predictions around a network's forward pass, without importing Flax."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import UInt8

from odr_jax.data.decoding import Decoded
from odr_jax.data.samples import Sample
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Model
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.methods.pictures import decoded
from odr_jax.methods.uncertainty import Calibration, with_distribution

_LONG_STREAM = 3  # chunks; after these, padding the last costs less than compiling for its size


class Answering(Model):
    chunk_size: int
    """How many pictures to decode for one forward pass."""

    def __init__(self, blueprint: Blueprint, calibration: Calibration | None) -> None:
        self.blueprint, self.scale = blueprint, blueprint.scale
        self.modalities = (blueprint.image.modality,)
        self.calibration, self.coverage = calibration, calibration.coverage if calibration else None

    def predict_pixels(self, images: UInt8[np.ndarray, "n h w c"]) -> Predictions:
        """Answers for pictures that already have the model's size."""
        ages, males, _, exceedance = self._forward(images)
        predictions = Predictions.of(ages, males)
        if exceedance is not None:
            predictions = with_distribution(predictions, exceedance, self.scale)
        return self.calibration(predictions) if self.calibration else predictions

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        pads = len(samples) > _LONG_STREAM * self.chunk_size
        for chunk in self._decode(samples, labelled):
            count, *shape = chunk.images.shape
            images = np.resize(chunk.images, (self.chunk_size, *shape)) if pads else chunk.images
            predictions = self.predict_pixels(images)[:count]
            yield Answered(chunk.samples, predictions, chunk.problems, int(chunk.faceless.sum()))

    @abc.abstractmethod
    def _forward(self, images: UInt8[np.ndarray, "n h w c"]) -> Any:
        """The fields of `Answers`, in NumPy."""

    def _decode(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Decoded]:
        blueprint = self.blueprint
        return decoded(samples, blueprint.image, self.chunk_size, blueprint.expects_gei, labelled)
