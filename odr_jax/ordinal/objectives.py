"""An objective says how many outputs a network has, what they cost, and what age they mean."""

import dataclasses
from typing import Protocol, runtime_checkable

import jax
from jaxtyping import Array, Float

from odr_jax.constants import EMD_WEIGHT
from odr_jax.ordinal import losses
from odr_jax.ordinal.scale import RankScale


@runtime_checkable
class Objective(Protocol):
    """Any object with these three methods. The last two are traced by JAX."""

    def num_outputs(self, scale: RankScale) -> int:
        """The width of the network's last layer."""

    def loss(
        self, outputs: Float[Array, "n outputs"], ages: Float[Array, " n"], scale: RankScale
    ) -> Float[Array, " n"]:
        """One loss a sample, given the true ages in years."""

    def decode(self, outputs: Float[Array, "n outputs"], scale: RankScale) -> Float[Array, " n"]:
        """The estimated ages in years."""


@dataclasses.dataclass(frozen=True)
class ODL:
    """K-1 binary classifiers under the ordinal distribution loss."""

    emd_weight: float = EMD_WEIGHT

    def num_outputs(self, scale: RankScale) -> int:
        return scale.count - 1

    def loss(
        self, outputs: Float[Array, "n outputs"], ages: Float[Array, " n"], scale: RankScale
    ) -> Float[Array, " n"]:
        return losses.odl(outputs, scale.encode(ages), self.emd_weight)

    def decode(self, outputs: Float[Array, "n outputs"], scale: RankScale) -> Float[Array, " n"]:
        return scale.decode(jax.nn.sigmoid(outputs))


OBJECTIVES = {"odl": ODL}
"""The built-in objectives by config name. Their fields are read from `config.objective`."""
