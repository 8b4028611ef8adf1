"""A trained network."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Float, UInt8

from odr_jax.data.arguments import samples_from_inputs
from odr_jax.data.decoding import Decoded, decode
from odr_jax.data.samples import Sample
from odr_jax.data.screening import screen
from odr_jax.data.streams import chunks, map_ahead
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Model
from odr_jax.methods.network.blueprint import Blueprint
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
        """The last hidden layer's activations, for the same inputs as `predict` takes."""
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

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return dataclasses.asdict(self.blueprint), jax.device_get(_by_path(self.variables))

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        blueprint = Blueprint.from_json(fields)
        estimator = blueprint.estimator(**custom)
        if any(part is not None for part in custom.values()):
            _require_same_shapes(estimator, blueprint, arrays)
        variables = {"params": {}} | traverse_util.unflatten_dict(arrays, sep="/")
        return cls(blueprint, estimator, variables)

    def __repr__(self) -> str:
        weights = sum(leaf.size for leaf in jax.tree.leaves(self.params))
        name = self.blueprint.network["custom"] or type(self.estimator.module).__name__
        image, ranks = self.blueprint.image, self.scale.ranks
        return (
            f"<{name}: {weights:,} parameters, {image.modality} at {image.height}×{image.width}, "
            f"ages {ranks[0]:g} to {ranks[-1]:g}>"
        )

    @functools.cached_property
    def _features(self) -> Inference:
        return Inference(self.estimator.features, self.inference.devices)

    def _decode(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Decoded]:
        check = functools.partial(screen, expects_gei=self.blueprint.expects_gei, labelled=labelled)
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


def _by_path(variables: Variables) -> dict[str, Any]:
    return traverse_util.flatten_dict(variables, sep="/")


def _require_same_shapes(
    estimator: Estimator, blueprint: Blueprint, arrays: dict[str, np.ndarray]
) -> None:
    shapes = jax.eval_shape(lambda: estimator.init(jax.random.key(0), blueprint.image.shape))
    built = {path: leaf.shape for path, leaf in _by_path(shapes).items()}
    saved = {path: array.shape for path, array in arrays.items()}
    for path in sorted(built.keys() | saved.keys()):
        if built.get(path) != saved.get(path):
            raise InputError(
                f"The module and objective given are not those that were trained: {path} has "
                f"shape {built.get(path)} in them and {saved.get(path)} in the run."
            )
