"""The training loop: steps, validation, selection and checkpoints."""

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from odr_jax import console
from odr_jax.constants import CHECKPOINTS, TENSORBOARD
from odr_jax.errors import DivergedError, InputError
from odr_jax.streams import map_ahead
from odr_jax.training.batches import Batches
from odr_jax.training.checkpoints import Checkpoints, Progress
from odr_jax.training.devices import Devices
from odr_jax.training.estimator import Variables
from odr_jax.training.interrupts import deferred_interrupts
from odr_jax.training.monitor import Monitor
from odr_jax.training.step import Trainer

_CHECKPOINT_SHARE = 0.05  # the most of a run's time that checkpoints at epoch ends may take


@dataclasses.dataclass(frozen=True)
class Plan:
    """How long to train, how to run the step, and what to keep."""

    epochs: int
    parallel: str
    keep_best: bool
    checkpoint_seconds: float


@dataclasses.dataclass
class Loop:
    """Trains in a folder, from its checkpoint if it has one."""

    trainer: Trainer
    batches: Batches
    validate: Callable[[Variables], float] | None
    """Gives the MAE on the validation subjects, if there are any."""
    plan: Plan
    devices: Devices
    folder: Path

    # These live as long as a call to `run`.
    _checkpoints: Checkpoints = dataclasses.field(init=False)
    _monitor: Monitor = dataclasses.field(init=False)
    _progress: Progress = dataclasses.field(init=False)

    def run(self, image_shape: tuple[int, ...]) -> tuple[Variables, list[dict[str, float]]]:
        """The selected variables, and a record of each epoch."""
        with contextlib.ExitStack() as stack:
            self._checkpoints = Checkpoints(self.folder / CHECKPOINTS)
            stack.callback(self._checkpoints.close)
            self._progress = progress = self._start(image_shape)
            self._monitor = Monitor(
                self.folder / TENSORBOARD, self._step, self.batches.per_epoch, self.plan.epochs
            )
            stack.callback(self._monitor.close)
            self._saved_at, self._save_seconds = time.perf_counter(), 0.0
            self._train(stack.enter_context(deferred_interrupts()))
        return progress.best or progress.state.variables, progress.history

    @property
    def _step(self) -> int:
        return int(self._progress.state.step)

    def _start(self, image_shape: tuple[int, ...]) -> Progress:
        if self._checkpoints.step is None:
            return Progress(self.trainer.start(image_shape, self.devices))
        if self._checkpoints.step > self.plan.epochs * self.batches.per_epoch:
            raise InputError(f"The run in {self.folder} is past that epoch. Raise train.epochs.")
        console.say(f"Resuming from step {self._checkpoints.step}.")
        shapes = jax.eval_shape(lambda: self.trainer.init(image_shape))
        return self._checkpoints.restore(shapes, self.devices)

    def _train(self, interrupted: threading.Event) -> None:
        train_step = self.devices.training(self.trainer.step, self.plan.parallel)
        steps = range(self._step, self.plan.epochs * self.batches.per_epoch)
        batches = map_ahead(self.batches.__getitem__, steps)
        unread: list[tuple[int, jax.Array]] = []
        # Reading each loss a step late keeps an accelerator busy while the host works. On a CPU
        # it would only hold the buffers of two steps at once.
        lag = 0 if self.devices.on_cpu else 1
        for step in steps:
            asked = time.perf_counter()
            batch = next(batches)
            self._monitor.waited += time.perf_counter() - asked
            self._progress.state, loss = train_step(self._progress.state, batch)
            unread.append((step, loss))

            epoch_ends = (step + 1) % self.batches.per_epoch == 0
            stops = interrupted.is_set()
            saves = stops or step == steps[-1] or self._checkpoint_due(epoch_ends)
            while len(unread) > (0 if epoch_ends or saves else lag):
                self._record(*unread.pop(0))
            if epoch_ends:
                self._finish_epoch()
            if saves:
                self._save()
            if stops:
                raise KeyboardInterrupt(f"Saved step {step + 1}. Run the same again to carry on.")
            if epoch_ends:
                self._monitor.start_epoch()

    def _record(self, step: int, loss: jax.Array) -> None:
        value, samples = float(loss), len(self.batches.rows(step))
        if not math.isfinite(value):
            raise self._diverged(f"The loss became {value} at step {step + 1}")
        self._progress.loss_sum += value * samples
        self._monitor.step_done(step, value, samples)

    def _finish_epoch(self) -> None:
        progress = self._progress
        record = {
            "epoch": len(progress.history) + 1,
            "loss": progress.loss_sum / len(self.batches.examples.rows),
            **self._monitor.speed(),
        }
        if self.validate is not None:
            record["validation_mae"] = error = self.validate(progress.state.variables)
            if not math.isfinite(error):
                raise self._diverged(f"The validation error became {error} at step {self._step}")
            if self.plan.keep_best and all(error < r["validation_mae"] for r in progress.history):
                progress.best = jax.tree.map(np.array, progress.state.variables)
        progress.history.append(record)
        progress.loss_sum = 0.0
        self._monitor.epoch_done(self._step, record)

    def _checkpoint_due(self, epoch_ends: bool) -> bool:
        elapsed = time.perf_counter() - self._saved_at
        affordable = self._save_seconds <= _CHECKPOINT_SHARE * elapsed
        return elapsed >= self.plan.checkpoint_seconds or (epoch_ends and affordable)

    def _save(self) -> None:
        started = time.perf_counter()
        # A finite loss vouches only for the weights before its own update.
        if not _all_finite(self._progress.state.params):
            raise self._diverged(f"The weights became NaN or infinite at step {self._step}")
        self._checkpoints.save(self._progress)
        self._saved_at = time.perf_counter()
        self._save_seconds = self._saved_at - started

    def _diverged(self, what: str) -> DivergedError:
        step = self._checkpoints.step
        kept = (
            "No checkpoint was written" if step is None else f"The checkpoint of step {step} stays"
        )
        return DivergedError(
            f"{what}, so training stopped. {kept}. "
            "Try a lower optimizer.learning_rate in a new workdir."
        )


@jax.jit
def _all_finite(params: Variables) -> jax.Array:
    return jax.numpy.stack([jax.numpy.isfinite(x).all() for x in jax.tree.leaves(params)]).all()
