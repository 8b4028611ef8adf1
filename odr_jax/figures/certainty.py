"""Whether ranges and probabilities keep their promise."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from odr_jax.evaluation.report_data import ReportData, Run
from odr_jax.figures import canvas
from odr_jax.figures.canvas import BASELINE, GENDERS, MODEL, PALE

_COVERAGE = "interval_coverage"
_UNCALIBRATED = (
    "This model is not calibrated. Train an ordinal network or the ridge, with enough people in "
    "the validation part."
)
_TOO_WIDE = "No sample has a range: each would span all the ages that the model learnt."


def coverage(run: Run) -> Figure:
    """How often the range holds the true age, and how wide it is, by decade and gender."""
    data = ReportData.of(run)
    metrics = data.metrics
    canvas.required(metrics, _COVERAGE, _TOO_WIDE if "no_range_count" in metrics else _UNCALIBRATED)
    figure, axes = canvas.chart(data, "True age, and gender", "Ages inside their range")
    groups = metrics["by_age"] | metrics["by_gender"]
    groups = {name: group for name, group in groups.items() if _COVERAGE in group}
    places = np.cumsum([1.7 if name in GENDERS else 1 for name in groups]).tolist()
    if nominal := metrics.get("nominal_coverage"):
        axes.axhline(nominal, linestyle="--", color=BASELINE, label=f"Promised: {nominal:.0%}")
    shares = [group[_COVERAGE] for group in groups.values()]
    axes.plot(places, shares, "o", color=MODEL, markersize=5, label="Measured", clip_on=False)
    canvas.whiskers(axes, places, list(groups.values()), _COVERAGE, MODEL)
    canvas.name_groups(axes, places, list(groups))
    axes.set_ylim(np.clip(axes.get_ylim()[0], 0, 0.7), 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    # A range wide enough covers anything, so coverage is never shown alone.
    axes.set_position((0.155, 0.155, 0.725, 0.745))
    behind, widths = axes.twinx(), [group["interval_width"] for group in groups.values()]
    bars = behind.bar(places, widths, color=PALE, alpha=0.7, label="Width")
    behind.set(ylabel="Mean width (years)", ylim=(0, 1.5 * max(*widths, 1)), frame_on=False)
    behind.tick_params(color=BASELINE, labelsize=9)
    axes.set(zorder=1, facecolor="none")
    axes.grid(False)
    canvas.legend(axes, bars)
    return figure


def calibration(run: Run) -> Figure:
    """The probability of having reached `report.threshold`, against the share who have."""
    data = ReportData.of(run)
    threshold = data.metrics.get("threshold", {})
    bins, years = canvas.required(threshold, "calibration", _UNCALIBRATED), threshold["years"]
    figure, axes = canvas.chart(data, f"Probability of being {years} or over", "Share who are")
    said, observed, counts = (
        np.array([row[key] for row in bins]) for key in ("probability", "observed", "count")
    )
    axes.plot([0, 1], [0, 1], "--", color=BASELINE, label="Promised")
    axes.plot(said, observed, color=MODEL, linewidth=1, label="Measured", clip_on=False)
    axes.scatter(said, observed, 10 + 170 * counts / counts.max(), MODEL, zorder=3, clip_on=False)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    canvas.legend(axes)
    return figure
