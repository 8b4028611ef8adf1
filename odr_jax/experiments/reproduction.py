"""Runs a paper's table on a user's data."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from odr_jax.configuration import loading
from odr_jax.configuration.names import SEEDS, SWEPT
from odr_jax.configuration.readiness import require_runnable
from odr_jax.data import layouts, selection
from odr_jax.data.labels import Labels
from odr_jax.data.samples import Dataset
from odr_jax.errors import InputError, raise_if_any, suggest
from odr_jax.experiments.sweep import Sweep, once
from odr_jax.experiments.tables import fusion, gait
from odr_jax.experiments.tables.gait_published import MORPH, OULP_AGE, Corpus
from odr_jax.experiments.tables.gait_runs import GaitRuns
from odr_jax.experiments.tables.recognition import recognise
from odr_jax.experiments.tables.table import Table

_OTHER_DATASETS, _FACES = "gait-2", "gait-6"
_FUSION_CONFIGS = {
    "manifest": "bimodal_parafac2",
    "kaldi": "speech_parafac2",
    "fgnet": "fgnet_parafac2",
}
_PROTOCOLS = {
    "leave_one_out": "leaving one person out",
    "k_fold": "in folds that keep subjects apart",
    "random_k_fold": "in random folds that share subjects",
    "hold_out": "on held-out subjects",
}


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `odr reproduce`."""

    table: str
    data: Path
    workdir: Path
    config: str
    overrides: Mapping[str, str]
    seeds: Sequence[int]
    rows: Sequence[str]
    test_data: Sequence[Path]


def reproduce(request: Request) -> Table:
    """Trains the table's rows in the workdir, and writes it there as Markdown, CSV and LaTeX."""
    _check(request)
    table = _gait(request) if request.table in gait.TABLES else _fusion(request)
    once(table.write, request.workdir / request.table)
    return table


def _check(request: Request) -> None:
    name, names = request.table, [*gait.TABLES, *fusion.TABLES]
    if name not in names:
        raise InputError(f'There is no table "{name}". {suggest(name, names)}')
    if name == _OTHER_DATASETS and not request.test_data:
        raise InputError(f"{name} tests on other datasets. Name them with --test-data=PATH.")
    if name != _OTHER_DATASETS and request.test_data:
        raise InputError(f"Only {_OTHER_DATASETS} takes --test-data.")
    if name in fusion.TABLES and request.rows:
        raise InputError("Only the gait tables take --rows.")


def _fusion(request: Request) -> Table:
    config = request.config or _FUSION_CONFIGS.get(recognise(request.data) or "")
    if config is None and request.data.is_dir():
        raise InputError(
            f"{request.data} holds neither Kaldi's wav.scp nor FG-NET's images folder. "
            "Give a folder that does, or a manifest file, or name the layout with --config."
        )
    sweep = _sweep(request, loading.config(config))
    dataset = layouts.read(request.data, sweep.base.data.layout, Labels(ignored=True))
    modalities = selection.modalities_in(dataset, sweep.base.data.modalities)
    table = fusion.TABLES[request.table](fusion.FusionTables(sweep, modalities))
    notes = [_measured(sweep, _PROTOCOLS[sweep.base.protocol.name]), *table.notes, *sweep.caveats]
    return dataclasses.replace(table, notes=notes)


def _gait(request: Request) -> Table:
    corpus = MORPH if request.table == _FACES else OULP_AGE
    recipe, base = loading.config(corpus.layout), loading.config(request.config or corpus.layout)
    base.data.layout = recognise(request.data) or base.data.layout
    if base.data.layout == "utkface" and not request.config:
        base.data.alignment = "none"  # it ships aligned
    sweep = _sweep(request, base)
    data = sweep.base.data
    dataset = _labelled(request.data, data.layout, data.gender_codes, data.views)
    tests = {path: recognise(path) or data.layout for path in request.test_data}
    for path, layout in tests.items():  # now, and not after days of training
        test = _labelled(path, layout, data.gender_codes)
        if set(selection.modalities_in(test)).isdisjoint(selection.modalities_in(dataset)):
            raise InputError(f"{path} holds another kind of input than {request.data}.")

    runs = GaitRuns(sweep, recipe, request.overrides, request.rows)
    table = gait.TABLES[request.table](gait.GaitTables(runs, dataset, tests))
    protocol = sweep.base.protocol
    how = f"in {protocol.folds} folds" if corpus == MORPH else _PROTOCOLS[protocol.name]
    unlike = [*_other_data(dataset, data.layout, corpus), *runs.departures()]
    return dataclasses.replace(
        table,
        title=f"{table.title}, outside the paper's setting" if unlike else table.title,
        notes=[_measured(sweep, how), *unlike, *table.notes, *sweep.caveats],
    )


def _sweep(request: Request, base: ConfigDict) -> Sweep:
    config = loading.overridden(base, {**request.overrides, "data.path": str(request.data)})
    if config[SWEPT]:
        raise InputError("A paper's table has its own rows. Run a sweep with odr train.")
    require_runnable(config)
    return Sweep(config, request.workdir / "runs", request.seeds or config[SEEDS] or ())


def _labelled(
    path: Path, layout: str, gender_codes: str | None, views: Sequence[int] | None = None
) -> Dataset:
    dataset = layouts.read(path, layout, Labels(gender_codes), views)
    raise_if_any(dataset.problems)
    if all(sample.age is None for sample in dataset.samples):
        raise InputError(f"{path} holds no sample with an age. Check its path and layout.")
    return dataset


def _measured(sweep: Sweep, how: str) -> str:
    return f"Measured on {sweep.base.data.path}, {how}. {sweep.describe_seeds()}"


def _other_data(dataset: Dataset, layout: str, corpus: Corpus) -> Iterator[str]:
    if dataset.simulated or (layout, len(dataset.samples)) != (corpus.layout, corpus.samples):
        kind = "simulated" if dataset.simulated else "other"
        yield (
            f"The paper used {corpus.name}, which has {corpus.samples:,} samples. This is {kind} "
            f"data, with {len(dataset.samples):,}, so the figures are not comparable."
        )
