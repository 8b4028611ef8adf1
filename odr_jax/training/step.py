"""The training state, and the pure functions that make it, update it and predict from it."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import traverse_util
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from odr_jax.constants import GENDER_WEIGHT
from odr_jax.data.examples import Batch
from odr_jax.errors import InputError
from odr_jax.ordinal import bounds
from odr_jax.ordinal.objectives import Distributional, Headed, Objective
from odr_jax.ordinal.scale import RankScale
from odr_jax.scores import Scores, Variables
from odr_jax.training import rngs, sharding
from odr_jax.training.autocast import autocast
from odr_jax.training.devices import AXIS, shardings
from odr_jax.training.precision import PACKED

OBJECTIVE = "objective_head"
"""Where "params" holds an objective's own weights."""

_PIXEL_MEAN, _PIXEL_STD = 0.0, 255.0


class TrainState(NamedTuple):
    """Everything that a step changes."""

    step: Array
    params: PyTree
    collections: Variables
    """Flax's other variables, such as "batch_stats"."""
    opt_state: optax.OptState

    @property
    def variables(self) -> Variables:
        return {"params": self.params, **self.collections}


def init_state(
    module: nn.Module,
    objective: Objective,
    scale: RankScale,
    optimizer: optax.GradientTransformation,
    inputs: Any,
    *,
    seed: ArrayLike = 0,
) -> TrainState:
    """The state before the first step. Only the shape and dtype of `inputs`, a batch's, count."""
    if not getattr(inputs, "shape", None):
        raise InputError("init_state takes an array with a row for each sample: give batch.inputs.")

    @jax.jit
    def init(key: PRNGKeyArray) -> TrainState:
        row = _scaled(jnp.zeros((1, *inputs.shape[1:]), inputs.dtype), _PIXEL_MEAN, _PIXEL_STD)
        collections = dict(module.init(key, row, **mode_arguments(module, train=False)))
        params = dict(collections.pop("params", {}))
        # What a module sows is a tuple that grows with every call, and no state.
        collections = {
            name: tree
            for name, tree in collections.items()
            if not any(isinstance(x, tuple) for x in traverse_util.flatten_dict(tree).values())
        }
        if isinstance(objective, Headed):
            params[OBJECTIVE] = objective.head_params(scale)
        return TrainState(jnp.zeros((), jnp.int32), params, collections, optimizer.init(params))

    _require_instances(module, objective)
    return init(rngs.streams(seed)[0])


def make_loss_fn(
    module: nn.Module,
    objective: Objective,
    scale: RankScale,
    *,
    gender_head: bool | None = None,
    gender_weight: float = GENDER_WEIGHT,
    augment: Callable[[PRNGKeyArray, Array], Array] | None = None,
    seed: int = 0,
    pixel_mean: float | Sequence[float] = _PIXEL_MEAN,
    pixel_std: float | Sequence[float] = _PIXEL_STD,
    precision: str = "float32",
    axis_name: str | None = None,
) -> Callable[..., tuple[Float[Array, ""], Variables]]:
    """`loss_fn(params, batch, step=0, collections=None) -> (loss, new collections)`.

    The loss is the sum over the rows given, by `batch.weights`, with dropout on. Where an age is
    an interval, the objective is given one of its years, drawn anew at each step.

    Args:
        module: Gives `objective.num_outputs(scale)` outputs for each row. An argument such as
            `train` or `deterministic` is filled in.
        objective: Says what those outputs cost, and what age they mean.
        scale: The ages that can be answered.
        gender_head: Whether one more output, the last, is the logit of being male. By default
            that is the module's own field `gender_head`, or False if it has none.
        gender_weight: Of the gender loss. A row of unknown gender still trains age.
        augment: `augment(key, row)` changes one input, before it is scaled.
        seed: With the step and a row's place in the global batch, it fixes the row's augmentation
            and its masks in every `nn.Dropout`, however many devices there are.
        pixel_mean: uint8 inputs become `(inputs - pixel_mean) / pixel_std`, by default 0..1.
            Inputs of any other dtype are used as they are.
        pixel_std: Like the mean, one for all channels or one for each.
        precision: Of the module's products and convolutions: "float32", "bfloat16", or "auto" for
            bfloat16 where it is native. All else stays float32.
        axis_name: Under `pmap` or `shard_map`, the axis along which the batch is divided.
    """
    _require_instances(module, objective)

    def loss_fn(
        params: PyTree, batch: Batch, step: ArrayLike = 0, collections: Variables | None = None
    ) -> tuple[Float[Array, ""], Variables]:
        batch, collections = jax.tree.map(jnp.asarray, batch), collections or {}
        rows, inputs = len(batch.weights), jnp.asarray(batch.inputs)
        augment_key, dropout_key, age_key = (
            jax.random.fold_in(key, step) for key in rngs.streams(seed)[1:]
        )
        changed = augment and jax.vmap(augment)(rngs.row_keys(augment_key, rows, axis_name), inputs)
        inputs = _scaled(inputs, pixel_mean, pixel_std, changed)

        variables, keys = (
            {"params": params, **collections},
            rngs.for_module(dropout_key, rows, axis_name),
        )
        with nn.intercept_methods(functools.partial(rngs.dropout_by_row, rows, axis_name)):
            outputs, collections = _apply(module, variables, inputs, precision, keys)
        outputs, male = _heads(module, objective, scale, gender_head, params, outputs, rows)
        # Over the steps, this is the mean loss over an interval's years, under any objective.
        draws = jax.vmap(jax.random.uniform)(rngs.row_keys(age_key, rows, axis_name))
        losses = objective.loss(outputs, bounds.draw(batch.age_bounds, draws), scale)
        _require_shape("objective's losses", losses, (rows,))
        if male is not None:
            gender = optax.sigmoid_binary_cross_entropy(male, jnp.nan_to_num(batch.males))
            losses += gender_weight * jnp.where(jnp.isnan(batch.males), 0, gender)  # Eq. 10
        return jnp.sum(batch.weights * losses), collections

    return loss_fn


