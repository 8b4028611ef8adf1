"""An objective says how many outputs a network has, what they cost, and what age they mean."""

from typing import Protocol, TypeAlias, runtime_checkable

from jaxtyping import Array, Float, PyTree

from odr_jax.ordinal.scale import RankScale

Outputs: TypeAlias = Float[Array, "n outputs"]
PerSample: TypeAlias = Float[Array, " n"]
Exceedance: TypeAlias = Float[Array, "n thresholds"]


@runtime_checkable
class Objective(Protocol):
    """Any object with these three methods. The last two are traced by JAX."""

    def num_outputs(self, scale: RankScale) -> int:
        """The width of the network's last layer."""

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        """One loss a sample, given the true ages in years."""

    def decode(self, outputs: Outputs, scale: RankScale) -> PerSample:
        """The estimated ages in years."""


@runtime_checkable
class Distributional(Protocol):
    """An objective whose outputs say how likely each age is. Its models give ranges."""

    def exceedance(self, outputs: Outputs, scale: RankScale) -> Exceedance:
        """The probability of being above each of the scale's thresholds."""


@runtime_checkable
class Headed(Protocol):
    """An objective with weights of its own, which are trained with the network's."""

    def head_params(self, scale: RankScale) -> PyTree:
        """Their first values."""

    def head(self, params: PyTree, outputs: Outputs) -> Float[Array, "n _"]:
        """What `loss` and `decode` get in place of the network's outputs."""
