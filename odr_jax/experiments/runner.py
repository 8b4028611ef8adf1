"""Trains the rows of a table, be it a sweep's or a paper's, and writes it beside their runs."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import odr_jax
from odr_jax import console
from odr_jax.configuration.checking import changed
from odr_jax.configuration.names import SEEDS, SWEPT
from odr_jax.data import labels, layouts
from odr_jax.errors import InputError
from odr_jax.evaluation.caveats import caveats
from odr_jax.experiments.results import Results
from odr_jax.experiments.tables.table import Table, require_free
from odr_jax.training import multihost


@dataclasses.dataclass
class Runner:
    """A row is a name and the fields that it changes. Each has a run for each seed."""

    base: ConfigDict
    stem: Path
    """Of the table's files. The runs are in `runs`, beside them."""
    seeds: Sequence[int]
    """With none, the config's own is used."""
    redraws_split: bool
    """Whether each seed also draws the split."""
    results: list[Results] = dataclasses.field(default_factory=list)
    """Of every run and test so far."""

    def run(self, name: str, changes: Mapping[str, Any]) -> list[Results]:
        """A finished run is not repeated, so tables that name a row alike share its runs."""
        from odr_jax.experiments.training import train  # slow to import, so after the checks

        if not self.results:
            self.lead(require_free, self.stem)
        start = len(self.results)
        for seed in self.seeds or [self.base.seed]:
            console.say(f"{name}, seed {seed}")
            own = {"seed": seed, SWEPT: None, SEEDS: None}
            if self.seeds and self.redraws_split:
                own["protocol.seed"] = seed
            config = changed(self.base, {**changes, **own})
            self.results.append(train(config, self.stem.parent / "runs" / f"{name}-seed{seed}"))
        return self.results[start:]

    def test(self, run: Results, data: Path, layout: str, number: int) -> Results:
        """Scores a run's model on the dataset of that number."""
        out = self.stem.parent / "tests" / f"{run.folder.name}-on-{number}"
        options = {"layout": layout, "gender_codes": self.base.data.gender_codes}
        self.results.append(self.lead(odr_jax.evaluate, run.folder, data, out, **options))
        return self.results[-1]

    def write(self, table: Table, opening: str) -> Table:
        """The notes start with `opening` and the seeds, and end with what the runs warn of."""
        count = len(self.seeds)
        seeds = f"Mean ± standard deviation over {count} seeds." if count > 1 else "One seed."
        warnings = {caveat: None for run in self.results for caveat in caveats(run.metrics)}
        table = dataclasses.replace(table, notes=[f"{opening} {seeds}", *table.notes, *warnings])
        self.lead(table.write, self.stem)
        return table

    @staticmethod
    def lead[Value](function: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
        """On several machines only the first makes this call. All get its result, or its error."""
        with multihost.together():
            return multihost.lead(function, *arguments, **options)


def require_runnable(config: ConfigDict) -> None:
    """What a config needs before it can be trained, beyond a good value in each field."""
    data, scale = config.data, config.scale
    if data.path is None and data.simulated_subjects is None:
        raise InputError("This config needs data. Say where it is with --config.data.path=PATH.")
    if data.path is not None:
        layouts.require_readable(data.path, data.layout, data.views)
    labels.gender_codes(data.gender_codes)
    if None not in (scale.youngest, scale.oldest) and scale.youngest >= scale.oldest:
        raise InputError("scale.youngest must be below scale.oldest.")
    customised = config.network.custom is not None or config.objective.custom is not None
    if customised and config.method != "network":
        raise InputError(f"The {config.method} method takes no module or objective.")
