"""The figures in metrics.json. Shares are fractions."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Real

from odr_jax.data.samples import FEMALE, MALE
from odr_jax.evaluation.bootstrap import FEWEST_SUBJECTS, PERCENTILES, resampled_means
from odr_jax.evaluation.outcome import Outcome
from odr_jax.evaluation.predictions import interval_name

_RESAMPLES = 1000
_CUMULATIVE_YEARS = range(16)
_COUNTS = {
    "mae": "count",
    "gender_accuracy": "gender_count",
    "interval_coverage": "calibrated_count",
}


def within(errors: Any, years: float) -> Any:
    """Which absolute errors are at most `years`."""
    return errors <= years + 1e-9  # 8.3 - 3.3 is a hair above 5


def cumulative_scores(errors: Real[np.ndarray, " n"]) -> list[float]:
    """CS(k) for k = 0, 1, ...: the share of absolute errors that are at most k years."""
    return [float(np.mean(within(errors, years))) for years in _CUMULATIVE_YEARS]


def decades(ages: Float[np.ndarray, " n"]) -> np.ndarray:
    return (ages // 10 * 10).astype(int)


def score(outcome: Outcome, group_by: Sequence[str] = ()) -> dict[str, Any]:
    """The figures overall, by decade, by gender, and by each named column of the manifest."""
    summary = functools.partial(_summary, _by_sample(outcome), outcome.subjects)

    def grouped(keys: Any) -> dict[Any, dict[str, Any]]:
        names, counts = np.unique(keys, return_counts=True)
        groups = np.split(np.argsort(keys, kind="stable"), np.cumsum(counts)[:-1])
        return dict(zip(names.tolist(), map(summary, groups), strict=True))

    by_age = {f"{d}-{d + 9}": group for d, group in grouped(decades(outcome.ages)).items()}
    metrics = summary(slice(None)) | {
        "mae_over_decades": float(np.mean([group["mae"] for group in by_age.values()])),
        "by_age": by_age,
        "by_gender": {name: group for name, group in grouped(outcome.genders).items() if name},
        "by_column": {
            name: grouped([sample.columns.get(name, "") for sample in outcome.samples])
            for name in group_by
        },
        "cumulative_score": cumulative_scores(outcome.errors),
        "baseline_cumulative_score": cumulative_scores(outcome.baseline_errors),
    }
    if outcome.intervals is not None:
        metrics["confusion"] = _confusion(outcome)
    if (rises := outcome.predictions.rises) is not None:
        metrics["rises"] = np.bincount(rises[~np.isnan(rises)].astype(int)).tolist()
    return metrics


def _by_sample(outcome: Outcome) -> dict[str, np.ndarray]:
    """Each figure is a mean of one of these. NaN marks a sample that it does not apply to."""
    said, ages, genders = outcome.predictions, outcome.ages, outcome.genders
    values = {
        "mae": outcome.errors,
        "cs5": within(outcome.errors, 5),
        "bias": said.age - ages,
        "baseline_mae": outcome.baseline_errors,
        "baseline_cs5": within(outcome.baseline_errors, 5),
    }
    if said.gender is not None:
        commoner = max(FEMALE, MALE, key=lambda gender: np.sum(genders == gender))
        for name, answer in [
            ("gender_accuracy", said.gender),
            ("baseline_gender_accuracy", commoner),
        ]:
            # A labelled sample that got no answer counts as wrong.
            values[name] = np.where(genders != "", genders == answer, np.nan)
    if (true := outcome.intervals) is not None:
        # With one answer a sample, micro-averaged precision, recall and F1 all equal accuracy.
        off, baseline = np.abs(said.interval_index - true), outcome.intervals_of(outcome.baseline)
        values |= {"f1": off == 0, "f1_approx": off <= 1, "baseline_f1": baseline == true}
    if said.age_low is not None and said.age_high is not None:
        covered = (said.age_low <= ages) & (ages <= said.age_high)
        values["interval_coverage"] = np.where(outcome.calibrated, covered, np.nan)
        values["interval_width"] = said.age_high - said.age_low
    if said.rises is not None:
        values["out_of_order"] = np.minimum(said.rises, 1)
    return values


def _summary(by_sample: dict[str, np.ndarray], subjects: np.ndarray, rows: Any) -> dict[str, Any]:
    values = {name: column[rows] for name, column in by_sample.items()}
    known = {name: x[~np.isnan(x)] for name, x in values.items() if not np.isnan(x).all()}
    summary: dict[str, Any] = {key: len(known[n]) for n, key in _COUNTS.items() if n in known}
    summary["subjects"] = len(np.unique(subjects[rows]))
    summary |= {name: float(column.mean()) for name, column in known.items()}
    return summary | {"confidence": _confidence({n: values[n] for n in known}, subjects[rows])}


def _confidence(values: dict[str, np.ndarray], subjects: np.ndarray) -> dict[str, list[float]]:
    """95% intervals, for the model's own figures that rest on enough people.

    A figure on which all samples agree gets none: resampling would call it certain.
    """
    names = [
        name
        for name, column in values.items()
        if not name.startswith("baseline")
        and np.nanmin(column) < np.nanmax(column)
        and len(np.unique(subjects[~np.isnan(column)])) >= FEWEST_SUBJECTS
    ]
    if not names:
        return {}
    means = resampled_means(np.array([values[n] for n in names], float), subjects, _RESAMPLES)
    return dict(zip(names, np.nanpercentile(means, PERCENTILES, axis=1).T.tolist(), strict=True))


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
