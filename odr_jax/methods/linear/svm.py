"""Linear C-SVC and ε-SVR, through scikit-learn, kept as plain weights."""

import dataclasses
import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from odr_jax.data.splits import Rows
from odr_jax.methods.linear.spec import Head
from odr_jax.methods.solvers import Form, KernelForm, PrimalForm, Settings, can_pair
from odr_jax.parallel import prefetch_map


@dataclasses.dataclass
class Design:
    """What an SVM sees of all the samples, and the rows that it may be fitted on."""

    form: Form
    rows: Rows

    def as_given(self, head: Head) -> Head:
        """Turns a head on what `form` holds into one on the inputs as they came."""
        return head


class Standardised(Design):
    """Inputs scaled by the statistics of some rows.

    The scaled vectors have unit length on average, so that a cost means the same for 7 inputs
    as for 13,188.
    """

    def __init__(self, inputs: Float[np.ndarray, "n d"], rows: Rows) -> None:
        fitted = inputs[rows]
        self._mean, self._scale = fitted.mean(axis=0), _scale(fitted.std(axis=0))
        super().__init__(_form((inputs - self._mean) * self._scale), rows)

    def as_given(self, head: Head) -> Head:
        weights = head.weights * self._scale[:, None]
        return Head(weights, head.bias - self._mean @ weights, head.classes)


class StandardisedProduct(Design):
    """`Standardised(inputs @ basis.T, rows)`, turned so that it has no more columns than `inputs`.

    A linear SVM sees only inner products, which the turn keeps. Its head takes `inputs`.
    """

    def __init__(
        self, inputs: Float[np.ndarray, "n d"], basis: Float[np.ndarray, "length d"], rows: Rows
    ) -> None:
        self._mean = inputs[rows].mean(axis=0)
        centred = inputs - self._mean
        std = np.linalg.norm(np.linalg.qr(centred[rows], "r") @ basis.T, axis=0) / len(rows) ** 0.5
        self._map = np.linalg.qr(_scale(std)[:, None] * basis, "r").T
        super().__init__(_form(centred @ self._map), rows)

    def as_given(self, head: Head) -> Head:
        weights = self._map @ head.weights
        return Head(weights, head.bias - self._mean @ weights, head.classes)


def _scale(std: Float[np.ndarray, " d"]) -> Float[np.ndarray, " d"]:
    varies, scale = std > 1e-6 * std.max(), np.zeros_like(std)
    scale[varies] = 1 / (std[varies] * np.sqrt(varies.sum()))
    return scale


def _form(inputs: Float[np.ndarray, "n d"]) -> Form:
    return KernelForm(inputs) if can_pair(len(inputs)) else PrimalForm(inputs)


class Choice(NamedTuple):
    settings: Settings
    answers: np.ndarray | None = None
    """Under these settings, for the validation rows that have a target, if any chose them."""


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

    def middle(self) -> Choice:
        """For when there is nothing to choose on."""
        grid = self._grid()
        return Choice(grid[len(grid) // 2])

    def choose(self, inputs: Design, validation: Rows) -> Choice:
        """The settings that do best on the validation rows; the gentlest, among equals."""
        train, validation = self.known(inputs.rows), self.known(validation)
        if not len(validation) or not self.is_learnable(train):
            return self.middle()
        form, targets = inputs.form, self.targets[validation]
        design, held_out = form.design(train, train), form.design(validation, train)

        def attempt(settings: Settings) -> tuple[float, Choice]:
            answers = self._solve(form, design, train, settings)(held_out)
            misses = np.abs(answers - targets) if self.epsilons else answers != targets
            return float(np.mean(misses)), Choice(settings, answers)

        by_error = operator.itemgetter(0)
        best = np.inf, self.middle()
        for grid in form.rounds(self._grid()):
            latest = min(prefetch_map(attempt, grid, form.threads), key=by_error)
            if latest[0] > best[0]:
                break
            best = min(best, latest, key=by_error)
        return best[1]

    def fit(self, inputs: Design, settings: Settings) -> Head:
        form, rows = inputs.form, self.known(inputs.rows)
        head = self._solve(form, form.design(rows, rows), rows, settings)
        return inputs.as_given(form.on_inputs(head, rows))

    def _grid(self) -> list[Settings]:
        if not self.epsilons:
            return [{"C": cost} for cost in sorted(self.costs)]
        pairs = itertools.product(sorted(self.costs), self.epsilons)
        return [{"C": cost, "epsilon": epsilon} for cost, epsilon in pairs]

    def _solve(self, form: Form, design: np.ndarray, rows: Rows, settings: Settings) -> Head:
        targets = self.targets[rows]
        if not self.epsilons:
            return form.classify(design, targets, settings)
        mean, std = targets.mean(), targets.std()
        head = form.regress(design, (targets - mean) / std, settings)
        return Head(std * head.weights, std * head.bias + mean)
