"""A trained network."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax.data.arguments import samples_from_inputs
from odr_jax.data.decoding import Decoded, decode
from odr_jax.data.samples import Sample
from odr_jax.data.screening import screen_picture
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Model
from odr_jax.methods.network import weights
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.streams import chunks, map_ahead
from odr_jax.training.estimator import Estimator, Variables
from odr_jax.training.inference import Inference, concatenate

_DECODERS = 2  # threads


class NetworkModel(Model):
    """Predicts on all the devices that JAX finds."""

    def __init__(
        self,
        blueprint: Blueprint,
        estimator: Estimator,
        variables: Variables,
        inference: Inference | None = None,
    ) -> None:
        self.blueprint, self.estimator = blueprint, estimator
        self.modalities, self.scale = (blueprint.image.modality,), blueprint.scale
        self.inference = inference or Inference(estimator.answer)
        self.variables = self.inference.devices.replicate(variables)

    @property
    def params(self) -> Variables:
        """The weights, as Flax's nested dictionary."""
        return self.variables["params"]

    def features(self, inputs: Any) -> Float[np.ndarray, "n features"]:
        """The last hidden layer's activations, for paths or pictures."""
        return self._rows(self._features, inputs)

    def outputs(self, inputs: Any) -> Float[np.ndarray, "n outputs"]:
        """What the objective decodes: under the ODL, a logit for each of the scale's thresholds."""
        return self._rows(self.inference, inputs).outputs

    def predict_pixels(self, images: UInt8[np.ndarray, "n h w c"]) -> Predictions:
        """Answers for pictures that already have the model's size."""
        answers = self.inference(self.variables, images)
        return Predictions.of(answers.age, answers.male)

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        for chunk in self._decode(samples, labelled):
            predictions = self.predict_pixels(chunk.images)
            yield Answered(chunk.samples, predictions, chunk.problems, int(chunk.faceless.sum()))

    def embed(self, samples: Sequence[Sample]) -> np.ndarray | None:
        chunks = self._decode(samples, labelled=True)
        try:
            return concatenate([self._features(self.variables, chunk.images) for chunk in chunks])
        except InputError:  # a user's module need not show any
            return None

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = dataclasses.asdict(self.blueprint)
        probe = {"probe": self._probe().tolist()} if self.blueprint.is_custom else {}
        return fields | probe, weights.to_arrays(self.variables)

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        blueprint = Blueprint.from_json({k: v for k, v in fields.items() if k != "probe"})
        estimator = blueprint.estimator(**custom)
        if not blueprint.is_custom:
            return cls(blueprint, estimator, weights.from_arrays(arrays))
        shapes = estimator.shapes(blueprint.image.shape)
        model = cls(blueprint, estimator, weights.from_arrays(arrays, like=shapes))
        # The tolerance leaves room for an accelerator's arithmetic.
        if np.abs(model._probe() - fields["probe"]).max() > 0.05 * np.abs(fields["probe"]).max():
            raise InputError(
                "The module given is not the one that was trained: its outputs differ."
            )
        return model

    def __repr__(self) -> str:
        count = weights.count(self.variables)
        name = self.blueprint.network["custom"] or type(self.estimator.module).__name__
        image, ranks = self.blueprint.image, self.scale.ranks
        return (
            f"<{name}: {count:,} parameters, {image.modality} at {image.height}×{image.width}, "
            f"ages {ranks[0]:g} to {ranks[-1]:g}>"
        )

    @functools.cached_property
    def _features(self) -> Inference:
        return Inference(self.estimator.features, self.inference.devices)

    def _probe(self) -> np.ndarray:
        """The outputs for a fixed picture, by which a user's module is known again."""
        shape = self.blueprint.image.shape
        picture = (np.arange(np.prod(shape)) * 37 % 256).astype(np.uint8).reshape(1, *shape)
        return self.inference(self.variables, picture).outputs[0].astype(float)

    def _decode(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Decoded]:
        check = (
            None
            if labelled
            else functools.partial(screen_picture, expects_gei=self.blueprint.expects_gei)
        )
        decoder = functools.partial(decode, image_format=self.blueprint.image, check=check)
        return map_ahead(decoder, chunks(samples, self.inference.chunk_size), _DECODERS)

    def _rows(self, forward: Inference, inputs: Any) -> Any:
        results = []
        for chunk in self._decode(samples_from_inputs(self.modalities, inputs)):
            raise_if_any(list(chunk.problems.values()))
            results.append(forward(self.variables, chunk.images))
        if not results:
            raise InputError("No pictures were given.")
        return concatenate(results)
