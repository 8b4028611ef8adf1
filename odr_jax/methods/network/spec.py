"""All that defines a network apart from its weights. Flax is imported only to build it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np

from odr_jax import registry
from odr_jax.custom import require_recorded
from odr_jax.errors import InputError
from odr_jax.methods.interface import Spec
from odr_jax.methods.network import exported
from odr_jax.ordinal.scale import RankScale
from odr_jax.scores import Scores, Variables
from odr_jax.training.devices import Devices, first_copy
from odr_jax.training.inference import Inference, batch_sizes, remembering
from odr_jax.training.precision import packed, resolved

_PROBE_TOLERANCE = 0.05  # of the largest output; it leaves room for an accelerator's arithmetic


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkSpec(Spec):
    network: dict[str, Any]
    objective: dict[str, Any]
    """The config's sections of these names, with "custom" as a name."""
    scale: RankScale
    input_shape: tuple[int, ...]
    pixel_mean: float | Sequence[float]
    pixel_std: float | Sequence[float]
    configures_instances: bool = False
    """Whether a user's instance takes the config's values as a class does, as before format 3."""
    custom: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The user's own "module" and "objective", which are never saved."""

    has_layers = True

    def predict(self, variables: Variables, arrays: Mapping[str, Any]) -> Scores:
        (inputs,) = map(np.asarray, arrays.values())
        variables = variables if self.network["custom"] else self._packed(variables)
        # Building the network is most of the work of a command that has only one picture.
        if len(inputs) == 1 and exported.is_worthwhile():
            return self._exported(first_copy(variables), inputs)
        return self.inference(variables, inputs)

    def describe(self, variables: Variables) -> str:
        name = self.network["custom"] or registry.NETWORKS[self.network["name"]].partition(":")[2]
        size = "×".join(map(str, self.input_shape[:2]))
        return f"{name}: {count_parameters(variables):,} parameters at {size}"

    def to_json(self, variables: Variables) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        del fields["custom"]
        probe = self._probe(variables).tolist() if self.is_custom else None
        return fields | {"scale": dataclasses.asdict(self.scale), "probe": probe}

    @classmethod
    def from_json(cls, fields: dict[str, Any], **custom: Any) -> Self:
        fields = {name: value for name, value in fields.items() if name != "probe"} | {
            # The tuned kernels run it, whichever trained it.
            "network": fields["network"] | {"fast": True},
            "scale": RankScale(**fields["scale"]),
            "input_shape": tuple(fields["input_shape"]),
        }
        return cls(**fields, custom=custom)

    @classmethod
    def restore(
        cls, fields: dict[str, Any], variables: Variables, **custom: Any
    ) -> tuple[Self, Variables]:
        spec, probe = cls.from_json(fields, **custom), fields["probe"]
        require_recorded("module", spec.network["custom"], custom.get("module"))
        require_recorded("objective", spec.objective["custom"], custom.get("objective"))
        if not spec.is_custom:
            return spec, jax.device_put(variables)
        variables = jax.device_put(_conformed(variables, spec.shapes))
        if np.abs(spec._probe(variables) - probe).max() > _PROBE_TOLERANCE * np.abs(probe).max():
            raise InputError(
                "The module given is not the one that was trained: its outputs differ."
            )
        return spec, variables

    def in_precision(self, precision: str) -> Self:
        if precision == "auto" and self.network["custom"]:
            return self  # a user's code may not take a narrower one
        network = self.network | {"precision": resolved(precision, not self.network["custom"])}
        return dataclasses.replace(self, network=network)

    @functools.cached_property
    def chunk_size(self) -> int:
        return batch_sizes(Devices())[-1]

    @property
    def is_custom(self) -> bool:
        return bool(self.network["custom"] or self.objective["custom"])

    @functools.cached_property
    def parts(self) -> tuple[Any, Any, RankScale]:
        """The module, the objective and the scale, as the functions of `training` take them."""
        from odr_jax.methods.network.parts import build_module, build_objective

        rule = self.configures_instances
        objective = build_objective(self.objective, self.custom.get("objective"), rule)
        outputs = objective.num_outputs(self.scale)
        module = build_module(self.network, self.custom.get("module"), outputs, rule)
        return module, objective, self.scale

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that `make_train_step` and `make_predict_step` share."""
        settings = {name: self.network[name] for name in ("gender_head", "precision")}
        return settings | {"pixel_mean": self.pixel_mean, "pixel_std": self.pixel_std}

    @property
    def predict_step(self) -> Callable[[Variables, Any], Scores]:
        from odr_jax.training import make_predict_step

        return make_predict_step(*self.parts, **self.options, mirror=self.network["mirror"])

    @functools.cached_property
    def inference(self) -> Inference:
        return Inference(self.predict_step)

    def init(self, seed: int = 0) -> Variables:
        """The variables that training would start from."""
        import optax

        from odr_jax.training import init_state

        return init_state(*self.parts, optax.identity(), self.inputs(1), seed=seed).variables

    @functools.cached_property
    def shapes(self) -> Variables:
        return jax.eval_shape(self.init)

    def inputs(self, rows: int) -> np.ndarray:
        """Fixed pictures, for checks that need no data."""
        values = np.arange(rows * np.prod(self.input_shape)) * 37 % 256
        return values.astype(np.uint8).reshape(rows, *self.input_shape)

    def plain(self) -> Self:
        """The same network in float32 and without the tuned kernels, as any platform runs it."""
        network = self.network | {"precision": "float32", "fast": False}
        return dataclasses.replace(self, network=network)

    @functools.cached_property
    def _packed(self) -> Callable[[Variables], Variables]:
        return remembering(functools.partial(packed, precision=self.network["precision"]))

    @functools.cached_property
    def _exported(self) -> Callable[[Variables, np.ndarray], Scores]:
        return exported.predict_step(self)

    def _probe(self, variables: Variables) -> np.ndarray:
        """The outputs for a fixed picture, by which a user's module is known again."""
        with jax.default_matmul_precision("highest"):  # so that a GPU's TF32 plays no part
            return self.inference(variables, self.inputs(1)).outputs[0].astype(float)


def count_parameters(variables: Variables) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))


def _conformed(variables: Variables, like: Variables) -> Variables:
    """Saved variables with the types that a user's module expects, if it has their shapes."""
    from flax import traverse_util

    saved, built = map(traverse_util.flatten_dict, (variables, like))
    for path in sorted(built.keys() | saved.keys()):
        ours, theirs = (getattr(tree.get(path), "shape", None) for tree in (saved, built))
        if ours != theirs:
            raise InputError(
                "The module and objective given are not those that were trained: "
                f"{'/'.join(path)} has shape {theirs} in them and {ours} in the run."
            )
        saved[path] = saved[path].astype(built[path].dtype)
    return traverse_util.unflatten_dict(saved)
