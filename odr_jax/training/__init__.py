"""Pure functions that train any Flax module under any objective, and the loop built from them.

On one device:

    parts = module, objective, scale
    state = training.init_state(*parts, optimizer, batches[0].inputs)
    train_step = jax.jit(training.make_train_step(*parts, optimizer))
    for batch in batches:
        state, loss = train_step(state, batch)
    jax.jit(training.make_predict_step(*parts))(state.variables, pictures).age

On several, with `data.batches(..., devices=jax.device_count())`, only the step changes:

    step = training.make_train_step(*parts, optimizer, axis_name="batch")
    mesh = jax.sharding.Mesh(jax.devices(), "batch")
    train_step = jax.jit(jax.shard_map(step, mesh=mesh, in_specs=(P(), P("batch")), out_specs=P()))
"""

from typing import TYPE_CHECKING

from odr_jax import lazy

if TYPE_CHECKING:
    from odr_jax.training.augmentation import Augmentation
    from odr_jax.training.step import (
        TrainState,
        init_state,
        make_loss_fn,
        make_predict_step,
        make_train_step,
    )

__all__ = [
    "Augmentation",
    "TrainState",
    "init_state",
    "make_loss_fn",
    "make_predict_step",
    "make_train_step",
]

__getattr__ = lazy.exports(
    __name__, dict.fromkeys(__all__, "step") | {"Augmentation": "augmentation"}
)


def __dir__() -> list[str]:
    return __all__
