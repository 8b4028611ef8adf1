"""The folder of a run: what it holds, and the checks that keep one run from harming another."""

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from odr_jax.configuration.names import nest
from odr_jax.constants import CHECKPOINTS, TENSORBOARD
from odr_jax.errors import InputError
from odr_jax.experiments.record import EPOCHS, Record
from odr_jax.methods import saving
from odr_jax.methods.interface import Model
from odr_jax.storage import FORMAT_VERSION, read_versioned, write_json

CONFIG, RECORD, SPLIT, MODEL, FOLDS = "config.json", "run.json", "split.csv", "model", "folds"
METRICS, PREDICTIONS, REPORT = RESULTS = ("metrics.json", "predictions.csv", "report.html")
_WORK = (MODEL, FOLDS, CHECKPOINTS)
_CURE = "Nothing was changed. Use another workdir."


class RunFolder:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).expanduser()

    def require_same_config(self, settings: Mapping[str, Any]) -> None:
        """Raises an `InputError` unless the folder is free, or holds a run that these continue."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The workdir {self.path} is a file. Name a folder.")
        taken = self._holding(CONFIG, SPLIT, TENSORBOARD, *RESULTS, *_WORK)
        if taken and not self._holding(RECORD):
            raise InputError(f"{self.path} is not a run, yet holds {', '.join(taken)}. {_CURE}")
        if (old := self._record()) and (changes := "; ".join(old.config_differences(settings))):
            raise InputError(f"{self.path} holds a run with another config: {changes}. {_CURE}")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other processes from training in it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"Another process is training in {self.path}. {_CURE}") from error
        with lock:
            yield

    def begin(self, new: Record) -> Record | None:
        """Records a run, or checks it against the one here. Returns that one if finished."""
        self.require_same_config(new.settings)
        if (old := self._record()) is None:
            shutil.rmtree(self.path / TENSORBOARD, ignore_errors=True)
        elif changes := " and ".join(old.input_differences(new)):
            raise InputError(
                f"{self.path} holds a run with other inputs: it differs in its {changes}. {_CURE}"
            )
        elif old.settings[EPOCHS] != new.settings[EPOCHS]:
            shutil.rmtree(self.path / FOLDS, ignore_errors=True)
        elif old.fitted is not None and self._holding(MODEL):
            return old
        self.write(new)
        return None

    def write(self, record: Record) -> None:
        stored = {"format_version": FORMAT_VERSION, **dataclasses.asdict(record)}
        write_json(self.path / RECORD, stored)
        write_json(self.path / CONFIG, nest(record.settings))

    def has_results(self) -> bool:
        return len(self._holding(*RESULTS)) == len(RESULTS)

    def model_folder(self) -> Path:
        """The saved model: in a run folder, or this folder itself if it was copied out alone."""
        for folder in (self.path / MODEL, self.path):
            if (folder / saving.CARD).is_file():
                return folder
        if self._holding(RECORD):
            raise InputError(f"The run in {self.path} has not finished. Run its command again.")
        raise InputError(f"{self.path} is not a run folder. Give the --workdir of a finished run.")

    def _holding(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).exists()]

    def _record(self) -> Record | None:
        """A run that stopped before it saved anything has no claim on the folder."""
        saved = self._holding(*RESULTS) or any(any((self.path / n).glob("*")) for n in _WORK)
        return Record(**read_versioned(self.path / RECORD)) if saved else None


def load(run: str | os.PathLike, module: Any = None, objective: Any = None) -> Model:
    """The model of a finished run. Pass `module` and `objective` if it was trained with them."""
    return saving.load_model(RunFolder(run).model_folder(), module, objective)
