"""Runs a config: data, splits, fits, saved model, results."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration import loading
from odr_jax.configuration.checking import checked
from odr_jax.configuration.names import flatten
from odr_jax.custom import name_of
from odr_jax.data import layouts, selection
from odr_jax.data.labels import Labels
from odr_jax.data.samples import Dataset, Sample, ages_of
from odr_jax.data.simulated import simulated_samples
from odr_jax.errors import InputError
from odr_jax.evaluation.metrics import Outcome, score
from odr_jax.evaluation.predictions import Predictions
from odr_jax.evaluation.protocols import Protocol, Split, count_linked
from odr_jax.experiments.folds import check_folds, cross_validate
from odr_jax.experiments.record import Record
from odr_jax.experiments.results import Results, write_results
from odr_jax.experiments.run_folder import FOLDS, METRICS, MODEL, SPLIT, RunFolder, load
from odr_jax.experiments.split_file import write_split
from odr_jax.methods.interface import Fitted, Method
from odr_jax.methods.registry import method_class
from odr_jax.methods.saving import Card, save_model
from odr_jax.storage import read_json


def train(
    config: ConfigDict | str | os.PathLike,
    workdir: str | os.PathLike,
    module: Any = None,
    objective: Any = None,
) -> Results:
    """Trains and tests a model, and leaves it in `workdir` with its results.

    The same call carries on an interrupted run, and does not repeat a finished one.
    `module` and `objective` take the place of the config's network and loss.
    """
    if isinstance(config, str | os.PathLike):
        config = loading.config(os.fspath(config))
    config = _with_custom_parts(checked(config), module, objective)
    settings = {
        name: name_of(value) if name.endswith(".custom") else value
        for name, value in flatten(config).items()
    }
    run = RunFolder(workdir)
    run.require_same_config(settings)

    dataset, method = _dataset_and_method(config)
    samples, group_by = dataset.samples, selection.grouping_columns(dataset, config.report.group_by)
    folds, final = Protocol(**config.protocol).splits(samples)
    if copies := len(samples) - sum(final.sizes().values()):
        dataset.left_out["copy of a held-out file"] = copies
    _announce(dataset, folds, final)
    prepared = method.prepare(samples)
    method.check(prepared, final.train, final.validation)
    check_folds(method, prepared, folds, samples)
    record = Record.of(settings, samples, method.other_inputs(prepared, final.train))

    with run.locked():
        finished = run.begin(record)
        if finished and finished.reporting == record.reporting and run.has_results():
            console.say(f"The run in {run.path} has already finished.")
            return Results(run.path, read_json(run.path / METRICS))
        write_split(run.path / SPLIT, samples, final)
        data, facts = config.data, _facts(dataset, method, final)
        if folds:
            predictions, facts["folds"] = cross_validate(method, prepared, folds, run.path / FOLDS)
        if finished:
            model = load(run.path, config.network.custom, config.objective.custom)
            fitted = Fitted(model, finished.fitted or {})
        else:
            fitted = method.fit(prepared, final.train, final.validation, run.path)
            median = _median_age(samples, final)
            card = Card(config.method, data.layout, median, dataset.simulated, data.age_intervals)
            save_model(run.path / MODEL, fitted.model, card)
        if not folds:
            predictions = method.predict(fitted.model, prepared, final.test)

        outcome = _outcome(samples, folds or [final], predictions.with_cuts(data.age_intervals))
        metrics = score(outcome, group_by) | facts | fitted.details
        results = write_results(run.path, outcome, metrics, settings)
        run.write(dataclasses.replace(record, fitted=fitted.details))
    return results


def _facts(dataset: Dataset, method: Method, final: Split) -> dict[str, Any]:
    """What metrics.json says of the data."""
    return {
        "simulated": dataset.simulated,
        "trained_on_simulated": dataset.simulated,
        "identities_known": dataset.identities_known,
        "linked_subjects": count_linked(dataset.samples),
        "left_out": dict(dataset.left_out),
        "faces_not_found": method.faceless,
        "parts": final.sizes(),
    }


def _with_custom_parts(config: ConfigDict, module: Any, objective: Any) -> ConfigDict:
    for section, custom in [(config.network, module), (config.objective, objective)]:
        if custom is not None:
            section.custom = custom
        if section.custom is not None and config.method != "network":
            raise InputError(f"The {config.method} method takes no module or objective.")
    return config


def _dataset_and_method(config: ConfigDict) -> tuple[Dataset, Method]:
    """The config's method, and the labelled samples that it can use."""
    data = config.data
    if data.path is not None:
        dataset = layouts.read(data.path, data.layout, Labels(data.gender_codes))
    elif data.simulated_subjects is not None:
        dataset = Dataset(list(simulated_samples(data.simulated_subjects)), simulated=True)
    else:
        raise InputError("This config needs data. Say where it is with --config.data.path=PATH.")
    method = method_class(config.method)(config, selection.modalities_in(dataset, data.modalities))
    dataset.keep(lambda sample: sample.inputs.keys() >= set(data.required or ()), "incomplete")
    selection.require_subjects(dataset, data.one_row_per_subject)
    selection.select_labelled(dataset, method.modalities, method.answers_from)
    return dataset, method


def _announce(dataset: Dataset, folds: Sequence[Split], final: Split) -> None:
    counts = [f"{size:,} {part}" for part, size in final.sizes().items()]
    if folds:
        counts = [f"{len(dataset.samples):,} in {len(folds):,} folds"]
    counts += [f"{count:,} left out ({why})" for why, count in dataset.left_out.items()]
    console.say(f"{'Simulated samples' if dataset.simulated else 'Samples'}: {', '.join(counts)}")


def _median_age(samples: Sequence[Sample], split: Split) -> float:
    """Of everyone whom a fit may look at."""
    return float(np.median(ages_of([samples[row] for row in (*split.train, *split.validation)])))


def _outcome(samples: Sequence[Sample], splits: Sequence[Split], answers: Predictions) -> Outcome:
    """The tested samples in the dataset's order, from answers in the order of the splits."""
    rows = np.concatenate([split.test for split in splits])
    medians = [_median_age(samples, split) for split in splits]
    baseline, order = np.repeat(medians, [len(split.test) for split in splits]), np.argsort(rows)
    return Outcome([samples[row] for row in rows[order]], answers[order], baseline[order])
