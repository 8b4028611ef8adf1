"""The report's figures, for a notebook or a paper.

    odr_jax.figures.cumulative_score("runs/demo").savefig("cs.pdf")

Each function takes what `train` or `evaluate` returned, the folder that it wrote or a `ReportData`,
and returns a Matplotlib figure. If the run lacks what a figure shows, an `InputError` says why.
"""

from odr_jax.figures.accuracy import (
    age_histogram,
    confusion,
    cumulative_score,
    error_by_age,
    predicted_against_true,
)
from odr_jax.figures.certainty import calibration, coverage
from odr_jax.figures.inspection import examples, features, learning_curve, out_of_order

__all__ = [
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
