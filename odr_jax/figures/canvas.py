"""What the figures share: size, colours, axes, and the way that a notebook shows them."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from odr_jax.constants import FEMALE, MALE
from odr_jax.errors import InputError
from odr_jax.evaluation.metrics import UNKNOWN
from odr_jax.evaluation.report_data import REPORT, ReportData

MODEL, PALE, BASELINE, INK = "#1f6fb2", "#b9d3ea", "#8a8f98", "#1d232a"
GENDERS = {FEMALE: "#e08214", MALE: "#5e3c99", UNKNOWN: BASELINE}

# Margins are fixed, because a layout engine would take longer than all the drawing.
_SIZE, _PLOT = (4.6, 3.3), (0.155, 0.155, 0.815, 0.745)


class Unavailable(InputError):
    """A run does not have what a figure shows."""

    def __str__(self) -> str:
        return (
            f"{super().__str__()} If the run should have this figure, write its results again: "
            f"delete its {REPORT}, and repeat its command."
        )


class Chart(Figure):
    """A figure that a notebook shows as it is, without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=200)
        return png.getvalue(), {"width": round(100 * self.get_figwidth())}


def chart(data: ReportData, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = blank(data, _SIZE)
    axes = figure.add_axes(_PLOT, xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["bottom", "left"]].set_color(BASELINE)
    axes.tick_params(color=BASELINE, labelsize=9, grid_color="#e8eaed", gridOn=True)
    for axis, place in [(axes.xaxis, (0.5, -0.115)), (axes.yaxis, (-0.14, 0.5))]:
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        axis.set_label_coords(*place)
    axes.set_title("", y=1)  # a title with no set place has every label measured to find one
    return figure, axes


def blank(data: ReportData, size: tuple[float, float]) -> Figure:
    """The mark of simulated data is in the figure, so that it goes wherever a copy does."""
    figure = Chart(figsize=size)
    if data.metrics["simulated"]:
        figure.text(0.995, 0.01, "simulated", ha="right", va="bottom", size=7.5, color=BASELINE)
    return figure


def legend(axes: Axes, *others: Any) -> None:
    """In a row above the plot, where it can hide nothing."""
    axes.legend(
        handles=[*axes.get_legend_handles_labels()[0], *others],
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=4,
        frameon=False,
        fontsize=9,
        borderaxespad=0,
        borderpad=0.2,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.4,
    )


def whole_ticks() -> MaxNLocator:
    return MaxNLocator(7, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)


def whiskers(
    axes: Axes, places: Sequence[float], groups: Sequence[Mapping[str, Any]], name: str, colour: str
) -> None:
    """The 95% interval of one figure, for each of the groups that has one."""
    ends = [group.get("confidence", {}).get(name, [np.nan] * 2) for group in groups]
    axes.vlines(places, *np.transpose(ends), color=colour, linewidth=1.2)


def name_groups(axes: Axes, places: Sequence[float], names: Sequence[str]) -> None:
    """Labels decades, as in "20s", and other groups by their names."""
    suffix = "s" if len(names) <= 12 else ""
    labels = [re.sub(r"^(\d*)0-(?:\1)9$", rf"\g<1>0{suffix}", name) for name in names]
    axes.set_xticks(places, labels, size=9 if len(names) < 10 else 7.5)
    axes.set_xlim(places[0] - 0.7, places[-1] + 0.7)
    axes.xaxis.grid(False)


def required(metrics: Mapping[str, Any], key: str, why_not: str = "") -> Any:
    if key not in metrics:
        raise Unavailable(why_not or f"This run's metrics have no {key}.")
    return metrics[key]
