"""How far the answers are from the truth, and for whom."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from odr_jax.constants import FEMALE, MALE
from odr_jax.evaluation.metrics import age_groups
from odr_jax.evaluation.report_data import ReportData, Run
from odr_jax.figures import canvas
from odr_jax.figures.canvas import BASELINE, GENDERS, MODEL, PALE
from odr_jax.ordinal.bounds import is_exact

_ERRORS = {"mae": "Mean absolute error (years)", "distance": "Mean distance to the label (years)"}
_MOST_VECTOR_DOTS = 1500
_MOST_LABELLED_INTERVALS = 12


def predicted_against_true(run: Run) -> Figure:
    """A dot for each test sample, or a line across its interval. The diagonal is exact."""
    data = ReportData.of(run)
    figure, axes = canvas.chart(data, "True age (years)", "Predicted age (years)")
    ages, predicted = data.tested.closed_bounds, data.predictions.age
    ends = np.array([min(ages.min(), predicted.min()), max(ages.max(), predicted.max())])
    axes.fill_between(ends, ends - 5, ends + 5, color="#eceff2", lw=0, label="Within 5 years")
    axes.plot(ends, ends, color=BASELINE, linewidth=1, label="Exact")
    many, opacity = len(ages) > _MOST_VECTOR_DOTS, np.clip(10 / np.sqrt(len(ages)), 0.06, 0.8)
    size = 2.2 if many else 3.8
    style: Any = {"color": MODEL, "alpha": opacity, "rasterized": many}
    exact = is_exact(ages)
    axes.plot(ages[exact, 0], predicted[exact], "o", ms=size, mew=0, **style)
    axes.hlines(predicted[~exact], *ages[~exact].T, linewidth=size / 3, **style)
    canvas.legend(axes)
    return figure


def cumulative_score(run: Run) -> Figure:
    """CS(k), the share of samples within k years, beside the baseline's."""
    data = ReportData.of(run)
    baseline = canvas.required(
        data.metrics, "baseline_cumulative_score", "This run recorded no errors against exact ages."
    )
    figure, axes = canvas.chart(data, "Error allowed (years)", "Samples within it")
    scores = data.metrics["cumulative_score"]
    axes.plot(scores, color=MODEL, linewidth=2, label="Model", clip_on=False)
    axes.plot(baseline, "--", color=BASELINE, label="Training median")
    axes.set(xlim=(0, len(scores) - 1), ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.legend(axes)
    return figure


def error_by_age(run: Run) -> Figure:
    """The MAE in each decade with its 95% interval, and that of each gender.

    Where some labels are intervals, it is the mean distance to the label in each of those.
    """
    data = ReportData.of(run)
    groups, error = data.metrics["by_age"], "distance" if "distance" in data.metrics else "mae"
    figure, axes = canvas.chart(data, "True age", _ERRORS[error])
    places, place = (
        np.arange(len(groups)),
        np.array(list(map(list(groups).index, age_groups(data.tested)))),
    )
    axes.bar(places, [group[error] for group in groups.values()], color=PALE, label="Everyone")
    canvas.whiskers(axes, places.tolist(), list(groups.values()), error, MODEL)
    for gender, shift, marker in [(FEMALE, -0.22, "o"), (MALE, 0.22, "s")]:
        if (rows := data.tested.genders == gender).any():
            shown = np.unique(place[rows])
            means = [data.errors[rows & (place == at)].mean() for at in shown]
            axes.plot(shown + shift, means, marker, c=GENDERS[gender], ms=4, label=gender.title())
    canvas.name_groups(axes, places.tolist(), list(groups))
    canvas.legend(axes)
    return figure


def age_histogram(run: Run) -> Figure:
    """The ages and genders of the whole dataset."""
    data = ReportData.of(run)
    histogram = canvas.required(data.metrics, "age_histogram")
    figure, axes = canvas.chart(data, "Age (years)", "Samples")
    counts, youngest = np.array(list(histogram["counts"].values())), histogram["youngest"]
    step = 1 if counts.sum() >= 20 * counts.shape[1] or counts.shape[1] <= 20 else 5
    bins = (youngest + np.arange(counts.shape[1])) // step
    edges, below = step * np.arange(bins[0], bins[-1] + 2), np.zeros(np.ptp(bins) + 1)
    for gender, by_year in zip(histogram["counts"], counts, strict=True):
        top = below + np.bincount(bins - bins[0], by_year)
        style = {"color": GENDERS[gender], "alpha": 0.8, "label": gender.title()}
        axes.stairs(top, edges, baseline=below, fill=True, linewidth=0, **style)
        below = top
    axes.set(ylabel=f"Samples in each {'year' if step == 1 else f'{step} years'}")
    axes.yaxis.set_major_locator(canvas.whole_ticks())
    canvas.legend(axes)
    return figure


def confusion(run: Run) -> Figure:
    """Counts by true and predicted age interval, shaded by their share of the true one."""
    data = ReportData.of(run)
    table = canvas.required(
        data.metrics, "confusion", "This run has no age intervals. Set data.age_intervals."
    )
    figure, axes = canvas.chart(data, "Predicted interval, from", "True interval, from")
    counts = np.array(table["counts"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(counts) + 1) - 0.5
    axes.grid(False)
    labelled = len(counts) <= _MOST_LABELLED_INTERVALS
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, rasterized=not labelled)
    for (row, column), count in np.ndenumerate(counts):
        if count and labelled:
            colour = "white" if shares[row, column] > 0.55 else canvas.INK
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
    places = range(0, len(counts), -(-len(counts) // _MOST_LABELLED_INTERVALS))
    names = [table["intervals"][place][1:].partition(",")[0] for place in places]
    axes.set_xticks(places, names)
    axes.set_yticks(places, names)
    return figure
