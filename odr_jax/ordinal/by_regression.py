"""Objectives with one output: the age, counted in spreads of the scale from its middle."""

import dataclasses

import jax.numpy as jnp

from odr_jax.ordinal.objectives import Outputs, PerSample
from odr_jax.ordinal.scale import RankScale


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


def _years(outputs: Outputs, scale: RankScale) -> PerSample:
    return scale.ranks.mean() + scale.ranks.std() * outputs[:, 0]
