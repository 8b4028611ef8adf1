"""Builds the module and the objective: built-in ones from their settings, or the user's own."""

import copy
import dataclasses
import inspect
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float

from odr_jax import registry
from odr_jax.constants import IMAGENET_PIXELS, SIGLIP_PIXELS
from odr_jax.custom import name_of
from odr_jax.errors import InputError
from odr_jax.models import GLCNN, VGG16
from odr_jax.ordinal import Objective
from odr_jax.storage import combined_digest
from odr_jax.training.step import mode_arguments


class Backbone(NamedTuple):
    place: tuple[str, ...]
    """Of the pretrained weights among the module's."""
    pixels: tuple[Any, Any]


BACKBONES = {
    "vgg16": Backbone((), IMAGENET_PIXELS),
    "dinov2": Backbone(("encoder",), IMAGENET_PIXELS),
    "siglip": Backbone(("encoder",), SIGLIP_PIXELS),
}

_OF_THE_RUN = {
    "network": ("name", "custom", "pretrained", "precision", "gender_head", "mirror"),
    "objective": ("name", "custom", "gender_weight"),
}
"""The settings in each section that are no field of its part."""
_MOST_VALUES_SHOWN = 32


class WithHead(nn.Module):
    """A linear layer on top of a module that gives features."""

    body: nn.Module
    num_outputs: int

    @nn.compact
    def __call__(self, images: Float[Array, "n ..."], train: bool = False) -> Float[Array, "n k"]:
        features = jax.lax.collapse(self.body(images, **mode_arguments(self.body, train)), 1)
        self.sow("intermediates", "features", features)
        return nn.Dense(self.num_outputs, name="head")(features)


def sections(config: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config's "network" and "objective", as a `NetworkSpec` holds them."""
    network, objective = (
        dict(section) | {"custom": name_of(section.custom)}
        for section in (config.network, config.objective)
    )
    if network["custom"] and network["precision"] == "auto":
        network["precision"] = "float32"  # a user's code may not take bfloat16
    return network, objective


def build_module(
    settings: Mapping[str, Any], custom: Any, age_outputs: int, configures_instances: bool = False
) -> nn.Module:
    """A module whose outputs are the objective's, followed by the gender logit if there is one."""
    named, gender_head = (
        registry.resolve(registry.NETWORKS[settings["name"]]),
        settings["gender_head"],
    )
    chosen = named if custom is None else custom
    if not callable(chosen):
        raise InputError(f"The module must be a Flax Linen module or its class, not {chosen!r}.")
    given = isinstance(chosen, nn.Module)
    accepted = inspect.signature(type(chosen) if given else chosen).parameters
    if "num_outputs" not in accepted:
        return WithHead(_instance(chosen), age_outputs + gender_head)
    sizes: dict[str, Any] = {"num_outputs": age_outputs + gender_head}
    if "gender_head" in accepted:
        sizes = {"num_outputs": age_outputs, "gender_head": gender_head}
    module = chosen.clone(**sizes) if given else _instance(chosen, **sizes)
    if configures_instances or not given:
        built_in = GLCNN if isinstance(module, GLCNN) else named
        module = module.clone(**_unset_fields(module, built_in, settings))
    return module.clone(fast=settings["fast"]) if isinstance(module, GLCNN | VGG16) else module


def build_objective(
    settings: Mapping[str, Any], custom: Any, configures_instances: bool = False
) -> Objective:
    chosen = registry.resolve(registry.OBJECTIVES[settings["name"]]) if custom is None else custom
    objective = _instance(chosen)
    if configures_instances or objective is not chosen:
        objective = copy.copy(objective)
        for built_in in map(registry.resolve, registry.OBJECTIVES.values()):
            for name, value in _unset_fields(objective, built_in, settings).items():
                object.__setattr__(objective, name, value)  # it may be frozen, or have an __init__
    if not isinstance(objective, Objective):
        raise InputError(
            "An objective needs the methods num_outputs(scale), loss(outputs, ages, scale) and "
            "decode(outputs, scale). To change only the loss, subclass odr_jax.ordinal.ODL."
        )
    return objective


def used_settings(config: Any) -> dict[str, Any]:
    """By dotted name, the fields that the module and the objective have, with their real values.

    A user's field that is named like a setting of the run, such as `precision`, gets a prefix:
    "network.custom_precision". The choice of kernels is left out, since it changes no model.
    """
    network, objective = sections(config)
    module = build_module(network, config.network.custom, age_outputs=1)
    set_here = {"num_outputs", "gender_head"}
    if isinstance(module, WithHead):
        module, set_here = module.body, set()
    if isinstance(module, GLCNN | VGG16):
        set_here.add("fast")
    fields = {
        "network": {name: x for name, x in _fields(module).items() if name not in set_here},
        "objective": _fields(build_objective(objective, config.objective.custom)),
    }
    settings: dict[str, Any] = {}
    for section, values in {"network": network, "objective": objective}.items():
        settings |= {f"{section}.{name}": values[name] for name in _OF_THE_RUN[section]}
        for name, value in fields[section].items():
            settings[f"{section}.{'custom_' * (name in _OF_THE_RUN[section])}{name}"] = value
    # A backbone's name also chooses the pixels' scale and the weights, even for a user's module.
    backbone = network["name"] in BACKBONES
    unused = {
        "network.name": network["custom"] and not backbone,
        "network.pretrained": not backbone or config.train.init_from is not None,
        "objective.name": objective["custom"],
    }
    return {name: value for name, value in settings.items() if not unused.get(name)}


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


def _fields(part: Any) -> dict[str, Any]:
    """Its dataclass fields, its attributes, and the constants of the user's own classes."""
    names = [f.name for f in dataclasses.fields(part)] if dataclasses.is_dataclass(part) else []
    names += getattr(part, "__dict__", ())
    for kind in type(part).__mro__:
        if kind.__module__.partition(".")[0] not in ("odr_jax", "flax", "builtins"):
            names += [name for name, x in vars(kind).items() if not hasattr(x, "__get__")]
            names += [*getattr(kind, "_fields", ()), *vars(kind).get("__slots__", ())]
    hidden = ("parent", "name", "scope") if isinstance(part, nn.Module) else ()
    shown = (name for name in names if not name.startswith("_") and name not in hidden)
    return {name: _plain(getattr(part, name, None)) for name in shown}


def _plain(value: Any) -> Any:
    """As JSON can hold it, and the same in every process."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        if value.size > _MOST_VALUES_SHOWN:
            return f"array{list(value.shape)} {combined_digest([np.asarray(value).tobytes()])[:8]}"
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return _call("dict", {str(name): _plain(x) for name, x in value.items()})
    if isinstance(value, np.dtype):
        return value.name
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _call(name_of(value), _fields(value))
    return name_of(value)


def _call(name: str | None, arguments: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})"
