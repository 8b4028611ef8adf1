"""Builds the module and the objective: built-in ones from their settings, or the user's own."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from odr_jax.errors import InputError
from odr_jax.models import CNN, GLCNN
from odr_jax.ordinal import Objective
from odr_jax.ordinal.objectives import OBJECTIVES
from odr_jax.training.estimator import mode_arguments

NETWORKS = {"glcnn": GLCNN, "cnn": CNN}


class WithHead(nn.Module):
    """A linear layer on top of a module that gives features."""

    body: nn.Module
    num_outputs: int

    @nn.compact
    def __call__(self, images: Float[Array, "n h w c"], train: bool = False) -> Float[Array, "n k"]:
        features = self.body(images, **mode_arguments(self.body, train)).reshape(len(images), -1)
        self.sow("intermediates", "features", features)
        return nn.Dense(self.num_outputs, name="head")(features)


def build_module(
    settings: Mapping[str, Any], custom: Any, age_outputs: int, gender_head: bool
) -> nn.Module:
    """A module whose outputs are the objective's, followed by the gender logit if there is one."""
    if custom is None:
        network = NETWORKS[settings["name"]]
        custom = network(**{**_own_fields(network, settings), "num_outputs": age_outputs})
    if not callable(custom):
        raise InputError(f"The module must be a Flax Linen module or its class, not {custom!r}.")
    make = custom.clone if isinstance(custom, nn.Module) else custom
    accepted = inspect.signature(type(custom) if isinstance(custom, nn.Module) else custom)
    if "num_outputs" not in accepted.parameters:
        return WithHead(make(), age_outputs + gender_head)
    if "gender_head" in accepted.parameters:
        return make(num_outputs=age_outputs, gender_head=gender_head)
    return make(num_outputs=age_outputs + gender_head)


def build_objective(settings: Mapping[str, Any], custom: Any) -> Objective:
    if custom is None:
        built_in = OBJECTIVES[settings["name"]]
        return built_in(**_own_fields(built_in, settings))
    objective = custom() if isinstance(custom, type) else custom
    if not isinstance(objective, Objective):
        raise InputError(
            "An objective needs the methods num_outputs(scale), loss(outputs, ages, scale) and "
            "decode(outputs, scale). To change only the loss, subclass odr_jax.ordinal.ODL."
        )
    return objective


def _own_fields(cls: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    names = {field.name for field in dataclasses.fields(cls)} - {"name"}
    # JSON turns tuples into lists, and a module's fields must be hashable.
    return {k: tuple(v) if isinstance(v, list) else v for k, v in settings.items() if k in names}
