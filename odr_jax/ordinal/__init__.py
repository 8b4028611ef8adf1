"""Ordinal regression: the rank scale, its losses, and objectives that join the two."""

from odr_jax.ordinal.distributions import class_probabilities
from odr_jax.ordinal.losses import cross_entropy, odl, squared_emd
from odr_jax.ordinal.objectives import ODL, Objective
from odr_jax.ordinal.scale import RankScale

__all__ = [
    "ODL",
    "Objective",
    "RankScale",
    "class_probabilities",
    "cross_entropy",
    "odl",
    "squared_emd",
]
