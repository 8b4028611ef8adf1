"""The figures in metrics.json. Shares are fractions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Integer, Real

from odr_jax.constants import FEMALE, MALE
from odr_jax.data import Dataset
from odr_jax.evaluation.predictions import NO_INTERVAL, Predictions, interval_name, interval_of
from odr_jax.evaluation.significance import FEWEST_SUBJECTS, PERCENTILES, resampled_means

UNKNOWN = "unknown"
_RESAMPLES = 1000
_CUMULATIVE_YEARS = range(16)
_CUT_OFFS = (0.5, 0.75, 0.9, 0.99)
_BINS = 10
_OF_BASELINE = ("mae", "cs5", "gender_accuracy", "f1")
_COUNTS = {
    "mae": "count",
    "gender_accuracy": "gender_count",
    "interval_coverage": "calibrated_count",
}


def score(
    tested: Dataset,
    predictions: Predictions,
    baseline: float | Float[np.ndarray, " n"],
    group_by: Sequence[str] = (),
) -> dict[str, Any]:
    """The figures overall, by decade, by gender, and by each named column of the manifest.

    `baseline` is the median training age: of each sample's own fold, under cross-validation.
    """
    values = by_sample(tested, predictions)
    naive = by_sample(tested, _baseline_answers(tested, predictions, baseline))
    values |= {f"baseline_{name}": naive[name] for name in _OF_BASELINE if name in values}
    # A sample without a subject is taken for a person of its own.
    names = [subject or f"row {row}" for row, subject in enumerate(tested.subjects)]
    subjects = np.unique(names, return_inverse=True)[1]
    no_range = predictions.calibrated & ~predictions.has_range

    def summary(rows: Any) -> dict[str, Any]:
        figures = _summary({name: x[rows] for name, x in values.items()}, subjects[rows])
        return figures | ({"no_range_count": count} if (count := int(no_range[rows].sum())) else {})

    def grouped(keys: np.ndarray) -> dict[Any, dict[str, Any]]:
        names, counts = np.unique(keys, return_counts=True)
        groups = np.split(np.argsort(keys, kind="stable"), np.cumsum(counts)[:-1])
        return dict(zip(names.tolist(), map(summary, groups), strict=True))

    by_age = {f"{d}-{d + 9}": group for d, group in grouped(decades(tested.ages)).items()}
    metrics = summary(slice(None)) | {
        "mae_over_decades": float(np.mean([group["mae"] for group in by_age.values()])),
        "by_age": by_age,
        "by_gender": {name: group for name, group in grouped(tested.genders).items() if name},
        "by_column": {name: grouped(tested.columns[name]) for name in group_by},
        "cumulative_score": cumulative_scores(values["mae"]),
        "baseline_cumulative_score": cumulative_scores(naive["mae"]),
    }
    if (cuts := predictions.interval_cuts) is not None:
        metrics["confusion"] = _confusion(tested.ages, predictions.interval_index, cuts)
    if (rises := predictions.rises) is not None:
        metrics["rises"] = np.bincount(rises[~np.isnan(rises)].astype(int)).tolist()
    return metrics


def by_sample(tested: Dataset, said: Predictions) -> dict[str, Float[np.ndarray, " n"]]:
    """Each figure is a mean of one of these. NaN marks a sample that it does not apply to."""
    ages, errors = tested.ages, np.abs(said.age - tested.ages)
    values = {
        "mae": errors,
        "cs5": np.where(np.isnan(errors), np.nan, within(errors, 5)),
        "bias": said.age - ages,
    }
    if said.gender is not None:
        # A labelled sample that got no answer counts as wrong.
        right = tested.genders == said.gender
        values["gender_accuracy"] = np.where(tested.genders != "", right, np.nan)
    if said.interval_index is not None and said.interval_cuts is not None:
        # With one answer a sample, micro-averaged precision, recall and F1 all equal accuracy.
        true = interval_of(ages, said.interval_cuts)
        off = np.abs(said.interval_index - true)
        known = (true != NO_INTERVAL) & (said.interval_index != NO_INTERVAL)
        values["f1"], values["f1_approx"] = np.where(known, [off == 0, off <= 1], np.nan)
    if said.age_low is not None and said.age_high is not None:
        covered = (said.age_low <= ages) & (ages <= said.age_high)
        values["interval_coverage"] = np.where(said.has_range, covered, np.nan)
        values["interval_width"] = said.age_high - said.age_low
    if said.rises is not None:
        values["out_of_order"] = np.minimum(said.rises, 1)
    return values


def score_threshold(tested: Dataset, predictions: Predictions, years: int) -> dict[str, Any]:
    """How well a model tells who has reached an age. Those below it are called minors.

    Error rates are by the predicted age, and by the calibrated probability where there is one.
    """
    adult = tested.ages >= years
    scores = {
        "years": years,
        "minors": int(np.sum(~adult)),
        "adults": int(np.sum(adult)),
        **_error_rates(adult, predictions.age >= years),
    }
    if not (rows := predictions.knows_over(years)).any():
        return scores
    adult, chance = adult[rows], predictions[rows].over(years)
    return scores | {
        "by_probability": [{"cut_off": c, **_error_rates(adult, chance >= c)} for c in _CUT_OFFS],
        "brier": float(np.mean((chance - adult) ** 2)),
        "calibration": _calibration(adult, chance),
    }


def age_histogram(dataset: Dataset) -> dict[str, Any]:
    """Counts by gender for each whole year of age, from the youngest to the oldest."""
    years = dataset.ages.astype(int)
    genders = np.where(dataset.genders == "", UNKNOWN, dataset.genders)
    youngest, span = int(years.min()), int(np.ptp(years)) + 1
    counts = {
        gender: np.bincount(years[genders == gender] - youngest, minlength=span).tolist()
        for gender in (FEMALE, MALE, UNKNOWN)
        if gender in genders
    }
    return {"youngest": youngest, "counts": counts}


def within(errors: Real[np.ndarray, " n"], years: float) -> Bool[np.ndarray, " n"]:
    """Which absolute errors are at most `years`."""
    return errors <= years + 1e-9  # 8.3 - 3.3 is a hair above 5


def cumulative_scores(errors: Real[np.ndarray, " n"]) -> list[float]:
    """CS(k) for k = 0, 1, ...: the share of absolute errors that are at most k years."""
    return [float(np.mean(within(errors, years))) for years in _CUMULATIVE_YEARS]


def decades(ages: Float[np.ndarray, " n"]) -> Integer[np.ndarray, " n"]:
    return (ages // 10 * 10).astype(int)


def _baseline_answers(tested: Dataset, like: Predictions, age: Any) -> Predictions:
    """Always that age, and the gender that is commoner among the tested."""
    ages, cuts = np.full(len(tested), age, float), like.interval_cuts
    male_lead = np.sum(tested.genders == MALE) - np.sum(tested.genders == FEMALE)
    index = None if cuts is None else interval_of(ages, cuts)
    return Predictions(ages, np.full(len(tested), male_lead, float), index, cuts)


def _summary(values: dict[str, np.ndarray], subjects: np.ndarray) -> dict[str, Any]:
    known = {name: x[~np.isnan(x)] for name, x in values.items() if not np.isnan(x).all()}
    summary: dict[str, Any] = {key: len(known[n]) for n, key in _COUNTS.items() if n in known}
    summary["subjects"] = len(np.unique(subjects))
    summary |= {name: float(column.mean()) for name, column in known.items()}
    return summary | {"confidence": _confidence({name: values[name] for name in known}, subjects)}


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


def _confusion(ages: np.ndarray, predicted: Any, cuts_by_row: np.ndarray) -> dict[str, Any]:
    """Counts by true interval (rows) and predicted one. Folds' cuts are named by their median."""
    cuts = np.median(cuts_by_row, axis=0)
    counts = np.zeros((len(cuts) + 1,) * 2, int)
    np.add.at(counts, (interval_of(ages, cuts_by_row), predicted), 1)
    shown = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    return {
        "intervals": [interval_name(cuts, index) for index in shown],
        "counts": counts[np.ix_(shown, shown)].tolist(),
    }


def _error_rates(
    adult: Bool[np.ndarray, " n"], passed: Bool[np.ndarray, " n"]
) -> dict[str, float | None]:
    mistakes = {
        "minors_taken_for_adults": passed[~adult],
        "adults_taken_for_minors": ~passed[adult],
    }
    return {name: float(made.mean()) if len(made) else None for name, made in mistakes.items()}


def _calibration(
    adult: Bool[np.ndarray, " n"], chance: Float[np.ndarray, " n"]
) -> list[dict[str, float]]:
    tenth = np.minimum(chance * _BINS, _BINS - 1).astype(int)
    return [
        {
            "count": int(rows.sum()),
            "probability": float(chance[rows].mean()),
            "observed": float(adult[rows].mean()),
        }
        for rows in (tenth == np.unique(tenth)[:, None])
    ]
