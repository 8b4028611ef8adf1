"""Runs a config: data, splits, fits, saved model, results."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import checked
from odr_jax.configuration.names import flatten
from odr_jax.custom import name_of
from odr_jax.errors import InputError
from odr_jax.evaluation.metrics import score
from odr_jax.experiments.folds import check_folds, cross_validate, read_folds
from odr_jax.experiments.fingerprint import Record
from odr_jax.experiments.results import Results, write_results
from odr_jax.experiments.run_folder import FOLDS, MODEL, SPLIT, RunFolder, load
from odr_jax.experiments.experiment import Study
from odr_jax.methods.interface import Fitted
from odr_jax.methods.saving import save_model
from odr_jax.training import processes
from odr_jax.training.interrupts import interruptible


def train(config: ConfigDict | Mapping[str, Any], workdir: str | os.PathLike) -> Results:
    """One run. The same call carries on an interrupted run, and does not repeat a finished one.

    After `jax.distributed.initialize`, every process makes this call, and all get the results.
    """
    run = RunFolder(workdir)
    with interruptible(), processes.together(), contextlib.ExitStack() as stack:
        config = checked(config)
        _require_shareable(config)
        settings = {
            name: name_of(value) if name.endswith(".custom") else value
            for name, value in flatten(config).items()
        }
        processes.lead(stack.enter_context, run.claimed(settings))
        study = Study(config)
        console.say(str(study))
        return Results(run.path, _metrics(run, study, Record.of(settings, study.samples)))


def _metrics(run: RunFolder, study: Study, record: Record) -> dict[str, Any]:
    """Does whatever the folder still lacks."""
    if metrics := processes.lead(run.finished_metrics, record):
        return metrics
    method, final = study.method, study.final
    prepared = method.prepare(study.samples)
    method.check(prepared, final.train, final.validation)
    check_folds(method, prepared, study.folds, study.samples)
    record = dataclasses.replace(record, other_inputs=method.other_inputs(prepared, final.train))
    _require_same_everywhere(record)
    if metrics := processes.lead(run.finished_metrics, record):
        return metrics

    details = processes.lead(run.begin, record)
    processes.lead(study.write_split, run.path / SPLIT)
    cross_validate(method, prepared, study.folds, run.path / FOLDS)
    if details is not None:
        return processes.lead(_report_again, run, study, record, prepared, details)
    fitted = method.fit(prepared, final.train, final.validation, run.path)
    if processes.leading():
        save_model(run.path / MODEL, fitted.model, study.card())
    return _report(run, study, record, prepared, fitted)


def _report_again(
    run: RunFolder, study: Study, record: Record, prepared: Any, details: dict[str, Any]
) -> dict[str, Any]:
    model = load(run.path, study.config.network.custom, study.config.objective.custom)
    return _report(run, study, record, prepared, Fitted(model, details))


def _report(
    run: RunFolder, study: Study, record: Record, prepared: Any, fitted: Fitted
) -> dict[str, Any]:
    facts = study.facts()
    if study.folds:
        answers, facts["folds"] = processes.lead(read_folds, len(study.folds), run.path / FOLDS)
    else:
        answers = study.method.predict(fitted.model, prepared, study.final.test)

    def write() -> dict[str, Any]:
        outcome = study.outcome(answers)
        metrics = score(outcome, study.group_by) | facts | fitted.details
        results = write_results(
            run.path, outcome, metrics, record.settings, fitted.model, study.samples
        )
        run.finish(dataclasses.replace(record, fitted=fitted.details))
        return results.metrics

    return processes.lead(write)


def _require_shareable(config: ConfigDict) -> None:
    if processes.count() > 1 and config.method != "network":
        raise InputError(
            f"The {config.method} method cannot be shared among processes. Start only one."
        )
    if processes.count() > 1 and config.train.parallel == "pmap":
        raise InputError("pmap works within one process only. Set --config.train.parallel=jit.")


def _require_same_everywhere(record: Record) -> None:
    first, *others = processes.gather(record)
    for number, other in enumerate(others, 1):
        if differences := first.differences_from_peer(other):
            raise InputError(
                f"Process {number} differs from process 0 in its {', '.join(differences)}. "
                "Give every process the same config and data."
            )
