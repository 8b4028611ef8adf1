"""The folder of a run: what it holds, and the checks that keep one run from harming another."""

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from odr_jax import console
from odr_jax.configuration.names import nest
from odr_jax.constants import CHECKPOINTS, TENSORBOARD
from odr_jax.errors import InputError
from odr_jax.experiments.fingerprint import EPOCHS, Record
from odr_jax.methods import saving
from odr_jax.methods.interface import Model
from odr_jax.methods.saving import MODEL
from odr_jax.storage import (
    FORMAT_VERSION,
    flush,
    read_json,
    read_versioned,
    remove_partials,
    write_json,
)

CONFIG, RECORD, SPLIT, FOLDS, _LOCK = "config.json", "run.json", "split.csv", "folds", ".lock"
METRICS, PREDICTIONS, REPORT = RESULTS = ("metrics.json", "predictions.csv", "report.html")
_WORK = (MODEL, FOLDS, CHECKPOINTS)
_CURE = "Nothing was changed. Use another workdir."


class RunFolder:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).expanduser()

    @contextlib.contextmanager
    def claimed(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Keeps other processes out of a folder that is free, or holds a run that these continue.

        A folder made here goes again if the run fails before it has written anything.
        """
        self._require_same_config(settings)
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"Another process is training in {self.path}. {_CURE}") from error
        with lock:
            try:
                self._require_same_config(settings)
                self._remove_partials()
                yield
            finally:
                if made and not self._holding(RECORD):
                    with contextlib.suppress(OSError):
                        (self.path / _LOCK).unlink()
                        for folder in made:
                            folder.rmdir()

    def finished_metrics(self, new: Record) -> dict[str, Any] | None:
        """The metrics, if this run is known to be the one here and nothing is left to write."""
        old = self._finished(new)
        if not old or not old.reports_like(new) or len(self._holding(*RESULTS)) < len(RESULTS):
            return None
        if old.other_inputs and not new.other_inputs:
            return None
        console.say(f"The run in {self.path} has already finished.")
        return read_json(self.path / METRICS)

    def begin(self, new: Record) -> dict[str, Any] | None:
        """Records a run. If its model is already here, returns the details of that fit instead."""
        if finished := self._finished(new):
            return finished.fitted
        if (old := self._record()) is None:
            shutil.rmtree(self.path / TENSORBOARD, ignore_errors=True)
        elif old.settings[EPOCHS] != new.settings[EPOCHS]:
            shutil.rmtree(self.path / FOLDS, ignore_errors=True)
        self._write(new)
        return None

    def finish(self, record: Record) -> None:
        """Marks the run as finished, once its model and results are safely on disk."""
        flush(*(self.path / MODEL).iterdir(), self.path / MODEL, self.path)
        self._write(record)

    def model_folder(self) -> Path:
        """The saved model: in a run folder, or this folder itself if it was copied out alone."""
        if folder := saving.find_model(self.path):
            return folder
        if self._holding(RECORD):
            raise InputError(f"The run in {self.path} has not finished. Run its command again.")
        raise InputError(f"{self.path} is not a run folder. Give the --workdir of a finished run.")

    def _require_same_config(self, settings: Mapping[str, Any]) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The workdir {self.path} is a file. Name a folder.")
        if (parent := settings["train.init_from"]) is not None:
            own, parent = self.path.resolve(), RunFolder(parent).path.resolve()
            if parent in (own, own / MODEL):
                raise InputError(f"train.init_from names this run's own workdir. {_CURE}")
        taken = self._holding(CONFIG, SPLIT, TENSORBOARD, *RESULTS, *_WORK)
        if taken and not self._holding(RECORD):
            raise InputError(f"{self.path} is not a run, yet holds {', '.join(taken)}. {_CURE}")
        if (old := self._record()) and (changes := "; ".join(old.config_differences(settings))):
            raise InputError(f"{self.path} holds a run with another config: {changes}. {_CURE}")

    def _finished(self, new: Record) -> Record | None:
        """The record here, if its model is the one wanted. Other inputs are an error."""
        if (old := self._record()) is None:
            return None
        if changes := " and ".join(old.input_differences(new)):
            raise InputError(
                f"{self.path} holds a run with other inputs: it differs in its {changes}. {_CURE}"
            )
        as_long = old.settings[EPOCHS] == new.settings[EPOCHS]
        return old if as_long and old.fitted is not None and self._holding(MODEL) else None

    def _write(self, record: Record) -> None:
        stored = {"format_version": FORMAT_VERSION, **dataclasses.asdict(record)}
        write_json(self.path / RECORD, stored)
        write_json(self.path / CONFIG, nest(record.settings))

    def _remove_partials(self) -> None:
        for names in (RECORD, CONFIG, SPLIT, *RESULTS, "*.npz"):
            remove_partials(self.path, names)
        for folder in (MODEL, FOLDS):
            remove_partials(self.path / folder)

    def _holding(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).exists()]

    def _record(self) -> Record | None:
        """A run that stopped before it saved anything has no claim on the folder."""
        saved = self._holding(*RESULTS) or any(any((self.path / n).glob("[!.]*")) for n in _WORK)
        return Record(**read_versioned(self.path / RECORD)) if saved else None


def load(run: str | os.PathLike, module: Any = None, objective: Any = None) -> Model:
    """The model of a finished run. Pass `module` and `objective` if it was trained with them."""
    return saving.load_model(RunFolder(run).model_folder(), module, objective)
