"""From raw recordings to the arrays that a method learns from.

Names are imported on first use, since GEIs and faces need no JAX.
"""

from typing import TYPE_CHECKING

from odr_jax import lazy

if TYPE_CHECKING:
    from odr_jax.features.bif_features import BIF_SHAPE, bif
    from odr_jax.features.cortical_features import cortical
    from odr_jax.features.faces import Eyes, align, detect
    from odr_jax.features.gait_energy import gei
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

# No module may have the name of an export: importing it would put it in the function's place.
__getattr__ = lazy.exports(
    __name__,
    dict.fromkeys(["BIF_SHAPE", "bif"], "bif_features")
    | dict.fromkeys(["Eyes", "align", "detect"], "faces")
    | dict.fromkeys(["mix_noise", "resample"], "waveforms")
    | {"cortical": "cortical_features", "gei": "gait_energy"},
)


def __dir__() -> list[str]:
    return __all__
