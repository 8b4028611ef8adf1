"""Linear C-SVC and ε-SVR (LIBSVM, through scikit-learn), kept as plain weights."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.svm import SVC, SVR

from odr_jax.methods.interface import Rows
from odr_jax.methods.linear.head import Head
from odr_jax.streams import map_ahead, usable_cores


class Standardised:
    """Inputs scaled by the statistics of some rows, and their linear kernel with those rows.

    The scaled vectors have unit length on average, so that a cost means the same for 7 inputs
    as for 13,188.
    """

    def __init__(self, inputs: Float[np.ndarray, "n d"], rows: Rows) -> None:
        self.rows, fitted = rows, inputs[rows]
        self._mean, spread = fitted.mean(axis=0), fitted.std(axis=0)
        varies = spread > 1e-6 * spread.max()
        self._scale = np.zeros_like(spread)
        self._scale[varies] = 1 / (spread[varies] * np.sqrt(varies.sum()))
        self._scaled = (inputs - self._mean) * self._scale
        self.kernel = (self._scaled @ self._scaled.T).astype(float)

    def on_inputs(self, dual: Head, rows: Rows) -> Head:
        """Turns a head on the kernel with `rows` into one on the inputs, unscaled."""
        weights = self._scaled[rows].T @ dual.weights.astype(self._scaled.dtype)
        weights = weights * self._scale[:, None]
        return Head(weights, dual.bias - self._mean @ weights, dual.classes)


@dataclasses.dataclass(frozen=True)
class Task:
    """One thing to learn. `targets` is NaN where it is not known."""

    targets: Float[np.ndarray, " n"]
    costs: Sequence[float]
    epsilons: Sequence[float] | None = None
    """In standard deviations of the targets. With them the task is a regression."""

    def known(self, rows: Rows) -> Rows:
        return rows[~np.isnan(self.targets[rows])]

    def is_learnable(self, rows: Rows) -> bool:
        return len(np.unique(self.targets[self.known(rows)])) > 1

    def choose(self, inputs: Standardised, validation: Rows) -> dict[str, float]:
        """The settings that do best on the validation rows; the gentlest, among equals."""
        grid = [
            {"C": cost} if epsilon is None else {"C": cost, "epsilon": epsilon}
            for cost, epsilon in itertools.product(sorted(self.costs), self.epsilons or [None])  # type: ignore[list-item]
        ]
        train, validation = self.known(inputs.rows), self.known(validation)
        if not len(validation) or not self.is_learnable(train):
            return grid[len(grid) // 2]

        def error(settings: dict[str, float]) -> float:
            head = self._solve(inputs, train, settings)
            misses = head(inputs.kernel[np.ix_(validation, train)]) - self.targets[validation]
            return float(np.mean(np.abs(misses) if self.epsilons else misses != 0))

        return grid[int(np.argmin(list(map_ahead(error, grid, usable_cores()))))]

    def fit(self, inputs: Standardised, settings: dict[str, float]) -> Head:
        rows = self.known(inputs.rows)
        return inputs.on_inputs(self._solve(inputs, rows, settings), rows)

    def _solve(self, inputs: Standardised, rows: Rows, settings: dict[str, float]) -> Head:
        """A head on the kernel with `rows`."""
        kernel, targets = inputs.kernel[np.ix_(rows, rows)], self.targets[rows]
        if not self.epsilons:
            return _one_against_one(SVC(kernel="precomputed", **settings).fit(kernel, targets))
        mean, spread = targets.mean(), targets.std()
        machine = SVR(kernel="precomputed", **settings).fit(kernel, (targets - mean) / spread)
        weights = np.zeros((len(rows), 1))
        weights[machine.support_] = machine.dual_coef_.T
        return Head(spread * weights, spread * machine.intercept_ + mean)


def _one_against_one(machine: Any) -> Head:
    """A column for each pair of classes, above zero for the first of the two."""
    count = len(machine.classes_)
    members = np.repeat(np.arange(count), machine.n_support_)
    weights = np.zeros((machine.shape_fit_[0], count * (count - 1) // 2))
    # A support vector has a coefficient against each other class, with its own class skipped.
    for pair, (first, second) in enumerate(itertools.combinations(range(count), 2)):
        for own, row in [(first, second - 1), (second, first)]:
            weights[machine.support_[members == own], pair] = machine.dual_coef_[
                row, members == own
            ]
    sign = -1 if count == 2 else 1  # with two classes, scikit-learn's positive side is the second
    return Head(sign * weights, sign * machine.intercept_, machine.classes_)
