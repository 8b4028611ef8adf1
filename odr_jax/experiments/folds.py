"""Cross-validation that keeps each finished fold, so that a run can carry on."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax import console
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.evaluation.protocols import Split
from odr_jax.methods.interface import Method
from odr_jax.storage import read_json, replacing, write_json


def check_folds(
    method: Method, prepared: Any, folds: Sequence[Split], samples: Sequence[Sample]
) -> None:
    """Finds a fold that could not be fitted before any is."""
    for split in folds:
        try:
            method.check(prepared, split.train, split.validation)
        except InputError as error:
            subject = samples[split.test[0]].subject
            raise InputError(f'In the fold that tests subject "{subject}": {error}') from error


def cross_validate(
    method: Method, prepared: Any, folds: Sequence[Split], folder: Path
) -> tuple[Predictions, list[dict[str, Any]]]:
    """The predictions for each fold's test rows in turn, and each fit's details."""
    folder.mkdir(exist_ok=True)
    parts, details = [], []
    for number, split in enumerate(console.progress(folds, desc="Folds", unit="fold"), 1):
        progress = folder / str(number)
        answers, notes = progress.with_suffix(".npz"), progress.with_suffix(".json")
        if not answers.exists():
            fitted = method.fit(prepared, split.train, split.validation, progress)
            arrays = method.predict(fitted.model, prepared, split.test).arrays()
            write_json(notes, fitted.details)
            with replacing(answers) as partial:
                np.savez(partial, allow_pickle=False, **arrays)
        shutil.rmtree(progress, ignore_errors=True)
        with np.load(answers) as stored:
            parts.append(Predictions(**stored))
        details.append(read_json(notes))
    return Predictions.concatenate(parts), details
