"""Runs a config: does whatever its folder still lacks of folds, saved model and results."""

import contextlib
import functools
import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import checked
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.experiments.experiment import Experiment
from odr_jax.experiments.fingerprint import RunFingerprint
from odr_jax.experiments.results import Results, write_results
from odr_jax.experiments.run_folder import RunFolder
from odr_jax.methods import saving
from odr_jax.methods.model import Model
from odr_jax.training import multihost
from odr_jax.training.interrupts import interruptible


def train(config: ConfigDict | Mapping[str, Any], workdir: str | os.PathLike) -> Results:
    """One run. The same call carries on an interrupted run, and does not repeat a finished one.

    After `jax.distributed.initialize`, every process makes this call, and all get the results.
    """
    with interruptible(), multihost.together(), contextlib.ExitStack() as stack:
        config = checked(config)
        _require_shareable(config)
        run = RunFolder(workdir, config)
        multihost.lead(stack.enter_context, run.claimed())
        experiment = Experiment(config)
        same_split = experiment.follow(run.recorded_split(experiment.dataset) or experiment.final)
        console.say(str(experiment))
        experiment.check()
        fingerprint = RunFingerprint.of(experiment)
        _require_same_everywhere(fingerprint)
        run.require_same_inputs(fingerprint, same_split)
        metrics = run.finished_metrics(fingerprint) or _complete(run, experiment, fingerprint)
        return Results(run.path, metrics)


def _complete(run: RunFolder, experiment: Experiment, new: RunFingerprint) -> dict[str, Any]:
    _ = experiment.examples  # a file that cannot be read stops the run before it writes anything
    details = run.begin(new, experiment)
    for number, split in enumerate(console.progress(experiment.folds, desc="Folds"), 1):
        if not run.has_fold(number):
            model, chosen = experiment.fit(split, run.fold_folder(number))
            run.keep_fold(number, experiment.test(model, split), chosen)
    if details is None:
        model, details = experiment.fit(experiment.final, run.path)
        run.keep_model(model)
        return _report(run, experiment, new, model, details)
    custom = experiment.config.network.custom, experiment.config.objective.custom
    return multihost.lead(
        lambda: _report(run, experiment, new, saving.load(run.path, *custom), details)
    )


def _report(
    run: RunFolder,
    experiment: Experiment,
    new: RunFingerprint,
    model: Model,
    details: dict[str, Any],
) -> dict[str, Any]:
    config, folds = experiment.config, len(experiment.folds)
    answers = None if folds else experiment.test(model, experiment.final)

    def write(answers: Predictions | None) -> dict[str, Any]:
        facts = experiment.facts()
        if answers is None:
            answers, facts["folds"] = run.read_folds(folds)
        results = write_results(
            run.path,
            *experiment.outcome(answers),
            facts | details,
            new.settings,
            population=experiment.dataset,
            embed=functools.partial(model.layer, "features"),
            group_by=experiment.group_by,
            faces=config.report.faces,
            threshold=config.report.threshold,
            coverage=config.range.coverage,
        )
        run.finish(new, details)
        return results.metrics

    return multihost.lead(write, answers)


def _require_shareable(config: ConfigDict) -> None:
    if multihost.count() > 1 and config.method != "network":
        raise InputError(
            f"The {config.method} method cannot be shared among processes. Start only one."
        )
    if multihost.count() > 1 and config.train.parallel == "pmap":
        raise InputError("pmap works within one process only. Set --config.train.parallel=jit.")


def _require_same_everywhere(fingerprint: RunFingerprint) -> None:
    first, *others = multihost.gather(fingerprint)
    for number, other in enumerate(others, 1):
        if differences := first.differences_from_peer(other):
            raise InputError(
                f"Process {number} differs from process 0 in its {', '.join(differences)}. "
                "Give every process the same config and data."
            )
