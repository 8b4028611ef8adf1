"""Runs a paper's table on a user's data."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from odr_jax.data import layouts, selection
from odr_jax.data.labels import Labels
from odr_jax.errors import InputError, suggest
from odr_jax.experiments.sweep import Sweep
from odr_jax.experiments.tables.fusion import TABLES, FusionTables
from odr_jax.experiments.tables.table import Table

_PROTOCOLS = {
    "leave_one_out": "leaving one person out",
    "k_fold": "in folds that keep subjects apart",
    "hold_out": "on held-out subjects",
}


def config_for(data: Path) -> str:
    """The built-in config whose layout the data has."""
    if not data.is_dir():
        return "bimodal_parafac2"
    if (data / "wav.scp").exists():
        return "speech_parafac2"
    if (data / "images").is_dir():
        return "fgnet_parafac2"
    raise InputError(
        f"{data} holds neither Kaldi's wav.scp nor FG-NET's images folder. "
        "Give a folder that does, or a manifest file, or name the layout with --config."
    )


def reproduce(name: str, config: ConfigDict, folder: Path, seeds: Sequence[int]) -> Table:
    """Trains the table's rows under `folder`, and writes it there as Markdown, CSV and LaTeX."""
    if name not in TABLES:
        raise InputError(f'There is no table "{name}". {suggest(name, TABLES)}')
    data = config.data
    dataset = layouts.read(data.path, data.layout, Labels(ignored=True))
    sweep = Sweep(config, folder / "runs", seeds)
    table = TABLES[name](FusionTables(sweep, selection.modalities_in(dataset, data.modalities)))
    over = f"Mean ± standard deviation over {len(seeds)} seeds." if len(seeds) > 1 else "One seed."
    measured = f"Measured on {data.path}, {_PROTOCOLS[config.protocol.name]}. {over}"
    table = dataclasses.replace(table, notes=[measured, *table.notes, *sweep.caveats])
    table.write(folder / name)
    return table
