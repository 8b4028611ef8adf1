"""What the gait tables say of a row's runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import odr_jax
from odr_jax.experiments.tables.table import cell, percent

if TYPE_CHECKING:
    from odr_jax.experiments.results import Results

Runs = Sequence["Results"] | None
"""A row's result for each seed. With None, odr-jax does not have the method."""

ERRORS = ("MAE", "published", "CS(5) %", "published")
_TIMING_SECONDS = 1.0


def milliseconds(run: Path, batch_size: int) -> float:
    from odr_jax.experiments.timing import time_inference

    return time_inference(odr_jax.load(run), batch_size, _TIMING_SECONDS).milliseconds_per_sample()


def marked(label: str, runs: Runs) -> str:
    if runs is None:
        return f"{label} (published only)"
    if not runs:
        return f"{label} (not run)"
    return f"{label} (Nyström)" if "nystroem" in runs[0].metrics else label


def errors(runs: Runs, figures: tuple[float, float | None] | None) -> list[str]:
    mae, within_five = figures or (None, None)
    metrics = [run.metrics for run in runs or ()]
    return [
        *(cell([m["mae"] for m in metrics], 2), cell([mae], 2)),
        *(percent([m["cs5"] for m in metrics], 2), cell([within_five], 2)),
    ]
