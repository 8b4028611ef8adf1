"""A step's random keys: pure functions of the seed, the step and a row's place in the batch."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray

_SHARED = "all_devices"  # the one random stream that is the same on every device


def streams(seed: ArrayLike) -> PRNGKeyArray:
    """Separate keys for initial weights, augmentation, dropout and the years of intervals."""
    key = jax.random.key(seed)
    return jnp.concatenate([jax.random.split(key, 3), jax.random.fold_in(key, 3)[None]])


def row_keys(key: PRNGKeyArray, rows: int, axis_name: str | None) -> PRNGKeyArray:
    """A key for each of this device's rows, by its place in the global batch."""
    first = 0 if axis_name is None else jax.lax.axis_index(axis_name) * rows
    return jax.vmap(jax.random.fold_in, (None, 0))(key, first + jnp.arange(rows))


def for_module(key: PRNGKeyArray, rows: int, axis_name: str | None) -> dict[str, PRNGKeyArray]:
    """The `rngs` of `module.apply`, which draws from "params" for a stream of any other name."""
    own = row_keys(jax.random.fold_in(key, 1), rows, axis_name)[0]
    return {_SHARED: key, "dropout": own, "params": jax.random.fold_in(own, 1)}


def dropout_by_row(
    rows: int, axis_name: str | None, call: Callable, args: tuple, kwargs: dict, context: Any
) -> Any:
    """A Flax interceptor that runs `nn.Dropout` on each row with that row's own key."""
    layer = context.module
    if type(layer).__call__ is not nn.Dropout.__call__ or context.method_name != "__call__":
        return call(*args, **kwargs)

    def dropout(inputs: Array, deterministic: bool | None = None, rng: Any = None) -> Array:
        shape = jnp.shape(inputs)
        idle = layer.rate == 0 or layer.deterministic or deterministic
        if idle:
            return call(inputs, deterministic, rng)
        key = _shared_key(layer, axis_name) if rng is None else rng
        if not shape or shape[0] % rows or {0, -len(shape)} & set(layer.broadcast_dims):
            return call(inputs, deterministic, key)  # rows share this mask
        each = jax.vmap(lambda row, key: call(row, deterministic, key))
        by_row = inputs.reshape(rows, -1, *shape[1:])  # a row's tokens may lie along the batch
        return each(by_row, row_keys(key, rows, axis_name)).reshape(shape)

    return dropout(*args, **kwargs)


def _shared_key(layer: nn.Dropout, axis_name: str | None) -> PRNGKeyArray:
    """A new key for the layer, which is the same on every device."""
    if layer.has_rng(_SHARED):
        return layer.make_rng(_SHARED)
    # A lifted transform passes on only the streams that it lists, so all take the first device's.
    key = layer.make_rng(layer.rng_collection)
    if axis_name is None:
        return key
    bits = jnp.where(jax.lax.axis_index(axis_name) == 0, jax.random.key_data(key), 0)
    return jax.random.wrap_key_data(jax.lax.psum(bits, axis_name))
