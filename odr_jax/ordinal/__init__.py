"""Ordinal regression: the rank scale, its losses, and objectives that join the two."""

from odr_jax.ordinal.losses import corn, cross_entropy, odl, squared_emd
from odr_jax.ordinal.objectives import (
    CORAL,
    CORN,
    DEX,
    MAE,
    ODL,
    CrossEntropy,
    Euclidean,
    LabelDistribution,
    MeanVariance,
    Objective,
    SquaredEMD,
)
from odr_jax.ordinal.scale import RankScale, class_probabilities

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
