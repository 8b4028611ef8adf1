"""Whether ranges and probabilities keep their promise."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from odr_jax.evaluation.figures import canvas
from odr_jax.evaluation.figures.canvas import BASELINE, GENDERS, MODEL
from odr_jax.evaluation.findings import Findings

_COVERAGE = "interval_coverage"
_UNCALIBRATED = (
    "This model is not calibrated. Train an ordinal network or the ridge, with enough people in "
    "the validation part."
)


def coverage(findings: Findings) -> Figure:
    metrics = findings.metrics
    canvas.required(metrics, _COVERAGE, _UNCALIBRATED)
    figure, axes = canvas.chart(findings, "True age, and gender", "Ages inside their range")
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
    canvas.legend(axes)
    return figure


def calibration(findings: Findings) -> Figure:
    threshold = findings.metrics.get("threshold", {})
    bins, years = canvas.required(threshold, "calibration", _UNCALIBRATED), threshold["years"]
    figure, axes = canvas.chart(findings, f"Probability of being {years} or over", "Share who are")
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
