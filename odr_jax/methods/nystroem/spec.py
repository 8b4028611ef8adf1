"""The fitted form of both baselines: a weighted sum of RBF bumps over reduced pictures."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax.methods.interface import Spec
from odr_jax.methods.linear.spec import within
from odr_jax.scores import Scores, Variables


@dataclasses.dataclass(frozen=True, eq=False)
class NystroemSpec(Spec):
    age_range: tuple[float, float]
    """Of the training samples. Answers are kept inside it."""

    def predict(self, variables: Variables, arrays: Mapping[str, Any]) -> Scores:
        """bias + Σ weight · exp(-gamma · |x - landmark|²)."""
        params, (images,) = variables["params"], arrays.values()
        points, landmarks = reduced(images, params["mean"], params["axes"]), params["landmarks"]
        lengths = (points**2).sum(axis=1)[:, None] + (landmarks**2).sum(axis=1)
        kernel = np.exp(-params["gamma"] * (lengths - 2 * points @ landmarks.T))
        return Scores(within(kernel @ params["weights"] + params["bias"], self.age_range))

    def describe(self, variables: Variables) -> str:
        return f"RBF regression on {len(variables['params']['landmarks']):,} landmarks"


def reduced(
    images: UInt8[np.ndarray, "n h w c"],
    mean: Float[np.ndarray, " pixels"],
    axes: Float[np.ndarray, "components pixels"],
) -> Float[np.ndarray, "n components"]:
    """The principal components of the pixels."""
    return ((images.reshape(len(images), -1) - mean) @ axes.T).astype(float)
