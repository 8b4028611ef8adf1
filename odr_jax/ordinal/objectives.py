"""An objective says how many outputs a network has, what they cost, and what age they mean.

There are three families: `CrossEntropy` asks K-1 questions of the form "older than this?", `DEX`
has a softmax over the K ranks, and `Euclidean` has one output for the age itself.
"""

import dataclasses
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from odr_jax.constants import EMD_WEIGHT, LABEL_SPREAD, MEAN_WEIGHT, VARIANCE_WEIGHT
from odr_jax.ordinal import losses
from odr_jax.ordinal.scale import RankScale

type Outputs = Float[Array, "n outputs"]
type PerSample = Float[Array, " n"]
type Exceedance = Float[Array, "n thresholds"]

_YEARS_PER_LOGIT = 4.0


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


@dataclasses.dataclass(frozen=True)
class CrossEntropy:
    """Independent binary classifiers (Niu et al., 2016; Zhu et al., Eq. 3)."""

    def num_outputs(self, scale: RankScale) -> int:
        return scale.count - 1

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return losses.cross_entropy(outputs, scale.encode(ages))

    def exceedance(self, outputs: Outputs, scale: RankScale) -> Exceedance:
        return jax.nn.sigmoid(outputs)

    def decode(self, outputs: Outputs, scale: RankScale) -> PerSample:
        return jnp.asarray(scale.decode(self.exceedance(outputs, scale)))


@dataclasses.dataclass(frozen=True)
class ODL(CrossEntropy):
    """The same classifiers under the ordinal distribution loss (Zhu et al., Eq. 6)."""

    emd_weight: float = EMD_WEIGHT

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return losses.odl(outputs, scale.encode(ages), self.emd_weight)


class CORAL(CrossEntropy):
    """Classifiers that share one score and differ only in their biases (Cao et al., 2020)."""

    def num_outputs(self, scale: RankScale) -> int:
        return 1

    def head_params(self, scale: RankScale) -> dict[str, Array]:
        # They start far apart: at Adam's usual rates they would need a whole run to spread.
        biases = (scale.thresholds.mean() - scale.thresholds) / _YEARS_PER_LOGIT
        return {"biases": jnp.asarray(biases, jnp.float32)}

    def head(self, params: dict[str, Array], outputs: Float[Array, "n 1"]) -> Exceedance:
        return outputs + params["biases"][None]


class CORN(CrossEntropy):
    """Each classifier answers given that the threshold before was passed (Shi et al., 2023)."""

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return losses.corn(outputs, scale.encode(ages))

    def exceedance(self, outputs: Outputs, scale: RankScale) -> Exceedance:
        return jnp.cumprod(jax.nn.sigmoid(outputs), axis=-1)


@dataclasses.dataclass(frozen=True)
class DEX:
    """Softmax cross-entropy over the ranks, decoded as the expected age (Rothe et al., 2015)."""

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


@dataclasses.dataclass(frozen=True)
class Euclidean:
    """The squared error in years."""

    def num_outputs(self, scale: RankScale) -> int:
        return 1

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return jnp.square(_years(outputs, scale) - ages)

    def decode(self, outputs: Outputs, scale: RankScale) -> PerSample:
        return jnp.clip(_years(outputs, scale), scale.ranks[0], scale.ranks[-1])


class MAE(Euclidean):
    """The absolute error in years."""

    def loss(self, outputs: Outputs, ages: PerSample, scale: RankScale) -> PerSample:
        return jnp.abs(_years(outputs, scale) - ages)


def _one_hot(ages: PerSample, scale: RankScale) -> Float[Array, "n ranks"]:
    return jax.nn.one_hot(scale.encode(ages).sum(axis=-1), scale.count)


def _squared_offsets(ages: PerSample, scale: RankScale) -> Float[Array, "n ranks"]:
    return jnp.square(scale.ranks[None] - ages[:, None])


def _years(outputs: Outputs, scale: RankScale) -> PerSample:
    """The one output counts standard deviations of the ranks from their mean."""
    return scale.ranks.mean() + scale.ranks.std() * outputs[:, 0]
