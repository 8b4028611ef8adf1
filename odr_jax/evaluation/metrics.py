"""The figures in metrics.json. Shares are fractions."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Real

from odr_jax.data.samples import FEMALE, MALE, Sample
from odr_jax.evaluation.predictions import Predictions

_DECADES = tuple(range(10, 130, 10))


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Labelled samples beside what a model said of them."""

    samples: Sequence[Sample]
    predictions: Predictions
    baseline_age: float
    """The median training age."""

    @property
    def ages(self) -> np.ndarray:
        return np.array([sample.age for sample in self.samples], float)

    @property
    def errors(self) -> np.ndarray:
        return np.abs(self.predictions.age - self.ages)

    @property
    def baseline_errors(self) -> np.ndarray:
        return np.abs(self.baseline_age - self.ages)


def cumulative_score(errors: Real[np.ndarray, " n"], years: float) -> float:
    """The share of absolute errors that are at most `years`."""
    return float(np.mean(errors <= years + 1e-9))  # 8.3 - 3.3 is a hair above 5


def score(outcome: Outcome, age_intervals: Sequence[float] | None = None) -> dict[str, Any]:
    """Errors overall, by gender, and by age group: decades, unless other cuts are given."""
    errors, baseline = outcome.errors, outcome.baseline_errors

    def summary(rows: Any) -> dict[str, Any]:
        return {
            "count": len(errors[rows]),
            "mae": float(errors[rows].mean()),
            "cs5": cumulative_score(errors[rows], 5),
            "baseline_mae": float(baseline[rows].mean()),
        }

    metrics = summary(slice(None))
    genders = np.array([sample.gender or "" for sample in outcome.samples])
    labelled, predicted = genders != "", outcome.predictions.gender
    if predicted is not None and labelled.any():
        metrics["gender_accuracy"] = float(np.mean(predicted[labelled] == genders[labelled]))
        metrics["gender_count"] = int(labelled.sum())

    cuts = age_intervals or _DECADES
    groups = np.digitize(outcome.ages, cuts)
    by_age = {
        _group_name(cuts, int(group)): summary(groups == group) for group in np.unique(groups)
    }
    metrics["mae_over_age_groups"] = float(np.mean([group["mae"] for group in by_age.values()]))
    metrics["by_age"] = by_age
    metrics["by_gender"] = {g: summary(genders == g) for g in (FEMALE, MALE) if g in genders}
    return metrics


def _group_name(cuts: Sequence[float], group: int) -> str:
    if group == len(cuts):
        return f"{cuts[-1]:g} and over"
    return f"{cuts[group - 1]:g} to under {cuts[group]:g}" if group else f"under {cuts[0]:g}"
