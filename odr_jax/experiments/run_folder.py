"""The folder of a run: what it holds, and the checks that keep one run from harming another."""

import contextlib
import csv
import dataclasses
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from odr_jax.configuration.names import nest
from odr_jax.data.digests import combined_digest, recordings
from odr_jax.data.samples import TEST, Sample
from odr_jax.errors import InputError
from odr_jax.methods import saving
from odr_jax.spreadsheets import write_csv
from odr_jax.storage import FORMAT_VERSION, read_json, read_versioned, write_json, writing

CONFIG, RECORD, SPLIT, MODEL = "config.json", "run.json", "split.csv", "model"
FOLDS = "folds"
METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.csv", "report.html"
_CONTENTS = (
    CONFIG,
    SPLIT,
    MODEL,
    METRICS,
    PREDICTIONS,
    REPORT,
    FOLDS,
    "checkpoints",
    "tensorboard",
)
# Fields that leave the result alone. Data is known by its content, wherever it lies.
_FREE_FIELDS = {"data.path", "train.parallel", "train.checkpoint_seconds", "report.group_by"}
_CURE = "Nothing was changed. Use another workdir."


@dataclasses.dataclass
class Record:
    """The content of run.json."""

    settings: dict[str, Any]
    """The config by dotted name. config.json is a copy for people, who may edit it."""
    data: dict[str, str]
    """A digest of each aspect of the data."""
    other_inputs: dict[str, str]
    """Digests of a noise file, or of the user's own module and objective."""
    finished: bool = False


class RunFolder:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).expanduser()

    def require_same_config(self, settings: Mapping[str, Any]) -> None:
        """Raises an `InputError` unless the folder is free, or holds a run that these continue."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The workdir {self.path} is a file. Name a folder.")
        if record := self._record():
            if changes := "; ".join(_differences(record.settings, _as_stored(settings))):
                raise InputError(f"{self.path} holds a run with another config: {changes}. {_CURE}")
        elif taken := [name for name in _CONTENTS if (self.path / name).exists()]:
            raise InputError(f"{self.path} is not a run, yet holds {', '.join(taken)}. {_CURE}")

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

    def begin(self, new: Record) -> bool:
        """Records a run, or checks it against the one here. True if there is work to do."""
        self.require_same_config(new.settings)
        if old := self._record():
            if changed := [aspect for aspect in new.data if new.data[aspect] != old.data[aspect]]:
                what = "set of samples" if "samples" in changed else " and ".join(changed)
                raise InputError(
                    f"{self.path} holds a run on other data: it differs in its {what}. {_CURE}"
                )
            for name, digest in new.other_inputs.items():
                if old.other_inputs.get(name, digest) != digest:
                    raise InputError(
                        f"The {name} has changed since the run in {self.path}. {_CURE}"
                    )
            if old.settings["train.epochs"] != new.settings["train.epochs"]:
                shutil.rmtree(self.path / FOLDS, ignore_errors=True)
            elif old.finished and self._has_results(new.settings["report.group_by"] or ()):
                return False
        self._write(new)
        return True

    def finish(self, record: Record) -> None:
        self._write(dataclasses.replace(record, finished=True))

    def write_split(self, samples: Sequence[Sample], parts: Mapping[str, np.ndarray]) -> None:
        rows = (
            (samples[row].id, samples[row].subject, part, " ".join(recordings(samples[row])))
            for part, indices in parts.items()
            for row in indices
        )
        with writing(self.path / SPLIT) as file:
            write_csv(file, [("id", "subject", "split", "digests"), *rows])

    def seen_digests(self) -> set[str]:
        """The files that trained or selected the model, if the whole run is here to say."""
        if not (self.path / SPLIT).exists():
            return set()
        with (self.path / SPLIT).open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["split"] != TEST]
        return {digest for row in rows for digest in row["digests"].split()}

    def metrics(self) -> dict[str, Any]:
        return read_json(self.path / METRICS)

    def model_folder(self) -> Path:
        """The saved model: in a run folder, or this folder itself if it was copied out alone."""
        for folder in (self.path / MODEL, self.path):
            if (folder / saving.CARD).is_file():
                return folder
        if (self.path / RECORD).exists():
            raise InputError(f"The run in {self.path} has not finished. Run its command again.")
        raise InputError(f"{self.path} is not a run folder. Give the --workdir of a finished run.")

    def _has_results(self, group_by: Sequence[str]) -> bool:
        complete = all(
            (self.path / name).exists() for name in (MODEL, METRICS, PREDICTIONS, REPORT)
        )
        return complete and set(group_by) <= self.metrics()["by_column"].keys()

    def _record(self) -> Record | None:
        path = self.path / RECORD
        return Record(**read_versioned(path)) if path.exists() else None

    def _write(self, record: Record) -> None:
        stored = {"format_version": FORMAT_VERSION, **dataclasses.asdict(record)}
        write_json(self.path / RECORD, stored)
        write_json(self.path / CONFIG, nest(record.settings))


def load(run: str | os.PathLike, module: Any = None, objective: Any = None) -> Any:
    """The model of a finished run. Pass `module` and `objective` if it was trained with them."""
    return saving.load_model(RunFolder(run).model_folder(), module, objective)


def data_digests(samples: Sequence[Sample]) -> dict[str, str]:
    """Tells datasets apart, in enough detail to say how they differ."""
    aspects = {
        "samples": "id",
        "files": "digests",
        "ages": "age",
        "genders": "gender",
        "subjects": "subject",
        "split": "split",
    }
    return {
        aspect: combined_digest(getattr(sample, field) for sample in samples)
        for aspect, field in aspects.items()
    }


def _as_stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(settings))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for name, value in new.items():
        was = old.get(name, value)
        if was == value or name in _FREE_FIELDS:
            continue
        difference = f"{name} was {was} and is now {value}"
        if name != "train.epochs" or value < was:
            yield difference
        elif old["optimizer.schedule"] != "constant":
            yield f"{difference}, but only a run with a constant learning rate can be made longer"
