"""Cross-validation that keeps each finished fold, so that a run can carry on."""

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax import console
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.data.splits import Split
from odr_jax.methods.interface import Method
from odr_jax.storage import flush, read_json, replacing, write_json
from odr_jax.training import processes

_ANSWERS, _DETAILS = ".npz", ".json"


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


def cross_validate(method: Method, prepared: Any, folds: Sequence[Split], folder: Path) -> None:
    """Fits and tests the folds whose answers are not yet in `folder`."""
    for number, split in enumerate(console.progress(folds, desc="Folds", unit="fold"), 1):
        progress = folder / str(number)
        if not processes.lead(progress.with_suffix(_ANSWERS).exists):
            processes.lead(lambda: folder.mkdir(exist_ok=True))
            fitted = method.fit(prepared, split.train, split.validation, progress)
            answers = method.predict(fitted.model, prepared, split.test)
            processes.lead(_keep, progress, answers, fitted.details)
        if processes.leading():
            shutil.rmtree(progress, ignore_errors=True)


def read_folds(count: int, folder: Path) -> tuple[Predictions, list[dict[str, Any]]]:
    """The predictions for each fold's test rows in turn, and each fit's details."""
    parts, details = [], []
    for fold in (folder / str(number + 1) for number in range(count)):
        try:
            with np.load(fold.with_suffix(_ANSWERS)) as stored:
                parts.append(Predictions(**stored))
            details.append(read_json(fold.with_suffix(_DETAILS)))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            cure = f"Delete {fold.with_suffix(_ANSWERS)} to fit it again."
            raise InputError(f"Fold {fold.name} cannot be read. {cure}") from error
    return Predictions.concatenate(parts), details


def _keep(fold: Path, answers: Predictions, details: dict[str, Any]) -> None:
    write_json(fold.with_suffix(_DETAILS), details)
    with replacing(fold.with_suffix(_ANSWERS)) as partial:
        np.savez(partial, allow_pickle=False, **answers.arrays())
        flush(partial)
