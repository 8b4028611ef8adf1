"""Age and gender estimation by ordinal distribution regression, in JAX.

    run = odr_jax.train(odr_jax.config("gait_demo"), "runs/demo")
    odr_jax.load("runs/demo").predict(["walker.png"]).age

Names are imported on first use, so importing the package does not start JAX.
"""

from typing import TYPE_CHECKING

from odr_jax import lazy
from odr_jax.errors import DivergedError, InputError, OdrError

if TYPE_CHECKING:
    from odr_jax import data, features, figures, inputs, models, ordinal, parafac2, training
    from odr_jax.configuration.loading import config
    from odr_jax.experiments.launching import train
    from odr_jax.experiments.scoring import evaluate
    from odr_jax.methods.saving import load

__all__ = [
    "DivergedError",
    "InputError",
    "OdrError",
    "config",
    "data",
    "evaluate",
    "features",
    "figures",
    "inputs",
    "load",
    "models",
    "ordinal",
    "parafac2",
    "train",
    "training",
]

__getattr__ = lazy.exports(
    __name__,
    {
        "config": "configuration.loading",
        "evaluate": "experiments.scoring",
        "load": "methods.saving",
        "train": "experiments.launching",
    },
)


def __dir__() -> list[str]:
    return __all__
