"""The report's figures. Each returns a Matplotlib figure, which a notebook shows as it is."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from odr_jax.evaluation.metrics import Outcome, cumulative_score

_MODEL, _BASELINE = "#1f6fb2", "#8a8f98"
_MOST_LABELLED_INTERVALS = 14


def learning_curve(history: Sequence[Mapping[str, float]], name: str, label: str) -> Figure:
    """One quantity of the epoch records, such as "loss" or "validation_mae"."""
    figure, axes = _figure("Epoch", label)
    epochs, values = [r["epoch"] for r in history], [r[name] for r in history]
    axes.plot(epochs, values, color=_MODEL, marker="o" if len(epochs) <= 40 else None, markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def cumulative_scores(outcome: Outcome) -> Figure:
    """CS(k), the share of samples within k years, beside the baseline's."""
    figure, axes = _figure("Error allowed (years)", "Samples within it")
    years = range(16)
    for label, errors, colour in [
        ("Model", outcome.errors, _MODEL),
        ("Training median", outcome.baseline_errors, _BASELINE),
    ]:
        axes.plot(years, [cumulative_score(errors, k) for k in years], color=colour, label=label)
    axes.set(xlim=(0, 15), ylim=(0, 1), xticks=range(0, 16, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure


def predicted_against_true(outcome: Outcome) -> Figure:
    """A dot for each sample. Perfect answers would lie on the diagonal."""
    figure, axes = _figure("True age (years)", "Predicted age (years)")
    ages, predicted = outcome.ages, outcome.predictions.age
    opacity = float(np.clip(10 / np.sqrt(len(ages)), 0.04, 0.8))
    axes.scatter(ages, predicted, s=14, c=_MODEL, alpha=opacity, linewidths=0, rasterized=True)
    ends = [min(ages.min(), predicted.min()), max(ages.max(), predicted.max())]
    axes.plot(ends, ends, color=_BASELINE, linewidth=1)
    return figure


def confusion(intervals: Sequence[str], counts: Sequence[Sequence[int]]) -> Figure:
    """Counts by true and predicted interval, shaded by their share of the true interval."""
    figure, axes = _figure("Predicted interval", "True interval")
    table = np.array(counts)
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", origin="lower")
    for (row, column), count in np.ndenumerate(table):
        if count and len(table) <= _MOST_LABELLED_INTERVALS:
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
    places = range(0, len(table), -(-len(table) // _MOST_LABELLED_INTERVALS))
    names = [intervals[place] for place in places]
    axes.set_xticks(places, names, rotation=45, ha="right", size=8)
    axes.set_yticks(places, names, size=8)
    axes.grid(False)
    return figure


def _figure(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.6, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaed")
    return figure, axes