def make_train_step(
    module: nn.Module,
    objective: Objective,
    scale: RankScale,
    optimizer: optax.GradientTransformation,
    *,
    devices: Sequence[Any] | None = None,
    axis_name: str | None = None,
    **options: Any,
) -> Callable[[TrainState, Batch], tuple[TrainState, Float[Array, ""]]]:
    """`train_step(state, batch) -> (new state, the batch's mean loss)`, ready for `jax.jit`.

    With `devices`, each takes an equal run of the batch's rows, and its part of every large dense
    kernel. With an `axis_name`, it is one device's step under `pmap` or `shard_map`, where each has
    the whole state. The `options` are those of `make_loss_fn`.
    """
    if devices and axis_name:
        raise InputError("Give make_train_step either devices or an axis_name.")
    loss_fn = make_loss_fn(
        module, objective, scale, axis_name=AXIS if devices else axis_name, **options
    )
    update = optax.with_extra_args_support(optimizer).update  # some schedules follow the loss
    grad_fn: Callable = jax.value_and_grad(loss_fn, has_aux=True)
    if devices:
        mesh = jax.sharding.Mesh(np.array(devices), AXIS)
        grad_fn = sharding.value_and_grad(loss_fn, mesh)
    elif axis_name:
        grad_fn = sharding.summed_value_and_grad(loss_fn, axis_name)

    def train_step(state: TrainState, batch: Batch) -> tuple[TrainState, Float[Array, ""]]:
        (loss, collections), grads = grad_fn(state.params, batch, state.step, state.collections)
        # With `devices` this is outside `shard_map`, so an optimiser's norms see whole kernels.
        updates, opt_state = update(grads, state.opt_state, state.params, value=loss)
        params = optax.apply_updates(state.params, updates)
        state = TrainState(state.step + 1, params, collections, opt_state)
        if devices:
            state = jax.lax.with_sharding_constraint(state, shardings(state, mesh))
        return state, loss

    return train_step


