"""The report's figures, for a notebook or a paper.

    odr_jax.figures.cumulative_score("runs/demo").savefig("cs.pdf")

Each function takes what `train` or `evaluate` returned, or the folder that it wrote, and returns a
Matplotlib figure. If the run does not have what a figure shows, an `InputError` says why.
"""

import os

from matplotlib.figure import Figure

from odr_jax.evaluation import figures as _draw
from odr_jax.experiments.results import Results, read_findings

Run = Results | str | os.PathLike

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


def predicted_against_true(run: Run) -> Figure:
    """A dot for each test sample. Exact answers lie on the diagonal."""
    return _draw.predicted_against_true(read_findings(run))


def cumulative_score(run: Run) -> Figure:
    """CS(k), the share of samples within k years, beside the baseline's."""
    return _draw.cumulative_score(read_findings(run))


def error_by_age(run: Run) -> Figure:
    """The MAE in each decade with its 95% interval, and that of each gender."""
    return _draw.error_by_age(read_findings(run))


def age_histogram(run: Run) -> Figure:
    """The ages and genders of the whole dataset."""
    return _draw.age_histogram(read_findings(run))


def confusion(run: Run) -> Figure:
    """Counts by true and predicted age interval, shaded by their share of the true one."""
    return _draw.confusion(read_findings(run))


def coverage(run: Run) -> Figure:
    """How often the range holds the true age, by decade and gender, beside the promised level."""
    return _draw.coverage(read_findings(run))


def calibration(run: Run) -> Figure:
    """The probability of having reached `report.threshold`, against the share who have."""
    return _draw.calibration(read_findings(run))


def examples(run: Run) -> Figure:
    """The pictures with the smallest and the largest errors."""
    return _draw.examples(read_findings(run))


def learning_curve(run: Run, quantity: str = "validation_mae") -> Figure:
    """A network's "validation_mae" or "loss" by epoch, with a line for each fold."""
    return _draw.learning_curve(read_findings(run), quantity)


def features(run: Run, colour: str = "age") -> Figure:
    """A t-SNE of the test samples' features, coloured by "age" or "gender"."""
    return _draw.features(read_findings(run), colour)


def out_of_order(run: Run) -> Figure:
    """How many of a sample's "older than?" probabilities exceed the one before."""
    return _draw.out_of_order(read_findings(run))
