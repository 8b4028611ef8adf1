"""ε-SVR on Nyström features. They are so correlated that LIBLINEAR needs thousands of passes."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from odr_jax.methods.linear.forms import PrimalForm, Settings
from odr_jax.methods.linear.head import Head

_ROUNDING = 0.01  # of the loss's two corners, in standard deviations of the ages
_MOST_PASSES = 200


class WhitenedForm(PrimalForm):
    """L-BFGS, in coordinates in which the loss curves about equally in all directions."""

    def regress(self, design: np.ndarray, targets: np.ndarray, settings: Settings) -> Head:
        cost, mean = settings["C"], design.mean(axis=0)
        centred = design - mean
        curvature = cost * (centred.T @ centred).astype(float)
        root = cholesky(curvature + (1 + 1e-6 * curvature.trace()) * np.eye(len(mean)))
        bias_unit = (cost * len(targets)) ** -0.5

        def unpack(point: np.ndarray) -> tuple[np.ndarray, float]:
            return solve_triangular(root, point[:-1], check_finite=False), point[-1] * bias_unit

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias = unpack(point)
            misses = centred @ weights.astype(centred.dtype) + bias - targets
            beyond = (np.abs(misses) - settings["epsilon"]).clip(0)
            slope = (beyond / _ROUNDING).clip(max=1)
            value = weights @ weights / 2 + cost * np.sum(slope * (beyond - slope * _ROUNDING / 2))
            pulls = cost * slope * np.sign(misses)
            gradient = weights + pulls.astype(centred.dtype) @ centred
            whitened = solve_triangular(root, gradient, trans="T", check_finite=False)
            return value, np.append(whitened, pulls.sum() * bias_unit)

        options = {"maxfun": _MOST_PASSES, "ftol": 1e-7}
        start = np.zeros(len(mean) + 1)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        weights, bias = unpack(found.x)
        return Head(weights[:, None], np.array([bias - mean @ weights]))
