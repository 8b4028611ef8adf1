"""The saved form of both baselines: a weighted sum of RBF bumps over reduced pictures."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import Sample
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Model
from odr_jax.methods.pictures import decoded

CHUNK = 256


class Reduction(NamedTuple):
    """Principal components of the pixels."""

    mean: Float[np.ndarray, " pixels"]
    axes: Float[np.ndarray, "components pixels"]

    def __call__(self, images: UInt8[np.ndarray, "n h w c"]) -> Float[np.ndarray, "n components"]:
        return ((images.reshape(len(images), -1) - self.mean) @ self.axes.T).astype(float)


class Expansion(NamedTuple):
    """bias + Σ weight · exp(-gamma · |x - landmark|²)."""

    landmarks: Float[np.ndarray, "landmarks components"]
    weights: Float[np.ndarray, " landmarks"]
    gamma: float
    bias: float

    def __call__(self, points: Float[np.ndarray, "n components"]) -> Float[np.ndarray, " n"]:
        lengths = (points**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        kernel = np.exp(-self.gamma * (lengths - 2 * points @ self.landmarks.T))
        return kernel @ self.weights + self.bias


@dataclasses.dataclass(repr=False)
class NystroemModel(Model):
    image: ImageFormat
    expects_gei: bool
    age_range: tuple[float, float]
    """Of the training samples. Answers are kept inside it."""
    reduction: Reduction
    expansion: Expansion

    def __post_init__(self) -> None:
        self.modalities = (self.image.modality,)

    def predict_pixels(self, images: UInt8[np.ndarray, "n h w c"]) -> Predictions:
        return Predictions.of(np.clip(self.expansion(self.reduction(images)), *self.age_range))

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        for chunk in decoded(samples, self.image, CHUNK, self.expects_gei, labelled):
            predictions = self.predict_pixels(chunk.images)
            yield Answered(chunk.samples, predictions, chunk.problems, int(chunk.faceless.sum()))

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {
            "image": dataclasses.asdict(self.image),
            "expects_gei": self.expects_gei,
            "age_range": self.age_range,
        }
        parts = self.reduction._asdict() | self.expansion._asdict()
        return fields, {name: np.asarray(part) for name, part in parts.items()}

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, Any], **custom: Any) -> Self:
        return cls(
            ImageFormat(**fields["image"]),
            fields["expects_gei"],
            fields["age_range"],
            Reduction(*(arrays[name] for name in Reduction._fields)),
            Expansion(*(arrays[name] for name in Expansion._fields)),
        )

    def __repr__(self) -> str:
        image, (youngest, oldest) = self.image, self.age_range
        return (
            f"<RBF regression: {len(self.expansion.landmarks):,} landmarks, {image.modality} at "
            f"{image.height}×{image.width}, ages {youngest:g} to {oldest:g}>"
        )
