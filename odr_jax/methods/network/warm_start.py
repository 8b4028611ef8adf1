"""First weights that are not random: pretrained ones, or those of an earlier run."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from flax import traverse_util

from odr_jax import pretrained
from odr_jax.errors import InputError
from odr_jax.methods import saving
from odr_jax.methods.network.parts import BACKBONES
from odr_jax.methods.network.spec import NetworkSpec
from odr_jax.ordinal import RankScale
from odr_jax.scores import Variables
from odr_jax.storage import file_digest
from odr_jax.training import init_state
from odr_jax.training.step import OBJECTIVE

Leaves = dict[tuple[str, ...], Any]

_SAME_OUTPUTS = {"cross_entropy": "odl"}
_STRUCTURE = ("name", "custom", "filters", "kernel_sizes", "hidden")


class WarmStart(NamedTuple):
    digests: dict[str, str]
    """Of the weights, by name."""
    leaves: Callable[[NetworkSpec], Leaves]
    """The values to start from, by path. Raises an `InputError` if they do not fit."""

    def apply(self, spec: NetworkSpec, fresh: Variables) -> Variables:
        """The fresh variables, with those values in place."""
        flat, leaves = traverse_util.flatten_dict(fresh), self.leaves(spec)
        given = {path: np.asarray(x, flat[path].dtype) for path, x in leaves.items()}
        return traverse_util.unflatten_dict(flat | given)


def warm_start_of(config: Any) -> WarmStart | None:
    if (run := config.train.init_from) is not None:
        digest = file_digest(saving.model_folder(run) / saving.ARRAYS)
        return WarmStart(
            {"train.init_from model": digest}, partial(_inherited, Path(run).expanduser())
        )
    if (name := config.network.name) in BACKBONES and config.network.pretrained:
        digest = pretrained.digest(name, source := config.weights[name])
        return WarmStart({"pretrained weights": digest}, partial(_pretrained, name, source))
    return None


def _pretrained(name: str, source: str | None, spec: NetworkSpec) -> Leaves:
    shapes = traverse_util.flatten_dict(spec.shapes)
    params = traverse_util.flatten_dict(pretrained.params(name, source))
    leaves = {("params", *BACKBONES[name].place, *path): x for path, x in params.items()}
    if any(path not in shapes or shapes[path].shape != x.shape for path, x in leaves.items()):
        raise InputError(
            f"The {name} weights do not have this network's sizes. "
            f"Correct weights.{name}, or set network.pretrained to false."
        )
    return leaves


def _inherited(run: Path, new: NetworkSpec) -> Leaves:
    """The network of an earlier run. Its last layer is kept as far as it means the same."""
    description = saving.read_description(folder := saving.model_folder(run))
    if (method := description["method"]) != "network":
        raise InputError(f"train.init_from: {run} is a {method} model, not a network.")
    old = NetworkSpec.from_json(description["spec"])
    shapes, saved = map(traverse_util.flatten_dict, (new.shapes, saving.read_variables(folder)))
    last, leaves = _last_layer(new, shapes), {}
    for path, wanted in shapes.items():
        if path in last:
            if path in saved and (kept := _outputs(saved[path], wanted, old, new)) is not None:
                leaves[path] = kept
        elif path in saved and saved[path].shape == wanted.shape:
            leaves[path] = saved[path]
        elif path[1] != "gender" or old.network["gender_head"]:
            was, now = _structure(old), _structure(new)
            changes = [f"{n} is {was[n]} there and {x} here" for n, x in now.items() if x != was[n]]
            raise InputError(
                f"train.init_from: {run} holds another network: "
                f"{'; '.join(changes) or '/'.join(path) + ' differs'}. "
                f"Use its settings, as --config={run / 'config.json'} does."
            )
    return leaves


def _outputs(
    saved: np.ndarray, wanted: Any, old: NetworkSpec, new: NetworkSpec
) -> np.ndarray | None:
    """Each output starts as the old one for the nearest age. None if they do not correspond."""
    if _kind(old) != _kind(new) or saved.shape[:-1] != wanted.shape[:-1]:
        return None
    # A user's module has the gender logit in the same layer, last.
    for joined in {False, bool(new.network["custom"])}:
        had, has = (joined and spec.network["gender_head"] for spec in (old, new))
        widths = saved.shape[-1] - had, wanted.shape[-1] - has
        if (columns := _nearest(old.scale, new.scale, *widths)) is not None:
            gender = saved[..., -1:] if had else np.zeros_like(saved[..., :1])
            return np.concatenate([saved[..., columns], gender[..., : int(has)]], axis=-1)
    return None


def _structure(spec: NetworkSpec) -> dict[str, Any]:
    """The settings that decide the shapes, as JSON gives them back."""
    settings = {f"network.{name}": spec.network[name] for name in _STRUCTURE}
    *size, channels = spec.input_shape
    return json.loads(json.dumps(settings)) | {
        "data.image_size": size,
        "the number of channels": channels,
    }


def _last_layer(spec: NetworkSpec, shapes: Leaves) -> set[tuple[str, ...]]:
    """The weights whose size follows the number of outputs."""
    (module, objective, scale), inputs = spec.parts, spec.inputs(1)
    wider = module.clone(num_outputs=module.num_outputs + 1)
    state = jax.eval_shape(lambda: init_state(wider, objective, scale, optax.identity(), inputs))
    flat = traverse_util.flatten_dict(state.variables)
    return {path for path, x in shapes.items() if flat[path].shape != x.shape or OBJECTIVE in path}


def _nearest(old: RankScale, new: RankScale, old_width: int, width: int) -> np.ndarray | None:
    single = np.zeros(1)
    for was, ages in [(old.thresholds, new.thresholds), (old.ranks, new.ranks), (single, single)]:
        if (len(was), len(ages)) == (old_width, width):
            return np.abs(np.subtract.outer(ages, was)).argmin(axis=1)
    return np.arange(width) if old == new and old_width == width else None


def _kind(spec: NetworkSpec) -> str:
    name = spec.objective["name"]
    return spec.objective["custom"] or _SAME_OUTPUTS.get(name, name)
