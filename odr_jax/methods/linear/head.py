"""A fitted linear SVM, which needs only NumPy to answer."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float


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
