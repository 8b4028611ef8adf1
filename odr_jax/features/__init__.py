"""From raw recordings to the arrays that a method learns from."""

from odr_jax.features.gait_energy import gei
from odr_jax.features.silhouettes import GEI_SHAPE

__all__ = ["GEI_SHAPE", "gei"]
