"""Linear SVMs are solved over all pairs of samples or, with many, over the features themselves.

Here are both forms, and the size at which one takes over.
"""

import itertools
import warnings
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.linalg import cholesky, get_blas_funcs, solve_triangular
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from odr_jax.data.splits import Rows
from odr_jax.methods.linear.spec import Head
from odr_jax.parallel import usable_cores

MOST_PAIRED = 15_000  # each matrix over pairs of samples then takes 1.8 GB

_ROUNDING = 0.01  # of the ε-loss's two corners, in standard deviations of the ages
_MOST_PASSES = 200

Settings = dict[str, float]


def can_pair(samples: int) -> bool:
    """Whether matrices over all pairs of so many samples are worth their memory."""
    return samples <= MOST_PAIRED


class KernelForm:
    """LIBSVM on the linear kernel. A head has a weight for each training row."""

    def __init__(self, inputs: Float[np.ndarray, "n d"]) -> None:
        self._inputs, self._kernel = inputs, (inputs @ inputs.T).astype(float)
        self.threads = usable_cores()

    def rounds(self, grid: list[Settings]) -> list[list[Settings]]:
        """The settings to try. A round that does worse than the one before is the last."""
        return [grid]

    def design(self, rows: Rows, train: Rows) -> np.ndarray:
        """What a head that was fitted on `train` takes, for `rows`."""
        return self._kernel[np.ix_(rows, train)]

    def classify(self, design: np.ndarray, labels: np.ndarray, settings: Settings) -> Head:
        return _one_against_one(SVC(kernel="precomputed", **settings).fit(design, labels))

    def regress(self, design: np.ndarray, targets: np.ndarray, settings: Settings) -> Head:
        machine = SVR(kernel="precomputed", **settings).fit(design, targets)
        weights = np.zeros((len(design), 1))
        weights[machine.support_] = machine.dual_coef_.T
        return Head(weights, machine.intercept_)

    def on_inputs(self, head: Head, train: Rows) -> Head:
        weights = self._inputs[train].T @ head.weights.astype(self._inputs.dtype)
        return head._replace(weights=weights)


class PrimalForm:
    """LIBLINEAR on the inputs, in time and memory that are linear in the samples."""

    threads = 1  # LIBLINEAR copies its inputs, and has one random generator for all threads

    def __init__(self, inputs: Float[np.ndarray, "n d"]) -> None:
        self._inputs = inputs

    def rounds(self, grid: list[Settings]) -> list[list[Settings]]:
        """One for each cost, since a high one takes many times as long as a low one."""
        return [list(group) for _, group in itertools.groupby(grid, lambda settings: settings["C"])]

    def design(self, rows: Rows, train: Rows) -> np.ndarray:
        return self._inputs[rows]

    def classify(self, design: np.ndarray, labels: np.ndarray, settings: Settings) -> Head:
        """With the squared hinge, which Newton's method solves in a few passes at any cost."""
        classes, machines = np.unique(labels), []
        for first, second in itertools.combinations(classes, 2):
            pair = np.isin(labels, (first, second))
            machine = LinearSVC(dual=False, **settings)
            machines.append(machine.fit(design[pair], labels[pair] == first))
        weights = np.hstack([machine.coef_.T for machine in machines])
        return Head(weights, np.hstack([machine.intercept_ for machine in machines]), classes)

    def regress(self, design: np.ndarray, targets: np.ndarray, settings: Settings) -> Head:
        # The limit on passes is what keeps the time linear. Validation judges a fit that meets it.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine = LinearSVR(tol=1e-3, random_state=0, **settings).fit(design, targets)
        return Head(machine.coef_[:, None], machine.intercept_)

    def on_inputs(self, head: Head, train: Rows) -> Head:
        return head


class WhitenedForm(PrimalForm):
    """ε-SVR on inputs so correlated that LIBLINEAR would need thousands of passes.

    This is L-BFGS, in coordinates in which the loss curves about equally in all directions.
    """

    def regress(self, design: np.ndarray, targets: np.ndarray, settings: Settings) -> Head:
        cost, mean = settings["C"], design.mean(axis=0)
        centred = design - mean
        curvature = cost * (centred.T @ centred).astype(float)
        root = cholesky(curvature + (1 + 1e-6 * curvature.trace()) * np.eye(len(mean)))
        bias_unit = (cost * len(targets)) ** -0.5
        # NumPy has a BLAS of its own, and in turns with SciPy's each one's idle threads would spin.
        gemv = get_blas_funcs("gemv", [centred])

        def unpack(point: np.ndarray) -> tuple[np.ndarray, float]:
            return solve_triangular(root, point[:-1], check_finite=False), point[-1] * bias_unit

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias = unpack(point)
            misses = gemv(1, centred.T, weights, trans=1) + bias - targets
            beyond = (np.abs(misses) - settings["epsilon"]).clip(0)
            slope = (beyond / _ROUNDING).clip(max=1)
            value = weights @ weights / 2 + cost * np.sum(slope * (beyond - slope * _ROUNDING / 2))
            pulls = cost * slope * np.sign(misses)
            gradient = weights + gemv(1, centred.T, pulls)
            whitened = solve_triangular(root, gradient, trans="T", check_finite=False)
            return value, np.append(whitened, pulls.sum() * bias_unit)

        options = {"maxfun": _MOST_PASSES, "ftol": 1e-7}
        start = np.zeros(len(mean) + 1)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        weights, bias = unpack(found.x)
        return Head(weights[:, None], np.array([bias - mean @ weights]))


Form = KernelForm | PrimalForm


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
