"""Every combination of the values that a config lists, ranked on validation."""

import collections
import dataclasses
import functools
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import changed
from odr_jax.configuration.names import SEEDS, SWEPT, spelt
from odr_jax.configuration.usage import used_settings
from odr_jax.constants import RECORD, VALIDATION_DISTANCE, VALIDATION_ERRORS, VALIDATION_MAE
from odr_jax.data import Dataset, layouts
from odr_jax.errors import DivergedError, InputError, raise_if_any
from odr_jax.experiments.results import Results
from odr_jax.experiments.runner import Runner, require_runnable
from odr_jax.experiments.tables.table import NO_FIGURE, RANKED, Table, cell, percent
from odr_jax.storage import combined_digest

_LONGEST_NAME = 100
_EXACT, _GROUPED = (VALIDATION_MAE, "mae", "cs5"), (VALIDATION_DISTANCE, "distance", "in_group")
_HEADINGS = {
    "mae": "test MAE",
    "cs5": "test CS(5) %",
    "distance": "test distance",
    "in_group": "test in the right group %",
}
_CHOOSES_SAMPLES = ("protocol.", "data.path", "data.views", "data.required", "data.simulated")


@dataclasses.dataclass(frozen=True)
class Variant:
    """One combination of values, and its run for each seed. If one diverged, it has none."""

    name: str
    values: dict[str, Any]
    runs: list[Results]

    @property
    def validation_mae(self) -> float:
        """The mean over the seeds; infinite if there is none. For intervals it is a distance."""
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


def run_sweep(config: ConfigDict, folder: Path) -> Ranking:
    """Trains under `folder`, and writes the table there as Markdown, CSV and LaTeX."""
    grid = dict(changed(config, {SWEPT: config[SWEPT]})[SWEPT] or ())
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    configs = [changed(config, {**point, SWEPT: None}) for point in points]
    _check(configs, folder)
    if grid:
        _require_effect(points, configs)
    runner = Runner(config, folder / "sweep", config[SEEDS] or (), redraws_split=False)
    variants = sorted((_run(runner, point) for point in points), key=lambda v: v.validation_mae)
    if not any(variant.runs for variant in variants):
        raise DivergedError("Every variant diverged. Lower optimizer.learning_rate.")
    grouped = any("in_group" in run.metrics for run in runner.results)
    ranked_on, error, share = _GROUPED if grouped else _EXACT
    header = [
        "rank",
        *grid,
        VALIDATION_ERRORS[ranked_on],
        _HEADINGS[error],
        _HEADINGS[share],
        "runs",
    ]
    rows = [_row(rank, variant, error, share) for rank, variant in enumerate(variants, 1)]
    table = Table("Sweep", header, rows, list(_notes(variants)))
    return Ranking(
        folder, variants, runner.write(table, RANKED.format(VALIDATION_ERRORS[ranked_on]))
    )


def _check(configs: Sequence[ConfigDict], folder: Path) -> None:
    if folder.is_file() or (folder / RECORD).exists():
        raise InputError(f"{folder} is a file, or holds a single run. Use another workdir.")
    for variant in configs:
        require_runnable(variant)
        # The ridge holds each person out in turn, so it needs no such part.
        validated = variant.protocol.validation_fraction or variant.method == "ridge"
        if len(configs) > 1 and not validated:
            raise InputError(
                "A sweep is ranked on validation subjects, and this config holds none out. "
                "Set --config.protocol.validation_fraction=0.1."
            )


def _require_effect(points: Sequence[Mapping[str, Any]], configs: Sequence[ConfigDict]) -> None:
    """Rows named after a field that changes nothing would pass for a comparison."""

    @functools.cache
    def dataset(path: str | None, *options: Any) -> Dataset | None:
        return None if path is None else layouts.read(path, *options)[0]

    used = [
        used_settings(c, dataset(c.data.path, c.data.layout, c.data.gender_codes, c.data.views))
        for c in configs
    ]
    raise_if_any(
        [
            f"{field} has no effect on these runs: their method, protocol or data, or a module or "
            "objective of your own, leaves it unused. Take it out of the sweep."
            for field in points[0]
            if not _has_effect(field, points, used)
        ]
    )


def _has_effect(
    field: str, points: Sequence[Mapping[str, Any]], used: Sequence[Mapping[str, Any]]
) -> bool:
    """Whether two variants that differ in this field alone run with other settings.

    That it is among those used is not enough: an instance has its own value under the same name.
    """
    if len({spelt(point[field]) for point in points}) == 1:
        return any(field in settings for settings in used)
    alike = collections.defaultdict(set)
    for point, settings in zip(points, used, strict=True):
        others = tuple(spelt(value) for name, value in point.items() if name != field)
        alike[others].add(json.dumps(settings))
    return any(len(distinct) > 1 for distinct in alike.values())


def _run(runner: Runner, values: dict[str, Any]) -> Variant:
    name = _folder_name(values)
    try:
        return Variant(name, values, runner.run(name, values))
    except DivergedError as error:
        console.say(str(error))
        return Variant(name, values, [])


def _folder_name(values: Mapping[str, Any]) -> str:
    """The same for the same values, so that a wider sweep finds the runs of a narrower one."""
    name = ",".join(f"{field}={spelt(values[field])}" for field in sorted(values)) or "base"
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return name if safe == name else f"{safe}-{combined_digest([name])[:8]}"


def _validation_mae(metrics: Mapping[str, Any]) -> float | None:
    fits = metrics.get("folds") or [metrics]
    errors = [fit.get(VALIDATION_MAE, fit.get(VALIDATION_DISTANCE)) for fit in fits]
    return None if None in errors else float(np.mean(errors))


def _row(rank: int, variant: Variant, error: str, share: str) -> list[str]:
    metrics = [run.metrics for run in variant.runs]
    return [
        str(rank) if variant.validation_mae < math.inf else NO_FIGURE,
        *map(spelt, variant.values.values()),
        cell([_validation_mae(m) for m in metrics], 2) if metrics else "diverged",
        cell([m.get(error) for m in metrics], 2),
        percent([m.get(share) for m in metrics]),
        f"runs/{variant.name}-seed*",
    ]


def _notes(variants: Sequence[Variant]) -> Iterator[str]:
    if any(name.startswith(_CHOOSES_SAMPLES) for name in variants[0].values):
        yield "The rows may differ in their samples, so their errors need not be comparable."
    if len(variants) > 1 and any("folds" in run.metrics for v in variants for run in v.runs):
        yield (
            "One fold's validation subjects are tested in another, so the first row's test "
            "figures can be a little too good."
        )
