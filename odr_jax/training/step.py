"""The training state, and the one step that every device runs on its share of a batch."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree, UInt8

from odr_jax.training.augmentation import Augmentation
from odr_jax.training.devices import AXIS, Devices
from odr_jax.training.estimator import Estimator, Variables


class Batch(NamedTuple):
    """A batch padded to a fixed size. `weights` sum to one over all devices; padding has none."""

    images: UInt8[ArrayLike, "n h w c"]
    ages: Float[ArrayLike, " n"]
    males: Float[ArrayLike, " n"]
    weights: Float[ArrayLike, " n"]


class TrainState(NamedTuple):
    """Everything that a step changes. Each device holds the same copy."""

    step: Array
    params: PyTree
    statistics: Variables
    optimizer: optax.OptState

    @property
    def variables(self) -> Variables:
        return {"params": self.params, **self.statistics}


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Pure functions from a seed to a state, and from a state and a batch to the next."""

    estimator: Estimator
    optimizer: optax.GradientTransformation
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)
    seed: int = 0

    def init(self, image_shape: tuple[int, ...]) -> TrainState:
        """The state before the first step."""
        return self._init(self._keys()[0], image_shape)

    def start(self, image_shape: tuple[int, ...], devices: Devices) -> TrainState:
        """`init`, compiled, with a copy on every device."""

        def from_bits(bits: Array) -> TrainState:
            return self._init(jax.random.wrap_key_data(bits), image_shape)

        # With the key as an argument, every seed finds one program in the compilation cache.
        bits = jax.device_get(jax.random.key_data(self._keys()[0]))
        return jax.jit(from_bits, out_shardings=devices.replicated)(bits)

    def step(self, state: TrainState, batch: Batch) -> tuple[TrainState, Float[Array, ""]]:
        """One update and the global batch's mean loss. Run it through `Devices.training`."""
        share = jnp.shape(batch.images)[0]
        places = jax.lax.axis_index(AXIS) * share + jnp.arange(share)
        _, augment_key, dropout_key = self._keys()
        images, ages, males, weights = map(jnp.asarray, batch)
        images = jax.vmap(self.augmentation)(_at(augment_key, state.step, places), images)
        dropout_key = _at(dropout_key, state.step, places)[0]

        def weighted_loss(params: PyTree) -> tuple[Array, Variables]:
            variables = {**state.variables, "params": params}
            losses, statistics = self.estimator.losses(variables, images, ages, males, dropout_key)
            return jnp.sum(weights * losses), statistics

        (loss, statistics), grads = jax.value_and_grad(weighted_loss, has_aux=True)(state.params)
        loss, grads = jax.lax.psum((loss, grads), AXIS)
        statistics = jax.tree.map(lambda x: jax.lax.pmean(x, AXIS).astype(x.dtype), statistics)
        updates, optimizer = self.optimizer.update(grads, state.optimizer, state.params)
        params = optax.apply_updates(state.params, updates)
        return TrainState(state.step + 1, params, statistics, optimizer), loss

    def _init(self, key: PRNGKeyArray, image_shape: tuple[int, ...]) -> TrainState:
        statistics = self.estimator.init(key, image_shape)
        params = statistics.pop("params")
        return TrainState(jnp.zeros((), jnp.int32), params, statistics, self.optimizer.init(params))

    def _keys(self) -> PRNGKeyArray:
        """Separate streams for initial weights, augmentation and dropout."""
        return jax.random.split(jax.random.key(self.seed), 3)


def _at(key: PRNGKeyArray, step: Array, places: Array) -> PRNGKeyArray:
    """A key for each place in the global batch of one step."""
    return jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, step), places)
