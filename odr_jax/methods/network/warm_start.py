"""First weights that are not random: pretrained ones, or those of an earlier run."""

import abc
from pathlib import Path
from typing import Any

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


class WarmStart(abc.ABC):
    digests: dict[str, str]
    """Of the weights, by name."""

    @abc.abstractmethod
    def leaves(self, spec: NetworkSpec) -> Leaves:
        """The values to start from, by path. Raises an `InputError` if they do not fit."""

    def apply(self, spec: NetworkSpec, fresh: Variables) -> Variables:
        """The fresh variables, with those values in place."""
        flat, leaves = traverse_util.flatten_dict(fresh), self.leaves(spec)
        given = {path: np.asarray(x, flat[path].dtype) for path, x in leaves.items()}
        return traverse_util.unflatten_dict(flat | given)


class Pretrained(WarmStart):
    def __init__(self, name: str, source: str | None) -> None:
        self.name, self.source = name, source
        self.digests = {"pretrained weights": pretrained.digest(name, source)}

    def leaves(self, spec: NetworkSpec) -> Leaves:
        shapes = traverse_util.flatten_dict(spec.shapes)
        params = traverse_util.flatten_dict(pretrained.params(self.name, self.source))
        leaves = {("params", *BACKBONES[self.name], *path): x for path, x in params.items()}
        if any(path not in shapes or shapes[path].shape != x.shape for path, x in leaves.items()):
            raise InputError(
                f"The {self.name} weights do not have this network's sizes. "
                f"Correct weights.{self.name}, or set network.pretrained to false."
            )
        return leaves


class Inherited(WarmStart):
    """The network of an earlier run. Its last layer is kept as far as it means the same."""

    def __init__(self, run: str) -> None:
        self._run = Path(run).expanduser()
        self._folder = saving.model_folder(self._run)
        description = saving.read_description(self._folder)
        if (method := description["method"]) != "network":
            raise InputError(f"train.init_from: {run} is a {method} model, not a network.")
        self._old = NetworkSpec.from_json(description["spec"])
        self.digests = {"train.init_from model": file_digest(self._folder / saving.ARRAYS)}

    def leaves(self, spec: NetworkSpec) -> Leaves:
        shapes = traverse_util.flatten_dict(spec.shapes)
        old = traverse_util.flatten_dict(saving.read_variables(self._folder))
        last, leaves = _last_layer(spec, shapes), {}
        for path, wanted in shapes.items():
            if path in last:
                if path in old and (kept := self._outputs(old[path], wanted, spec)) is not None:
                    leaves[path] = kept
            elif path in old and old[path].shape == wanted.shape:
                leaves[path] = old[path]
            elif path[1] != "gender" or self._old.network["gender_head"]:
                raise self._misfit(spec, path)
        return leaves

    def _outputs(self, old: np.ndarray, wanted: Any, new: NetworkSpec) -> np.ndarray | None:
        """Each output starts as the old one for the nearest age. None if they do not correspond."""
        if _kind(self._old) != _kind(new) or old.shape[:-1] != wanted.shape[:-1]:
            return None
        # A user's module has the gender logit in the same layer, last.
        for joined in {False, bool(new.network["custom"])}:
            had, has = (joined and one.network["gender_head"] for one in (self._old, new))
            widths = old.shape[-1] - had, wanted.shape[-1] - has
            if (columns := _nearest(self._old.scale, new.scale, *widths)) is not None:
                gender = old[..., -1:] if had else np.zeros_like(old[..., :1])
                return np.concatenate([old[..., columns], gender[..., : int(has)]], axis=-1)
        return None

    def _misfit(self, new: NetworkSpec, path: tuple[str, ...]) -> InputError:
        ours, theirs = (
            {f"network.{name}": _plain(one.network[name]) for name in _STRUCTURE}
            | {
                "data.image_size": list(one.input_shape[:2]),
                "the number of channels": one.input_shape[2],
            }
            for one in (new, self._old)
        )
        changes = [
            f"{n} is {theirs[n]} there and {x} here" for n, x in ours.items() if x != theirs[n]
        ]
        return InputError(
            f"train.init_from: {self._run} holds another network: "
            f"{'; '.join(changes) or '/'.join(path) + ' differs'}. "
            f"Use its settings, as --config={self._run / 'config.json'} does."
        )


def warm_start_of(config: Any) -> WarmStart | None:
    name = config.network.name
    if config.train.init_from is not None:
        return Inherited(config.train.init_from)
    if name in BACKBONES and config.network.pretrained:
        return Pretrained(name, config.weights[name])
    return None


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


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
