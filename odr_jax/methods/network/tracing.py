"""Traces a network without running it, to find faults in a user's code before training."""

import re

import jax
import jax.numpy as jnp
import numpy as np

from odr_jax.data.digests import combined_digest
from odr_jax.errors import InputError
from odr_jax.ordinal.objectives import Headed
from odr_jax.training.estimator import OBJECTIVE, Estimator

_BATCH = 3


def trace(estimator: Estimator, image_shape: tuple[int, ...]) -> str:
    """Checks the shapes of outputs, losses and ages, and returns a digest of the computation."""
    expected = estimator.objective.num_outputs(estimator.scale)

    def everything(images: jax.Array, labels: jax.Array, key: jax.Array) -> tuple:
        variables = estimator.init(key, image_shape)
        outputs = estimator.outputs(variables, images)
        _require_shape("module's outputs", outputs, (_BATCH, expected + estimator.gender_head))
        outputs = outputs[:, :expected]
        if isinstance(estimator.objective, Headed):
            outputs = estimator.objective.head(variables["params"][OBJECTIVE], outputs)
        losses = estimator.objective.loss(outputs, labels, estimator.scale)
        _require_shape("objective's losses", losses, (_BATCH,))
        ages = estimator.objective.decode(outputs, estimator.scale)
        _require_shape("objective's ages", ages, (_BATCH,))
        return ages, estimator.losses(variables, images, labels, labels, key)

    images = jnp.zeros((_BATCH, *image_shape), jnp.uint8)
    program = jax.make_jaxpr(everything)(images, jnp.zeros(_BATCH), jax.random.key(0))
    without_addresses = re.sub(r"0x[0-9a-f]+", "", str(program))
    return combined_digest([without_addresses, *(np.asarray(c).tobytes() for c in program.consts)])


def _require_shape(what: str, value: object, expected: tuple[int, ...]) -> None:
    found = getattr(value, "shape", type(value).__name__)
    if found != expected:
        raise InputError(
            f"For a batch of {_BATCH}, the {what} should have shape {expected}, not {found}."
        )
