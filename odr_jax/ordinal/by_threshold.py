"""Objectives that ask K-1 questions of the form "older than this?"."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from odr_jax.constants import EMD_WEIGHT
from odr_jax.ordinal import losses
from odr_jax.ordinal.objectives import Exceedance, Outputs, PerSample
from odr_jax.ordinal.scale import RankScale

_YEARS_PER_LOGIT = 4.0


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
        return scale.decode(self.exceedance(outputs, scale))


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
