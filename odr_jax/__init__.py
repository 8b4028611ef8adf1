"""Age and gender estimation by ordinal distribution regression, in JAX.

    run = odr_jax.train(odr_jax.config("gait_demo"), "runs/demo")
    odr_jax.load("runs/demo").predict(["walker.png"]).age

Names are imported on first use, so importing the package does not start JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from odr_jax.errors import DivergedError, InputError, OdrError

if TYPE_CHECKING:
    from odr_jax import features, figures, models, ordinal, parafac2
    from odr_jax.configuration.loading import config
    from odr_jax.experiments.launching import train
    from odr_jax.experiments.run_folder import load
    from odr_jax.experiments.scoring import evaluate

__all__ = [
    "DivergedError",
    "InputError",
    "OdrError",
    "config",
    "evaluate",
    "features",
    "figures",
    "load",
    "models",
    "ordinal",
    "parafac2",
    "train",
]

_FUNCTIONS = {
    "config": "configuration.loading",
    "evaluate": "experiments.scoring",
    "load": "experiments.run_folder",
    "train": "experiments.launching",
}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(f"{__name__}.{_FUNCTIONS[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
