"""Orbax checkpoints that hold everything needed to carry on exactly."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from odr_jax.errors import InputError
from odr_jax.storage import flush, needing_room, read_json, write_json
from odr_jax.training import array_files, processes
from odr_jax.training.devices import Devices, first_copy
from odr_jax.training.estimator import Variables
from odr_jax.training.step import TrainState

_ARRAYS, _NOTES, _PARTIAL = "arrays", "notes/metadata", ".partial"


@dataclasses.dataclass
class Progress:
    """How far a run has come."""

    state: TrainState
    best: Variables | None = None
    """The variables after the epoch with the lowest validation error, when those are kept."""
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    """One record for each finished epoch."""
    loss_sum: float = 0.0
    """Over the samples seen so far in the present epoch."""


class Checkpoints:
    """The latest checkpoint in a folder. The one before goes only when the new one is on disk.

    Orbax's own manager deletes it earlier than that, and needs every process to take part.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self.step = processes.lead(self._keep_latest)

    def save(self, progress: Progress) -> None:
        """For the leading process alone."""
        step, partial = int(progress.state.step), self._folder / _PARTIAL
        arrays = {"state": first_copy(progress.state), "best": progress.best}
        notes = {
            "history": progress.history,
            "loss_sum": progress.loss_sum,
            "has_best": progress.best is not None,
        }
        try:
            with needing_room(self._folder):
                (partial / _NOTES).parent.mkdir(parents=True)
                write_json(partial / _NOTES, notes)
                array_files.write(partial / _ARRAYS, jax.device_get(arrays))
                flush(*partial.rglob("*"), partial)
                partial.rename(self._folder / str(step))
                flush(self._folder)
        finally:
            self.step = self._keep_latest()

    def restore(self, shapes: TrainState, devices: Devices) -> Progress:
        """The latest progress, placed on these devices however many it was saved on."""
        arrays: dict[str, Any] = {}
        notes = processes.lead(self._read, shapes, arrays)
        if processes.count() > 1:
            blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), _like(shapes, notes))
            with processes.in_step():
                arrays = broadcast_one_to_all(arrays or blank)
        state = devices.replicate(arrays["state"])
        return Progress(state, arrays["best"], notes["history"], notes["loss_sum"])

    def _read(self, shapes: TrainState, arrays: dict[str, Any]) -> dict[str, Any]:
        """Fills in the arrays, and returns the notes."""
        source = self._folder / str(self.step)
        try:
            notes = read_json(source / _NOTES)
            arrays |= array_files.read(source / _ARRAYS, _like(shapes, notes))
        except Exception as error:  # Orbax raises a bare Exception for some damaged files
            cure = "Copy it again, or delete it to train from the start."
            raise InputError(f"The checkpoint in {self._folder} cannot be read. {cure}") from error
        return notes

    def _keep_latest(self) -> int | None:
        """Deletes earlier checkpoints and unfinished ones, and returns the step that is left."""
        steps = sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())
        unfinished = [self._folder / _PARTIAL, *self._folder.glob("*.orbax-checkpoint-tmp*")]
        for path in [*unfinished, *(self._folder / str(step) for step in steps[:-1])]:
            shutil.rmtree(path, ignore_errors=True)
        return steps[-1] if steps else None


def _like(shapes: TrainState, notes: dict[str, Any]) -> dict[str, Any]:
    return {"state": shapes, "best": shapes.variables if notes["has_best"] else None}