def make_predict_step(
    module: nn.Module,
    objective: Objective,
    scale: RankScale,
    *,
    gender_head: bool | None = None,
    pixel_mean: float | Sequence[float] = _PIXEL_MEAN,
    pixel_std: float | Sequence[float] = _PIXEL_STD,
    precision: str = "float32",
    mirror: bool = False,
) -> Callable[[Variables, ArrayLike], Scores]:
    """`predict_step(state.variables, inputs) -> Scores`, with dropout off.

    Give it the same options as `make_loss_fn`. Rows are independent, so it needs no axis name.
    The `features` are what the module sows under that name in "intermediates". With `mirror`, a
    picture's outputs are averaged with those of its mirror image.
    """
    _require_instances(module, objective)

    def predict_step(variables: Variables, inputs: ArrayLike) -> Scores:
        if not (isinstance(variables, Mapping) and "params" in variables):
            raise InputError('predict_step takes state.variables, or {"params": params}.')
        inputs = _scaled(jnp.asarray(inputs), pixel_mean, pixel_std)
        outputs, sown = _apply(module, variables, inputs, precision)
        if mirror:
            outputs = (outputs + _apply(module, variables, inputs[:, :, ::-1], precision)[0]) / 2
        params, rows = variables["params"], inputs.shape[0]  # symbolic in an export
        outputs, male = _heads(module, objective, scale, gender_head, params, outputs, rows)
        ages = objective.decode(outputs, scale)
        _require_shape("objective's ages", ages, (rows,))
        exceedance = None
        if isinstance(objective, Distributional):
            exceedance = objective.exceedance(outputs, scale)
            # A subclass may give its outputs another meaning, and yet inherit the method.
            exceedance = exceedance if exceedance.shape[-1] == scale.count - 1 else None
        features = sown.get("intermediates", {}).get("features")
        features = features[-1].astype(jnp.float32) if features else None
        return Scores(ages, male, exceedance, outputs, features)

    return predict_step


def mode_arguments(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword, if any, by which a module is told whether it is training."""
    spellings = dict.fromkeys(["train", "training", "is_training"], train)
    spellings |= dict.fromkeys(["deterministic", "use_running_average"], not train)
    accepted = inspect.signature(module.__call__).parameters
    return {name: value for name, value in spellings.items() if name in accepted}


def _scaled(inputs: Array, mean: Any, std: Any, augmented: Array | None = None) -> Array:
    """What the module receives. An augmented picture is float, but still in 0..255."""
    values = inputs if augmented is None else augmented
    if inputs.dtype != jnp.uint8:
        return values
    mean, std = (np.array(x, np.float32, ndmin=inputs.ndim) for x in (mean, std))
    return (values.astype(jnp.float32) - mean) / std


def _apply(
    module: nn.Module, variables: Variables, inputs: Array, precision: str, keys: Any = None
) -> tuple[Any, Variables]:
    """With `keys` it trains, and gives the new collections. Without, it gives what is sown."""
    train = keys is not None
    mutable = [name for name in variables if name != "params"] if train else ["intermediates"]
    mode = mode_arguments(module, train)
    with autocast(precision, PACKED in variables):
        outputs, changed = module.apply(variables, inputs, rngs=keys, mutable=mutable, **mode)
    return outputs, dict(changed)


def _heads(
    module: nn.Module,
    objective: Objective,
    scale: RankScale,
    gender_head: bool | None,
    params: PyTree,
    outputs: Any,
    rows: int,
) -> tuple[Array, Array | None]:
    """The module's outputs, as what the objective takes and the gender logit."""
    # Never inferred from the width, where K outputs for K − 1 thresholds would pass unnoticed.
    gendered = bool(getattr(module, "gender_head", False) if gender_head is None else gender_head)
    width = objective.num_outputs(scale)
    cure = f" {type(objective).__name__} takes objective.num_outputs(scale) = {width}"
    cure += ", and gender one more." if gendered else ". For a gender logit, set gender_head=True."
    _require_shape("module's outputs", outputs, (rows, width + gendered), cure)
    outputs = outputs.astype(jnp.promote_types(outputs.dtype, jnp.float32))
    ages, male = (outputs[:, :-1], outputs[:, -1]) if gendered else (outputs, None)
    if isinstance(objective, Headed):
        ages = objective.head(params[OBJECTIVE], ages)
    return ages, male


def _require_instances(module: object, objective: object) -> None:
    for part in (module, objective):
        if isinstance(part, type):
            raise InputError(f"{part.__name__} is a class. Give an instance: {part.__name__}(...).")


def _require_shape(what: str, value: object, expected: tuple[Any, ...], cure: str = "") -> None:
    if (found := getattr(value, "shape", type(value).__name__)) != expected:
        raise InputError(
            f"For a batch of {expected[0]}, the {what} should have shape {expected}, "
            f"not {found}.{cure}"
        )
