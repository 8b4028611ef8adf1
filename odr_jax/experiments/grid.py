"""Every combination of the values that a config lists, ranked on validation."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import changed
from odr_jax.configuration.names import SEEDS, SWEPT, spelt
from odr_jax.configuration.readiness import require_runnable
from odr_jax.data.digests import combined_digest
from odr_jax.errors import DivergedError, InputError
from odr_jax.experiments.run_folder import RECORD
from odr_jax.experiments.sweep import Sweep, once
from odr_jax.experiments.tables.table import NO_FIGURE, Table, cell, percent

if TYPE_CHECKING:
    from odr_jax.experiments.results import Results

_LONGEST_NAME = 100
_CHOOSES_SAMPLES = ("protocol.", "data.path", "data.views", "data.required", "data.simulated")


@dataclasses.dataclass(frozen=True)
class Variant:
    """One combination of values, and its run for each seed. If one diverged, it has none."""

    name: str
    values: dict[str, Any]
    runs: list["Results"]

    @property
    def validation_mae(self) -> float:
        """The mean over the seeds; infinite if there is none."""
        errors = [_validation_mae(run.metrics) for run in self.runs]
        return float(np.mean(np.array(errors))) if errors and None not in errors else math.inf


@dataclasses.dataclass(frozen=True, repr=False)
class Ranking:
    """A sweep's variants, the best on validation first."""

    folder: Path
    variants: list[Variant]
    table: Table

    @property
    def best(self) -> Variant:
        return self.variants[0]

    def __repr__(self) -> str:
        return f"{self.table.markdown()}\nWritten to {self.folder / 'sweep'}.md, .csv and .tex"


def run_grid(config: ConfigDict, folder: Path) -> Ranking:
    """Trains under `folder`, and writes the table there as Markdown, CSV and LaTeX."""
    grid = dict(changed(config, {SWEPT: config[SWEPT]})[SWEPT] or ())
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    _check(config, points, folder)
    sweep = Sweep(config, folder / "runs", config[SEEDS] or (), redraws_split=False)
    variants = sorted((_run(sweep, point) for point in points), key=lambda v: v.validation_mae)
    if not any(variant.runs for variant in variants):
        raise DivergedError("Every variant diverged. Lower optimizer.learning_rate.")
    header = ["rank", *grid, "validation MAE", "test MAE", "test CS(5) %", "runs"]
    rows = [_row(rank, variant) for rank, variant in enumerate(variants, 1)]
    table = Table("Sweep", header, rows, [*_notes(sweep, variants), *sweep.caveats])
    once(table.write, folder / "sweep")
    return Ranking(folder, variants, table)


def _check(config: ConfigDict, points: Sequence[Mapping[str, Any]], folder: Path) -> None:
    if folder.is_file() or (folder / RECORD).exists():
        raise InputError(f"{folder} is a file, or holds a single run. Use another workdir.")
    for point in points:
        variant = changed(config, {**point, SWEPT: None})
        require_runnable(variant)
        # The ridge holds each person out in turn, so it needs no such part.
        validated = variant.protocol.validation_fraction or variant.method == "ridge"
        if len(points) > 1 and not validated:
            raise InputError(
                "A sweep is ranked on validation subjects, and this config holds none out. "
                "Set --config.protocol.validation_fraction=0.1."
            )


def _run(sweep: Sweep, values: dict[str, Any]) -> Variant:
    name = _folder_name(values)
    try:
        return Variant(name, values, sweep.run(name, values))
    except DivergedError as error:
        console.say(str(error))
        return Variant(name, values, [])


def _folder_name(values: Mapping[str, Any]) -> str:
    """The same for the same values, so that a wider sweep finds the runs of a narrower one."""
    name = ",".join(f"{field}={spelt(values[field])}" for field in sorted(values)) or "base"
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return name if safe == name else f"{safe}-{combined_digest([name])[:8]}"


def _validation_mae(metrics: Mapping[str, Any]) -> float | None:
    errors = [fit.get("validation_mae") for fit in metrics.get("folds") or [metrics]]
    return None if None in errors else float(np.mean(errors))


def _row(rank: int, variant: Variant) -> list[str]:
    metrics = [run.metrics for run in variant.runs]
    return [
        str(rank) if variant.validation_mae < math.inf else NO_FIGURE,
        *map(spelt, variant.values.values()),
        cell([_validation_mae(m) for m in metrics], 2) if metrics else "diverged",
        cell([m["mae"] for m in metrics], 2),
        percent([m["cs5"] for m in metrics]),
        f"runs/{variant.name}-seed*",
    ]


def _notes(sweep: Sweep, variants: Sequence[Variant]) -> Iterator[str]:
    yield f"Ranked on validation MAE. Test figures play no part in it. {sweep.describe_seeds()}"
    if any(name.startswith(_CHOOSES_SAMPLES) for name in variants[0].values):
        yield "The rows may differ in their samples, so their errors need not be comparable."
    if len(variants) > 1 and any("folds" in run.metrics for v in variants for run in v.runs):
        yield (
            "One fold's validation subjects are tested in another, so the first row's test "
            "figures can be a little too good."
        )
