"""Builds the module and the objective: built-in ones from their settings, or the user's own."""

import copy
import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from odr_jax.registry import OBJECTIVES, network_class, objective_class
from odr_jax.custom import name_of
from odr_jax.errors import InputError
from odr_jax.models import CNN
from odr_jax.ordinal import Objective
from odr_jax.training.estimator import mode_arguments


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
    named = network_class(settings["name"])
    custom = named if custom is None else custom
    if not callable(custom):
        raise InputError(f"The module must be a Flax Linen module or its class, not {custom!r}.")
    accepted = inspect.signature(type(custom) if isinstance(custom, nn.Module) else custom)
    sizes: dict[str, Any] = {"num_outputs": age_outputs + gender_head}
    if "gender_head" in accepted.parameters:
        sizes = {"num_outputs": age_outputs, "gender_head": gender_head}
    if "num_outputs" not in accepted.parameters:
        return WithHead(_instance(custom), age_outputs + gender_head)
    module = custom.clone(**sizes) if isinstance(custom, nn.Module) else _instance(custom, **sizes)
    return module.clone(
        **_unset_fields(module, CNN if isinstance(module, CNN) else named, settings)
    )


def build_objective(settings: Mapping[str, Any], custom: Any) -> Objective:
    chosen = objective_class(settings["name"]) if custom is None else custom
    objective = copy.copy(_instance(chosen))
    for built_in in map(objective_class, OBJECTIVES):
        for name, value in _unset_fields(objective, built_in, settings).items():
            object.__setattr__(objective, name, value)  # it may be frozen, or have its own __init__
    if not isinstance(objective, Objective):
        raise InputError(
            "An objective needs the methods num_outputs(scale), loss(outputs, ages, scale) and "
            "decode(outputs, scale). To change only the loss, subclass odr_jax.ordinal.ODL."
        )
    return objective


def _instance(part: Any, **arguments: Any) -> Any:
    if isinstance(part, nn.Module | Objective) and not isinstance(part, type):
        return part
    try:
        return part(**arguments)
    except TypeError as error:
        raise InputError(f"{name_of(part)} cannot be built: {error}. Pass an instance.") from error


def _unset_fields(part: Any, built_in: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The config's values for the fields that a built-in part, or a subclass, leaves at default."""
    fields = dataclasses.fields(built_in) if isinstance(part, built_in) else ()
    names = {f.name for f in fields if getattr(part, f.name) == f.default} - {"name", "gender_head"}
    # JSON turns tuples into lists, and a module's fields must be hashable.
    return {k: tuple(v) if isinstance(v, list) else v for k, v in settings.items() if k in names}
