"""report.html: one file that opens offline."""

import base64
import functools
import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from odr_jax import figures
from odr_jax.evaluation.caveats import caveats
from odr_jax.evaluation.report_data import FEWEST_EMBEDDED, ReportData
from odr_jax.figures.canvas import Unavailable
from odr_jax.inputs.images import open_image

# Text stays text, which is quicker and smaller than outlines, and the same figure the same bytes.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "odr-jax"}


def render(title: str, data: ReportData, settings: Mapping[str, Any], faces_withheld: bool) -> str:
    """The page. Every value is escaped, so users' text stays text."""
    embedding = data.embedding
    return _template().render(
        title=title,
        data=data,
        metrics=data.metrics,
        settings=settings,
        faces_withheld=faces_withheld,
        caveats=caveats(data.metrics),
        figures=figures,
        draw=functools.partial(_draw, data),
        embedded=0 if embedding is None else np.isfinite(embedding[:, 0]).sum(),
        fewest_embedded=FEWEST_EMBEDDED,
    )


@functools.cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.filters |= {
        "years": _formatter("{:.2f}"),
        "signed": _formatter("{:+.2f}"),
        "percent": _formatter("{:.1%}"),
        "score": _formatter("{:.3f}"),
        "whole": _formatter("{:,}"),
        "brief": _brief,
        "leaves": _leaves,
        "picture": _picture,
    }
    return templates.get_template("report.html")


def _formatter(pattern: str) -> Callable[[Any], str]:
    return lambda value: (
        pattern.format(value) if isinstance(value, int | float | np.number) else "–"
    )


def _brief(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_brief, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _leaves(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The values in nested dictionaries, each with the keys that lead to it."""
    if isinstance(tree, Mapping):
        for key, branch in tree.items():
            yield from _leaves(branch, (*path, str(key)))
    else:
        yield ": ".join(path), tree


def _draw(data: ReportData, function: Callable[..., Figure], *options: str) -> str | None:
    svg = io.BytesIO()
    with matplotlib.style.context(_SVG, after_reset=True):  # not a notebook's own style
        try:
            figure = function(data, *options)
        except Unavailable:
            return None
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    return _data_url("image/svg+xml", svg)


def _picture(pixels: np.ndarray) -> str:
    png = io.BytesIO()
    open_image(pixels).save(png, "png")
    return _data_url("image/png", png)


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
