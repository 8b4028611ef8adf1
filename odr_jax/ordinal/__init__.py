"""Ordinal regression: the rank scale, its losses, and objectives that join the two."""

from odr_jax.ordinal.by_class import DEX, LabelDistribution, MeanVariance, SquaredEMD
from odr_jax.ordinal.by_regression import MAE, Euclidean
from odr_jax.ordinal.by_threshold import CORAL, CORN, ODL, CrossEntropy
from odr_jax.ordinal.distributions import class_probabilities
from odr_jax.ordinal.losses import corn, cross_entropy, odl, squared_emd
from odr_jax.ordinal.objectives import Objective
from odr_jax.ordinal.scale import RankScale

__all__ = [
    "CORAL",
    "CORN",
    "DEX",
    "MAE",
    "ODL",
    "CrossEntropy",
    "Euclidean",
    "LabelDistribution",
    "MeanVariance",
    "Objective",
    "RankScale",
    "SquaredEMD",
    "class_probabilities",
    "corn",
    "cross_entropy",
    "odl",
    "squared_emd",
]
