"""Runs a paper's table on a user's data."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from odr_jax.configuration import loading
from odr_jax.configuration.names import SEEDS, SWEPT
from odr_jax.data import Dataset, layouts, selection
from odr_jax.errors import InputError, require_one_of
from odr_jax.experiments.runner import Runner, require_runnable
from odr_jax.experiments.tables import fusion, gait
from odr_jax.experiments.tables.published import MORPH, OULP_AGE, Corpus
from odr_jax.experiments.tables.recipes import departures
from odr_jax.experiments.tables.table import MEASURED, Table
from odr_jax.ordinal.bounds import is_exact

_OTHER_DATASETS, _FACES = "gait-2", "gait-6"
_FUSION_CONFIGS = {"kaldi": "speech_parafac2", "fgnet": "fgnet_parafac2"}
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
    return _gait(request) if request.table in gait.TABLES else _fusion(request)


def _check(request: Request) -> None:
    require_one_of("table", name := request.table, [*gait.TABLES, *fusion.TABLES])
    if name == _OTHER_DATASETS and not request.test_data:
        raise InputError(f"{name} tests on other datasets. Name them with --test-data=PATH.")
    if name != _OTHER_DATASETS and request.test_data:
        raise InputError(f"Only {_OTHER_DATASETS} takes --test-data.")
    if name in fusion.TABLES and request.rows:
        raise InputError("Only the gait tables take --rows.")


def _fusion(request: Request) -> Table:
    config = request.config or _FUSION_CONFIGS.get(layouts.of(request.data), "bimodal_parafac2")
    runner = _runner(request, loading.config(config))
    data = runner.base.data
    dataset, _ = layouts.read(request.data, data.layout, labelled=False)
    modalities = selection.modalities_in(dataset, data.modalities)
    table = fusion.TABLES[request.table](fusion.FusionTables(runner, modalities))
    return runner.write(table, _measured(runner))


def _gait(request: Request) -> Table:
    corpus = MORPH if request.table == _FACES else OULP_AGE
    recipe, base = loading.config(corpus.layout), loading.config(request.config or corpus.layout)
    base.data.layout = layouts.of(request.data, base.data.layout)
    if base.data.layout == "utkface" and not request.config:
        base.data.alignment = "none"  # it ships aligned
    runner = _runner(request, base)
    data = runner.base.data
    dataset = selection.load(
        request.data, data.layout, gender_codes=data.gender_codes, views=data.views
    )
    if not is_exact(dataset.age_bounds).any():
        raise InputError(
            f"The gait tables give MAEs, and {request.data} has only intervals of age."
        )
    tests = {path: layouts.of(path, data.layout) for path in request.test_data}
    for path, layout in tests.items():  # now, and not after days of training
        test = selection.load(path, layout, gender_codes=data.gender_codes)
        if set(selection.modalities_in(test)).isdisjoint(selection.modalities_in(dataset)):
            raise InputError(f"{path} holds another kind of input than {request.data}.")

    tables = gait.GaitTables(runner, recipe, request.overrides, request.rows, dataset, tests)
    table = gait.TABLES[request.table](tables)
    if unlike := [*_other_data(dataset, data.layout, corpus), *departures(tables.ran)]:
        title = f"{table.title}, outside the paper's setting"
        table = dataclasses.replace(table, title=title, notes=[*unlike, *table.notes])
    by_row = f"in {runner.base.protocol.folds} folds" if request.table == _FACES else ""
    return runner.write(table, _measured(runner, by_row))


def _runner(request: Request, base: ConfigDict) -> Runner:
    config = loading.overridden(base, {**request.overrides, "data.path": str(request.data)})
    if config[SWEPT]:
        raise InputError("A paper's table has its own rows. Run a sweep with odr train.")
    require_runnable(config)
    seeds = request.seeds or config[SEEDS] or ()
    return Runner(config, request.workdir / request.table, seeds, redraws_split=True)


def _measured(runner: Runner, how: str = "") -> str:
    """Names the protocol that ran, which the data may have decided."""
    if any(run.metrics.get("own_split_used") for run in runner.results):
        how = "on the test part that it marks"
    return f"{MEASURED} {runner.base.data.path}, {how or _PROTOCOLS[runner.base.protocol.name]}."


def _other_data(dataset: Dataset, layout: str, corpus: Corpus) -> Iterator[str]:
    if dataset.simulated or (layout, len(dataset)) != (corpus.layout, corpus.samples):
        kind = "simulated" if dataset.simulated else "other"
        yield (
            f"The paper used {corpus.name}, which has {corpus.samples:,} samples. This is {kind} "
            f"data, with {len(dataset):,}, so the figures are not comparable."
        )
