"""Orbax checkpoints that hold everything needed to carry on exactly."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from odr_jax.errors import InputError
from odr_jax.training.devices import Devices
from odr_jax.training.estimator import Variables
from odr_jax.training.step import TrainState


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
    """The latest checkpoint in a folder. The one before goes only when the new one is whole."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        # Weights barely compress, and trying takes longer than writing them.
        handlers = {
            "arrays": ocp.PyTreeCheckpointHandler(use_compression=False),
            "notes": ocp.JsonCheckpointHandler(),
        }
        self._manager = ocp.CheckpointManager(
            folder.absolute(), options=options, item_handlers=handlers
        )

    @property
    def step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, progress: Progress) -> None:
        arrays = {"state": progress.state, "best": progress.best}
        notes = {
            "history": progress.history,
            "loss_sum": progress.loss_sum,
            "has_best": progress.best is not None,
        }
        items = ocp.args.Composite(
            arrays=ocp.args.PyTreeSave(arrays), notes=ocp.args.JsonSave(notes)
        )
        self._manager.save(int(progress.state.step), args=items)

    def restore(self, shapes: TrainState, devices: Devices) -> Progress:
        """The latest progress, placed on these devices however many it was saved on."""
        notes = self._restore(notes=ocp.args.JsonRestore())["notes"]
        target = {"state": shapes, "best": shapes.variables if notes["has_best"] else None}
        on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), target)
        arrays = self._restore(arrays=ocp.args.PyTreeRestore(target, on_host))["arrays"]
        state = devices.replicate(arrays["state"])
        return Progress(state, arrays["best"], notes["history"], notes["loss_sum"])

    def close(self) -> None:
        self._manager.close()

    def _restore(self, **items: Any) -> Any:
        try:
            return self._manager.restore(self.step, args=ocp.args.Composite(**items))
        except (ValueError, KeyError, OSError) as error:
            folder = self._manager.directory
            cure = "Copy it again, or delete it to train from the start."
            raise InputError(f"The checkpoint in {folder} cannot be read. {cure}") from error
