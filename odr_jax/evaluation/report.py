"""report.html: one file that opens offline, and holds no picture of a person."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from matplotlib.figure import Figure

from odr_jax.evaluation import figures
from odr_jax.evaluation.caveats import caveats
from odr_jax.evaluation.metrics import Outcome

_CURVES = {"loss": "Training loss", "validation_mae": "Validation MAE (years)"}


def render(
    title: str, outcome: Outcome, metrics: Mapping[str, Any], settings: Mapping[str, Any]
) -> str:
    """The page. Every value is escaped, so users' text stays text."""
    history: Sequence[Mapping[str, float]] = metrics.get("history", [])
    charts = {
        "Predicted against true age": figures.predicted_against_true(outcome),
        "Cumulative score": figures.cumulative_scores(outcome),
    }
    if "confusion" in metrics:
        charts["Confusion between age intervals"] = figures.confusion(**metrics["confusion"])
    for name, label in _CURVES.items():
        if history and name in history[0]:
            charts[label] = figures.learning_curve(history, name, label)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("report.html").render(
        title=title,
        metrics=metrics,
        caveats=caveats(metrics),
        charts={caption: _data_url(figure) for caption, figure in charts.items()},
        settings=settings,
    )


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=200)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
