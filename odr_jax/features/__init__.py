"""From raw recordings to the arrays that a method learns from."""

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
