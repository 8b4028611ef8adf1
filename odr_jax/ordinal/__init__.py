"""Ordinal regression: the rank scale, its losses, and objectives that join the two."""

from typing import TYPE_CHECKING

from odr_jax import lazy

if TYPE_CHECKING:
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

# Prediction needs the scale, and does without the Optax that the losses bring.
__getattr__ = lazy.exports(
    __name__,
    dict.fromkeys(__all__, "objectives")
    | dict.fromkeys(["RankScale", "class_probabilities"], "scale")
    | dict.fromkeys(["corn", "cross_entropy", "odl", "squared_emd"], "losses"),
)


def __dir__() -> list[str]:
    return __all__
