"""Runs a config: data, split, fit, saved model, results."""

import os
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import checked
from odr_jax.configuration.names import flatten
from odr_jax.custom import name_of
from odr_jax.data import layouts, selection
from odr_jax.data.labels import Labels
from odr_jax.data.samples import Dataset
from odr_jax.data.simulated import simulated_samples
from odr_jax.errors import InputError
from odr_jax.evaluation.metrics import Outcome, score
from odr_jax.evaluation.protocols import Split, hold_out
from odr_jax.experiments.results import Results, write_results
from odr_jax.experiments.run_folder import MODEL, Record, RunFolder, data_digests
from odr_jax.methods.interface import Method
from odr_jax.methods.network.method import NetworkMethod
from odr_jax.methods.saving import Card, save_model

_METHODS = {"network": NetworkMethod}


def train(
    config: ConfigDict, workdir: str | os.PathLike, module: Any = None, objective: Any = None
) -> Results:
    """Trains and tests a model, and leaves it in `workdir` with its results.

    The same call carries on an interrupted run, and returns at once for a finished one.
    `module` and `objective` take the place of the config's network and loss.
    """
    config = _with_custom_parts(checked(config), module, objective)
    settings = {
        name: name_of(value) if name.endswith(".custom") else value
        for name, value in flatten(config).items()
    }
    run = RunFolder(workdir)
    run.require_same_config(settings)

    dataset = _read(config.data)
    samples, split = dataset.samples, hold_out(dataset.samples, **config.protocol)
    _announce(dataset, split)
    method: Method = _METHODS[config.method](config)
    prepared = method.prepare(samples)
    record = Record(settings, data_digests(samples), method.check(prepared, split.train))

    with run.locked():
        if not run.begin(record):
            console.say(f"The run in {run.path} has already finished.")
            return Results(run.path, run.metrics())
        run.write_split(samples, split.parts())
        fitted = method.fit(prepared, split.train, split.validation, run.path)

        median_age = float(np.median([samples[row].age for row in split.train]))
        data = config.data
        card = Card(config.method, data.layout, median_age, dataset.simulated, data.age_intervals)
        save_model(run.path / MODEL, fitted.model, card)

        predictions = method.predict(fitted.model, prepared, split.test)
        outcome = Outcome([samples[row] for row in split.test], predictions, median_age)
        metrics = score(outcome, data.age_intervals) | {
            "simulated": dataset.simulated,
            "trained_on_simulated": dataset.simulated,
            "left_out": dict(dataset.left_out),
            "parts": {part: len(rows) for part, rows in split.parts().items()},
            "history": fitted.history,
        }
        results = write_results(run.path, outcome, metrics, settings)
        run.finish(record)
    return results


def _with_custom_parts(config: ConfigDict, module: Any, objective: Any) -> ConfigDict:
    for section, custom in [(config.network, module), (config.objective, objective)]:
        if custom is not None:
            section.custom = custom
    return config


def _read(data: ConfigDict) -> Dataset:
    """The labelled samples. Fills in `data.modality`."""
    if data.path is not None:
        dataset = layouts.read(data.path, data.layout, Labels(data.gender_codes))
    elif data.simulated_subjects is not None:
        dataset = Dataset(list(simulated_samples(data.simulated_subjects)), simulated=True)
    else:
        raise InputError("This config needs data. Say where it is with --config.data.path=PATH.")
    data.modality = selection.choose_modality(dataset, data.modality)
    selection.require_subjects(dataset, data.one_row_per_subject)
    selection.select_labelled(dataset, data.modality)
    return dataset


def _announce(dataset: Dataset, split: Split) -> None:
    sizes = {part: len(rows) for part, rows in split.parts().items()}
    if copies := len(dataset.samples) - sum(sizes.values()):
        dataset.left_out["copy of a held-out picture"] = copies
    parts = [f"{size:,} {part}" for part, size in sizes.items()]
    parts += [f"{count:,} left out ({why})" for why, count in dataset.left_out.items()]
    console.say(f"{'Simulated samples' if dataset.simulated else 'Samples'}: {', '.join(parts)}")
