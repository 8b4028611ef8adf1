"""A trained network."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax.data.arguments import samples_from_inputs
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError, raise_if_any
from odr_jax.methods import trees
from odr_jax.methods.network import weights
from odr_jax.methods.network.answering import Answering
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.methods.uncertainty import Calibration
from odr_jax.training.estimator import Answers, Estimator, Variables
from odr_jax.training.inference import Inference, concatenate


class NetworkModel(Answering):
    """Predicts on all the devices that JAX finds."""

    def __init__(
        self,
        blueprint: Blueprint,
        estimator: Estimator,
        variables: Variables,
        calibration: Calibration | None = None,
        inference: Inference | None = None,
    ) -> None:
        super().__init__(blueprint, calibration)
        self.estimator, self.inference = estimator, inference or Inference(estimator.answer)
        self.chunk_size = self.inference.chunk_size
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

    def embed(self, samples: Sequence[Sample]) -> np.ndarray | None:
        images = np.concatenate([chunk.images for chunk in self._decode(samples, labelled=True)])
        try:
            return self._features.in_one_size(self.variables, images)
        except InputError:  # a user's module need not show any
            return None

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = dataclasses.asdict(self.blueprint)
        fields["calibration"] = self.calibration and dataclasses.asdict(self.calibration)
        if self.blueprint.is_custom:
            fields["probe"] = self._probe().tolist()
        return fields, trees.to_arrays(self.variables)

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        blueprint = Blueprint.from_json(fields)
        estimator = blueprint.estimator(**custom)
        variables = trees.from_arrays(arrays)
        calibration = Calibration.from_json(fields.get("calibration"))  # format 1 has none
        if not blueprint.is_custom:
            return cls(blueprint, estimator, variables, calibration)
        variables = weights.conformed(variables, like=estimator.shapes(blueprint.image.shape))
        model = cls(blueprint, estimator, variables, calibration)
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

    def _forward(self, images: UInt8[np.ndarray, "n h w c"]) -> Answers:
        return self.inference(self.variables, images)

    def _rows(self, forward: Inference, inputs: Any) -> Any:
        results = []
        for chunk in self._decode(samples_from_inputs(self.modalities, inputs)):
            raise_if_any(list(chunk.problems.values()))
            results.append(forward(self.variables, chunk.images))
        if not results:
            raise InputError("No pictures were given.")
        return concatenate(results)
