"""How a model learnt, and what it learnt."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from odr_jax.errors import InputError, suggest
from odr_jax.evaluation.embedding import FEWEST_SAMPLES
from odr_jax.evaluation.figures import canvas
from odr_jax.evaluation.figures.canvas import GENDERS, MODEL, PALE, Unavailable
from odr_jax.evaluation.findings import Findings
from odr_jax.evaluation.population import UNKNOWN

_CURVES = {"loss": "Training loss", "validation_mae": "Validation MAE (years)"}
_COLOURS = ("age", "gender")
_MOST_MARKED_EPOCHS = 40


def learning_curve(findings: Findings, quantity: str) -> Figure:
    if quantity not in _CURVES:
        raise InputError(f'There is no curve of "{quantity}". {suggest(quantity, _CURVES)}')
    *folds, final = (
        [(epoch["epoch"], epoch[quantity]) for epoch in fit.get("history", []) if quantity in epoch]
        for fit in (*findings.metrics.get("folds", []), findings.metrics)
    )
    if not final and not any(folds):
        raise Unavailable(f"This run recorded no {quantity} by epoch. Only a network's does.")
    figure, axes = canvas.chart(findings, "Epoch", _CURVES[quantity])
    marked = max(map(len, [final, *folds])) <= _MOST_MARKED_EPOCHS
    form = "o-" if marked else "-"
    if any(folds):
        broken_line = [point for fold in folds for point in (*fold, (np.nan, np.nan))]
        axes.plot(*np.transpose(broken_line), form, color=PALE, lw=1, ms=3.5, label="Folds")
    if final:
        axes.plot(*np.transpose(final), form, color=MODEL, lw=2, ms=3.5, label="Saved model")
    if any(folds):
        canvas.legend(axes)
    axes.xaxis.set_major_locator(canvas.whole_ticks())
    return figure


def out_of_order(findings: Findings) -> Figure:
    canvas.require_recent(findings)
    counts = canvas.required(
        findings.metrics, "rises", "This model has no ordinal outputs. Those of the ODL are."
    )
    figure, axes = canvas.chart(findings, "Outputs out of order in a sample", "Samples")
    shares = np.array(counts) / sum(counts)
    axes.stairs(shares, np.arange(len(counts) + 1) - 0.5, fill=True, color=MODEL, linewidth=0)
    axes.set_xlim(-0.8, max(len(counts), 5))
    axes.xaxis.set_major_locator(canvas.whole_ticks())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def features(findings: Findings, colour: str) -> Figure:
    if colour not in _COLOURS:
        raise InputError(f'Dots cannot be coloured by "{colour}". {suggest(colour, _COLOURS)}')
    canvas.require_recent(findings)
    if findings.embedding is None:
        raise Unavailable(
            f"This run has no t-SNE. That needs {FEWEST_SAMPLES} test samples, and a model that "
            "shows its features."
        )
    drawn = ~np.isnan(findings.embedding[:, 0])
    (x, y), genders = findings.embedding[drawn].T, findings.genders[drawn]
    if colour == "gender" and (genders == "").all():
        raise Unavailable("These samples have no gender labels.")
    figure, axes = canvas.chart(findings, "", "")
    axes.set_axis_off()
    axes.set_position((0.03, 0.05, 0.82, 0.85))
    if colour == "age":
        dots = axes.scatter(x, y, s=18, c=findings.ages[drawn], cmap="viridis", linewidths=0)
        bar = figure.add_axes((0.86, 0.2, 0.025, 0.6))
        figure.colorbar(dots, bar, label="True age (years)").outline.set_visible(False)
        bar.tick_params(labelsize=9, length=0)
        return figure
    for gender, marker in zip(GENDERS, "os^", strict=True):
        if (rows := genders == ("" if gender == UNKNOWN else gender)).any():
            axes.plot(
                x[rows], y[rows], marker, c=GENDERS[gender], ms=4, mew=0, label=gender.title()
            )
    canvas.legend(axes)
    return figure


def examples(findings: Findings) -> Figure:
    canvas.require_recent(findings)
    if not findings.pictures:
        raise Unavailable("This run kept no pictures. For faces, set report.faces to true.")
    lines = findings.examples()
    count = len(lines["best"])
    figure = canvas.blank(findings, (0.8 + 1.15 * count, 3.8))
    figure.set_layout_engine("constrained", rect=(0, 0.03, 1, 0.97))
    grid = figure.subplots(len(lines), count, squeeze=False)
    for panels, (name, rows) in zip(grid, lines.items(), strict=True):
        for axes, row in zip(panels, rows, strict=True):
            if row in findings.pictures:
                axes.imshow(findings.pictures[row], cmap="gray", vmin=0, vmax=255)
            axes.set(xticks=[], yticks=[], frame_on=False)
            said = round(findings.predicted[row], 1)
            axes.set_xlabel(f"{findings.ages[row]:g}, said {said:g}", size=9)
        panels[0].set_ylabel(name.title())
    return figure
