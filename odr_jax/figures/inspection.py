"""How a model learnt, and what it learnt."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from odr_jax.errors import require_one_of
from odr_jax.evaluation.metrics import UNKNOWN
from odr_jax.evaluation.report_data import FEWEST_EMBEDDED, ReportData, Run
from odr_jax.figures import canvas
from odr_jax.figures.canvas import GENDERS, MODEL, PALE, Unavailable

_CURVES = {
    "loss": "Training loss",
    "validation_mae": "Validation MAE (years)",
    "validation_distance": "Validation distance (years)",
}
_MOST_MARKED_EPOCHS = 40


def learning_curve(run: Run, quantity: str = "validation_mae") -> Figure:
    """A network's "validation_mae", "validation_distance" or "loss" by epoch, for each fold too."""
    data = ReportData.of(run)
    require_one_of("curve of", quantity, _CURVES)
    *folds, final = (
        [(epoch["epoch"], epoch[quantity]) for epoch in fit.get("history", []) if quantity in epoch]
        for fit in (*data.metrics.get("folds", []), data.metrics)
    )
    if not final and not any(folds):
        raise Unavailable(f"This run recorded no {quantity} by epoch. Only a network's does.")
    figure, axes = canvas.chart(data, "Epoch", _CURVES[quantity])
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


def out_of_order(run: Run) -> Figure:
    """How many of a sample's "older than?" probabilities exceed the one before."""
    data = ReportData.of(run)
    counts = canvas.required(
        data.metrics, "rises", "This run recorded no ordinal outputs. Those of the ODL are."
    )
    figure, axes = canvas.chart(data, "Outputs out of order in a sample", "Samples")
    shares = np.array(counts) / sum(counts)
    axes.stairs(shares, np.arange(len(counts) + 1) - 0.5, fill=True, color=MODEL, linewidth=0)
    axes.set_xlim(-0.8, max(len(counts), 5))
    axes.xaxis.set_major_locator(canvas.whole_ticks())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def features(run: Run, colour: str = "age") -> Figure:
    """A t-SNE of the test samples' features, coloured by "age" or "gender"."""
    data = ReportData.of(run)
    require_one_of("colouring by", colour, ("age", "gender"))
    if data.embedding is None:
        raise Unavailable(
            f"This run has no t-SNE. That needs {FEWEST_EMBEDDED} test samples, and a model that "
            "shows its features."
        )
    drawn = ~np.isnan(data.embedding[:, 0])
    (x, y), genders = data.embedding[drawn].T, data.tested.genders[drawn]
    if colour == "gender" and (genders == "").all():
        raise Unavailable("These samples have no gender labels.")
    figure, axes = canvas.chart(data, "", "")
    axes.set_axis_off()
    axes.set_position((0.03, 0.05, 0.82, 0.85))
    if colour == "age":
        dots = axes.scatter(x, y, s=18, c=data.tested.ages[drawn], cmap="viridis", linewidths=0)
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


def examples(run: Run) -> Figure:
    """The pictures with the smallest and the largest errors."""
    data = ReportData.of(run)
    if not data.pictures:
        raise Unavailable("This run kept no pictures. For faces, set report.faces to true.")
    lines = data.examples()
    count = len(lines["best"])
    figure = canvas.blank(data, (0.8 + 1.15 * count, 3.8))
    figure.set_layout_engine("constrained", rect=(0, 0.03, 1, 0.97))
    grid = figure.subplots(len(lines), count, squeeze=False)
    for panels, (name, rows) in zip(grid, lines.items(), strict=True):
        for axes, row in zip(panels, rows, strict=True):
            if row in data.pictures:
                axes.imshow(data.pictures[row], cmap="gray", vmin=0, vmax=255)
            axes.set(xticks=[], yticks=[], frame_on=False)
            said = round(data.predictions.age[row], 1)
            axes.set_xlabel(f"{data.label(row)}, said {said:g}", size=9)
        panels[0].set_ylabel(name.title())
    return figure
