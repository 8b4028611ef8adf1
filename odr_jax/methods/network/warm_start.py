"""First weights that are not random: pretrained ones, or those of an earlier run."""

import abc
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util

from odr_jax import pretrained
from odr_jax.data.digests import digest
from odr_jax.errors import InputError
from odr_jax.methods import saving, trees
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.ordinal import RankScale
from odr_jax.training.estimator import OBJECTIVE, Estimator, Variables

Leaves = dict[tuple[str, ...], Any]

BACKBONES = {"vgg16": (), "dinov2": ("encoder",)}
"""The networks that have ImageNet-normalised, pretrained weights, and where those go."""

_SAME_OUTPUTS = {"cross_entropy": "odl"}
_STRUCTURE = ("name", "custom", "filters", "kernel_sizes", "hidden")


class Start(abc.ABC):
    digests: dict[str, str]
    """Of the weights, by name."""

    @abc.abstractmethod
    def leaves(self, blueprint: Blueprint, estimator: Estimator) -> Leaves:
        """The values to start from, by path. Raises an `InputError` if they do not fit."""

    def apply(self, blueprint: Blueprint, estimator: Estimator, fresh: Variables) -> Variables:
        """The fresh variables, with those values in place."""
        flat, leaves = traverse_util.flatten_dict(fresh), self.leaves(blueprint, estimator)
        given = {path: np.asarray(x, flat[path].dtype) for path, x in leaves.items()}
        return traverse_util.unflatten_dict(flat | given)


class Pretrained(Start):
    def __init__(self, name: str, source: str | None) -> None:
        self.name, self.source = name, source
        self.digests = {"pretrained weights": pretrained.digest(name, source)}

    def leaves(self, blueprint: Blueprint, estimator: Estimator) -> Leaves:
        shapes = traverse_util.flatten_dict(estimator.shapes(blueprint.image.shape))
        params = traverse_util.flatten_dict(pretrained.params(self.name, self.source))
        leaves = {("params", *BACKBONES[self.name], *path): x for path, x in params.items()}
        if any(path not in shapes or shapes[path].shape != x.shape for path, x in leaves.items()):
            raise InputError(
                f"The {self.name} weights do not have this network's sizes. "
                f"Correct weights.{self.name}, or set network.pretrained to false."
            )
        return leaves


class Inherited(Start):
    """The network of an earlier run. Its last layer is kept as far as it means the same."""

    def __init__(self, run: str) -> None:
        self._run = Path(run).expanduser()
        if not (folder := saving.find_model(self._run)):
            raise InputError(f"train.init_from: {run} is not a finished run. Give its workdir.")
        card = saving.read_card(folder)
        if card.method != "network":
            raise InputError(f"train.init_from: {run} is a {card.method} model, not a network.")
        self._folder, self._old = folder, Blueprint.from_json(card.model)
        self.digests = {"train.init_from model": digest(folder / saving.ARRAYS)}

    def leaves(self, blueprint: Blueprint, estimator: Estimator) -> Leaves:
        shapes = traverse_util.flatten_dict(estimator.shapes(blueprint.image.shape))
        old = traverse_util.flatten_dict(trees.from_arrays(saving.read_arrays(self._folder)))
        last, leaves = _last_layer(blueprint, estimator, shapes), {}
        for path, wanted in shapes.items():
            if path in last:
                if (
                    path in old
                    and (kept := self._outputs(old[path], wanted, blueprint)) is not None
                ):
                    leaves[path] = kept
            elif path in old and old[path].shape == wanted.shape:
                leaves[path] = old[path]
            elif path[1] != "gender" or self._old.network["gender_head"]:
                raise self._misfit(blueprint, path)
        return leaves

    def _outputs(self, old: np.ndarray, wanted: Any, new: Blueprint) -> np.ndarray | None:
        """Each output starts as the old one for the nearest age. None if they do not correspond."""
        if _kind(self._old) != _kind(new) or old.shape[:-1] != wanted.shape[:-1]:
            return None
        # A user's module has the gender logit in the same layer, last.
        for joined in {False, bool(new.network["custom"])}:
            had, has = (joined and b.network["gender_head"] for b in (self._old, new))
            widths = old.shape[-1] - had, wanted.shape[-1] - has
            if (columns := _nearest(self._old.scale, new.scale, *widths)) is not None:
                gender = old[..., -1:] if had else np.zeros_like(old[..., :1])
                return np.concatenate([old[..., columns], gender[..., : int(has)]], axis=-1)
        return None

    def _misfit(self, new: Blueprint, path: tuple[str, ...]) -> InputError:
        ours, theirs = (
            {f"network.{name}": _plain(b.network[name]) for name in _STRUCTURE}
            | {"data.image_size": list(b.image.shape[:2]), "the modality": b.image.modality}
            for b in (new, self._old)
        )
        changes = [
            f"{n} is {theirs[n]} there and {x} here" for n, x in ours.items() if x != theirs[n]
        ]
        return InputError(
            f"train.init_from: {self._run} holds another network: "
            f"{'; '.join(changes) or '/'.join(path) + ' differs'}. "
            f"Use its settings, as --config={self._run / 'config.json'} does."
        )


def start_of(config: Any) -> Start | None:
    name = config.network.name
    if config.train.init_from is not None:
        return Inherited(config.train.init_from)
    if name in BACKBONES and config.network.pretrained:
        return Pretrained(name, config.weights[name])
    return None


def _last_layer(blueprint: Blueprint, estimator: Estimator, shapes: Leaves) -> set[tuple[str, ...]]:
    """The weights whose size follows the number of outputs."""
    module = estimator.module
    wider = module.clone(num_outputs=module.num_outputs + 1)
    others = dataclasses.replace(estimator, module=wider).shapes(blueprint.image.shape)
    flat = traverse_util.flatten_dict(others)
    return {path for path, x in shapes.items() if flat[path].shape != x.shape or OBJECTIVE in path}


def _nearest(old: RankScale, new: RankScale, old_width: int, width: int) -> np.ndarray | None:
    single = np.zeros(1)
    for was, ages in [(old.thresholds, new.thresholds), (old.ranks, new.ranks), (single, single)]:
        if (len(was), len(ages)) == (old_width, width):
            return np.abs(np.subtract.outer(ages, was)).argmin(axis=1)
    return np.arange(width) if old == new and old_width == width else None


def _kind(blueprint: Blueprint) -> str:
    name = blueprint.objective["name"]
    return blueprint.objective["custom"] or _SAME_OUTPUTS.get(name, name)


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
