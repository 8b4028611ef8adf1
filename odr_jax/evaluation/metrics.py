"""The figures in metrics.json. Shares are fractions."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Real

from odr_jax.data.samples import Sample, ages_of
from odr_jax.evaluation.predictions import Predictions, interval_name


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Labelled samples beside what a model said of them."""

    samples: Sequence[Sample]
    predictions: Predictions
    baseline: float | Float[np.ndarray, " n"]
    """The median training age: of each sample's own fold, under cross-validation."""

    @functools.cached_property
    def ages(self) -> np.ndarray:
        return ages_of(self.samples)

    @functools.cached_property
    def genders(self) -> np.ndarray:
        return np.array([sample.gender or "" for sample in self.samples])

    @property
    def errors(self) -> np.ndarray:
        return np.abs(self.predictions.age - self.ages)

    @property
    def baseline_errors(self) -> np.ndarray:
        return np.abs(self.baseline - self.ages)

    @property
    def intervals(self) -> np.ndarray | None:
        """The index of each true age's interval, if intervals were predicted."""
        cuts = self.predictions.interval_cuts
        return None if cuts is None else np.sum(self.ages[:, None] >= cuts, axis=1)

    @property
    def intervals_off(self) -> np.ndarray | None:
        true = self.intervals
        return None if true is None else np.abs(self.predictions.interval_index - true)


def within(errors: Any, years: float) -> Any:
    """Which absolute errors are at most `years`."""
    return errors <= years + 1e-9  # 8.3 - 3.3 is a hair above 5


def cumulative_score(errors: Real[np.ndarray, " n"], years: float) -> float:
    """CS(k): the share of absolute errors that are at most k years."""
    return float(np.mean(within(errors, years)))


def score(outcome: Outcome, group_by: Sequence[str] = ()) -> dict[str, Any]:
    """The figures overall, by decade, by gender, and by each named column of the manifest."""
    by_sample = _by_sample(outcome)
    decades = (outcome.ages // 10 * 10).astype(int)
    by_age = {f"{d}-{d + 9}": summary for d, summary in _grouped(by_sample, decades).items()}
    metrics = _summary(by_sample, slice(None)) | {
        "mae_over_decades": float(np.mean([group["mae"] for group in by_age.values()])),
        "by_age": by_age,
        "by_gender": {g: s for g, s in _grouped(by_sample, outcome.genders).items() if g},
        "by_column": {
            name: _grouped(by_sample, np.array([s.columns.get(name, "") for s in outcome.samples]))
            for name in group_by
        },
    }
    if outcome.intervals is not None:
        metrics["confusion"] = _confusion(outcome)
    return metrics


def _by_sample(outcome: Outcome) -> dict[str, np.ndarray]:
    """Each figure is a mean of one of these. NaN marks a sample that it does not apply to."""
    values = {
        "mae": outcome.errors,
        "cs5": within(outcome.errors, 5),
        "baseline_mae": outcome.baseline_errors,
    }
    if (predicted := outcome.predictions.gender) is not None:
        known = outcome.genders != ""  # a labelled sample that got no answer counts as wrong
        values["gender_accuracy"] = np.where(known, predicted == outcome.genders, np.nan)
    if (off := outcome.intervals_off) is not None:
        # With one answer a sample, micro-averaged precision, recall and F1 all equal accuracy.
        values |= {"f1": off == 0, "f1_approx": off <= 1}
    return values


def _summary(by_sample: dict[str, np.ndarray], rows: Any) -> dict[str, Any]:
    values = {name: column[rows][~np.isnan(column[rows])] for name, column in by_sample.items()}
    summary = {"count": len(values["mae"])}
    means = {name: float(column.mean()) for name, column in values.items() if len(column)}
    if "gender_accuracy" in means:
        summary["gender_count"] = len(values["gender_accuracy"])
    return summary | means


def _grouped(by_sample: dict[str, np.ndarray], keys: np.ndarray) -> dict[Any, dict[str, Any]]:
    return {key: _summary(by_sample, keys == key) for key in np.unique(keys).tolist()}


def _confusion(outcome: Outcome) -> dict[str, Any]:
    """Counts by true interval (rows) and predicted one. Folds' cuts are named by their median."""
    cuts = np.median(outcome.predictions.interval_cuts, axis=0)  # type: ignore[arg-type]
    counts = np.zeros((len(cuts) + 1,) * 2, int)
    np.add.at(counts, (outcome.intervals, outcome.predictions.interval_index), 1)  # type: ignore[arg-type]
    shown = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    return {
        "intervals": [interval_name(cuts, index) for index in shown],
        "counts": counts[np.ix_(shown, shown)].tolist(),
    }
