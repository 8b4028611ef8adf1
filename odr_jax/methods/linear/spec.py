"""The fitted form of both SVM methods: every step after the features is linear, so one map."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from odr_jax import registry
from odr_jax.methods.interface import Spec, subset_name
from odr_jax.scores import Scores, Variables

AGE, GENDER = "age", "gender"


class Head(NamedTuple):
    """A regression, or with `classes` a vote of one output for each pair of them."""

    weights: Float[np.ndarray, "inputs outputs"]
    bias: Float[np.ndarray, " outputs"]
    classes: np.ndarray | None = None

    def margins(self, inputs: Float[np.ndarray, "n inputs"]) -> Float[np.ndarray, "n outputs"]:
        return inputs @ self.weights + self.bias

    def __call__(self, inputs: Float[np.ndarray, "n inputs"]) -> np.ndarray:
        margins = self.margins(inputs)
        if self.classes is None:
            return margins[:, 0]
        first, second = np.triu_indices(len(self.classes), 1)
        winners = np.where(margins > 0, first, second)
        votes = (winners[:, :, None] == np.arange(len(self.classes))).sum(axis=1)
        return self.classes[votes.argmax(axis=1)]


def within(answers: np.ndarray, ages: np.ndarray | Sequence[float]) -> np.ndarray:
    """A regression's answers, kept between the youngest and the oldest age that it learnt."""
    return answers.clip(float(np.min(ages)), float(np.max(ages)))


@dataclasses.dataclass(frozen=True, eq=False)
class LinearSpec(Spec):
    """Its "heads" are by subset of the modalities and by task, and take those features joined."""

    age_range: tuple[float, float]
    """Of the training samples. A regression is kept inside it."""

    def predict(self, variables: Variables, arrays: Mapping[str, Any]) -> Scores:
        params, inputs = variables["params"], np.hstack(list(arrays.values()))
        subset = subset_name(registry.ENCODERS[name].modality for name in arrays)
        heads = {task: Head(**head) for task, head in params["heads"][subset].items()}
        males = -heads[GENDER].margins(inputs)[:, 0] if GENDER in heads else None
        if heads[AGE].classes is None:
            return Scores(within(heads[AGE](inputs), self.age_range), males)
        return Scores(params["years"][heads[AGE](inputs).astype(int)], males)

    def describe(self, variables: Variables) -> str:
        return "Linear SVMs"

    def cuts(self, variables: Variables) -> Sequence[float]:
        return variables["params"]["cuts"]
