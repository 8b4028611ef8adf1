"""Pure functions that train any Flax module under any objective, and the loop built from them.

state = training.init_state(module, objective, scale, optimizer, batches[0].inputs)
train_step = jax.jit(training.make_train_step(module, objective, scale, optimizer))
for batch in batches:
    state, loss = train_step(state, batch)
predict_step = jax.jit(training.make_predict_step(module, objective, scale))
predict_step(state.variables, pictures).age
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
