"""Objectives with a softmax over the K ranks. The estimate is its expected age."""

import dataclasses

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from odr_jax.constants import LABEL_SPREAD, MEAN_WEIGHT, VARIANCE_WEIGHT
from odr_jax.ordinal import losses
from odr_jax.ordinal.objectives import Exceedance, Outputs, PerSample
from odr_jax.ordinal.scale import RankScale


@dataclasses.dataclass(frozen=True)
class DEX:
    """Softmax cross-entropy, with each rank a class (Rothe et al., 2015)."""

    def num_outputs(self, scale: RankScale) -> int:
        return scale.count

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return optax.softmax_cross_entropy(outputs, _one_hot(ages, scale))

    def exceedance(self, outputs: Outputs, scale: RankScale) -> Exceedance:
        return jax.lax.cumsum(jax.nn.softmax(outputs)[:, 1:], axis=1, reverse=True)

    def decode(self, outputs: Outputs, scale: RankScale) -> PerSample:
        return jnp.sum(jax.nn.softmax(outputs) * scale.ranks[None], axis=-1)


class SquaredEMD(DEX):
    """The squared earth mover's distance to the true class (Hou et al., 2016)."""

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return losses.squared_emd(jax.nn.softmax(outputs), _one_hot(ages, scale))


@dataclasses.dataclass(frozen=True)
class MeanVariance(DEX):
    """Cross-entropy, plus the error of the mean and the variance around it (Pan et al., 2018)."""

    mean_weight: float = MEAN_WEIGHT
    variance_weight: float = VARIANCE_WEIGHT

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        mean = self.decode(outputs, scale)
        variance = jnp.sum(jax.nn.softmax(outputs) * _squared_offsets(mean, scale), axis=-1)
        penalty = self.mean_weight * optax.l2_loss(mean, ages) + self.variance_weight * variance
        return super().loss(outputs, ages, scale) + penalty


@dataclasses.dataclass(frozen=True)
class LabelDistribution(DEX):
    """The KL divergence from a Gaussian around the true age (Gao et al., 2017)."""

    label_spread: float = LABEL_SPREAD
    """Its standard deviation in years."""

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        target = jax.nn.log_softmax(-_squared_offsets(ages, scale) / (2 * self.label_spread**2))
        return optax.losses.kl_divergence_with_log_targets(jax.nn.log_softmax(outputs), target)


def _one_hot(ages: PerSample, scale: RankScale) -> Float[Array, "n ranks"]:
    return jax.nn.one_hot(scale.encode(ages).sum(axis=-1), scale.count)


def _squared_offsets(ages: PerSample, scale: RankScale) -> Float[Array, "n ranks"]:
    return jnp.square(scale.ranks[None] - ages[:, None])
