"""Runs a user's module and objective on fixed inputs, to check them and to know them again."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from odr_jax.data import Batch
from odr_jax.methods.network.spec import NetworkSpec
from odr_jax.scores import Variables
from odr_jax.training import make_loss_fn

_ROWS = 3
_VALUES = 32  # of each quantity


def check_shapes(spec: NetworkSpec) -> None:
    """Raises an `InputError` for outputs, losses or ages of the wrong shape. Nothing is run."""
    jax.eval_shape(lambda variables: _through_the_module(spec, variables), spec.shapes)


def probe(spec: NetworkSpec) -> list[float]:
    """Numbers that any platform reproduces to three digits, and that changed code does not."""
    spec = spec.plain()

    def quantities() -> list[Array]:
        variables = spec.init()
        # A layer that starts at zero would hide all that comes before it.
        params = jax.tree.map(
            lambda x: jnp.where(x == 0, _wave(x.shape) / 100, x).astype(x.dtype),
            variables["params"],
        )
        found, loss, grads = _through_the_module(spec, variables | {"params": params})
        norms = jnp.stack([optax.tree.norm(x.astype(jnp.float32)) for x in jax.tree.leaves(grads)])
        # The objective gets outputs of its own, since a new network's lie where decoded ages jump.
        _, objective, scale = spec.parts
        outputs = 3 * _wave((_VALUES, found.shape[1]))
        ages = jnp.linspace(scale.ranks[0], scale.ranks[-1], _VALUES) + scale.step / 7
        losses, decoded = objective.loss(outputs, ages, scale), objective.decode(outputs, scale)
        return [found, loss, norms, losses, decoded]

    with jax.default_matmul_precision("highest"):
        return [value for x in jax.jit(quantities)() for value in _summary(x)]


def _through_the_module(spec: NetworkSpec, variables: Variables) -> tuple[Any, Array, Variables]:
    """The outputs, and a training step's loss and gradient."""
    collections = dict(variables)
    ages = np.linspace(spec.scale.first, spec.scale.ranks[-1], _ROWS, dtype=np.float32)
    males, weights = np.arange(_ROWS, dtype=np.float32) % 2, np.full(_ROWS, 1 / _ROWS, np.float32)
    batch = Batch(spec.inputs(_ROWS), np.stack([ages, ages], axis=1), males, weights)
    grad_fn = jax.value_and_grad(make_loss_fn(*spec.parts, **spec.options), has_aux=True)
    (loss, _), grads = grad_fn(collections.pop("params"), batch, 0, collections)
    return spec.predict_step(variables, batch.inputs).outputs, loss, grads


def _wave(shape: tuple[int, ...]) -> Array:
    """Values in -1..1 with no pattern that matters. None is near zero or ties with a neighbour."""
    period = np.random.RandomState(0).permutation(np.linspace(-1, 1, 1010, dtype=np.float32))
    return jnp.resize(period[:1009], shape)


def _summary(values: Array) -> list[float]:
    """The peak, and some values moved to 1..3, where a relative tolerance can compare them."""
    flat = np.nan_to_num(np.asarray(values, float).ravel(), posinf=0, neginf=0)
    peak = float(np.abs(flat).max())
    return [peak, *(2 + flat[:: -(-flat.size // _VALUES)] / (peak or 1)).tolist()]
