"""From raw recordings to the arrays that a method learns from.

Names are imported on first use, since GEIs and faces need no JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from odr_jax.features.bio_inspired import BIF_SHAPE, bif
    from odr_jax.features.faces import Eyes, align, detect
    from odr_jax.features.gait_energy import gei
    from odr_jax.features.modulations import cortical
    from odr_jax.features.waveforms import mix_noise, resample

__all__ = [
    "BIF_SHAPE",
    "Eyes",
    "align",
    "bif",
    "cortical",
    "detect",
    "gei",
    "mix_noise",
    "resample",
]

_MODULES = {
    **dict.fromkeys(["BIF_SHAPE", "bif"], "bio_inspired"),
    **dict.fromkeys(["Eyes", "align", "detect"], "faces"),
    "gei": "gait_energy",
    "cortical": "modulations",
    **dict.fromkeys(["mix_noise", "resample"], "waveforms"),
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
