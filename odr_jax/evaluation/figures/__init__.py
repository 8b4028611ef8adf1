"""The report's figures. Each takes `Findings`, and raises `Unavailable` if they cannot give it."""

from odr_jax.evaluation.figures.accuracy import (
    age_histogram,
    confusion,
    cumulative_score,
    error_by_age,
    predicted_against_true,
)
from odr_jax.evaluation.figures.calibration import calibration, coverage
from odr_jax.evaluation.figures.canvas import Unavailable
from odr_jax.evaluation.figures.inspection import examples, features, learning_curve, out_of_order

__all__ = [
    "Unavailable",
    "age_histogram",
    "calibration",
    "confusion",
    "coverage",
    "cumulative_score",
    "error_by_age",
    "examples",
    "features",
    "learning_curve",
    "out_of_order",
    "predicted_against_true",
]
