"""A fitted ordinal ridge: a linear map for each kind of features, and how to join them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from odr_jax import registry
from odr_jax.methods.interface import Spec, subset_name
from odr_jax.methods.ridge import prompts
from odr_jax.ordinal import RankScale
from odr_jax.scores import Scores, Variables


@dataclasses.dataclass(frozen=True)
class Blend:
    """How to answer the samples that have one subset of the modalities."""

    age: dict[str, float]
    gender: dict[str, float]
    """The share of each kind of features. Empty if gender was not learnt."""
    gain: float
    prior: Sequence[float]
    """The joined age scores are stretched by `gain` away from this share of older people."""

    def __call__(self, outputs: Mapping[str, np.ndarray], scale: RankScale) -> Scores:
        """Each kind's outputs are a score for each threshold, and then one for being male."""
        joined = np.sum([w * outputs[name][:, :-1] for name, w in self.age.items()], axis=0)
        exceedance = (self.prior + self.gain * (joined - self.prior)).clip(0, 1)
        males = [w * outputs[name][:, -1] for name, w in self.gender.items()]
        ages = np.asarray(scale.decode(exceedance))
        return Scores(ages, np.sum(males, axis=0) if males else None, exceedance)


@dataclasses.dataclass(frozen=True, eq=False)
class RidgeSpec(Spec):
    scale: RankScale
    blends: dict[str, Blend]
    """By the modalities that a sample has, as in "face+speech"."""

    def predict(self, variables: Variables, arrays: Mapping[str, Any]) -> Scores:
        outputs = {n: self._outputs(variables["params"][n], x) for n, x in arrays.items()}
        modalities = {registry.ENCODERS[name].modality for name in arrays}
        subset = subset_name(name for name in registry.MODALITIES if name in modalities)
        return self.blends[subset](outputs, self.scale)

    def describe(self, variables: Variables) -> str:
        return f"Ordinal ridge on {', '.join(variables['params'])}"

    @classmethod
    def restore(
        cls, fields: dict[str, Any], variables: Variables, **custom: Any
    ) -> tuple[Self, Variables]:
        blends = {subset: Blend(**blend) for subset, blend in fields["blends"].items()}
        return cls(RankScale(**fields["scale"]), blends), variables

    def _outputs(self, params: Variables, vectors: np.ndarray) -> np.ndarray:
        outputs = vectors @ params["weights"] + params["bias"]
        if "prompts" in params:
            outputs += params["trust"] * prompts.outputs(params["prompts"], vectors, self.scale)
        return outputs
