"""The training loop: steps, validation, selection and checkpoints."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from odr_jax import console
from odr_jax.constants import CHECKPOINTS, TENSORBOARD
from odr_jax.errors import DivergedError, InputError
from odr_jax.storage import needing_room
from odr_jax.parallel import prefetch_map
from odr_jax.training import processes
from odr_jax.training.batches import Batches
from odr_jax.training.checkpoints import Checkpoints, Progress
from odr_jax.training.devices import Devices, first_copy
from odr_jax.training.estimator import Variables
from odr_jax.training.interrupts import CARRY_ON, deferred_interrupts
from odr_jax.training.monitor import Monitor
from odr_jax.training.pacing import Pacing
from odr_jax.training.step import Trainer

_STEPS_UNHEARD = 16  # processes confer only this often on accelerators, which idle meanwhile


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
    initial: Callable[[Variables], Variables] | None = None
    """Turns fresh variables into those to start from, when there is no checkpoint."""

    # These live as long as a call to `run`.
    _checkpoints: Checkpoints = dataclasses.field(init=False)
    _monitor: Monitor = dataclasses.field(init=False)
    _pacing: Pacing = dataclasses.field(init=False)
    _progress: Progress = dataclasses.field(init=False)

    def run(self, image_shape: tuple[int, ...]) -> tuple[Variables, list[dict[str, float]]]:
        """The selected variables, and a record of each epoch."""
        self._checkpoints = Checkpoints(self.folder / CHECKPOINTS)
        self._progress = progress = self._start(image_shape)
        size = sum(x.nbytes for x in jax.tree.leaves(progress.state))
        self._pacing = Pacing(self.plan.checkpoint_seconds, size)
        log = self.folder / TENSORBOARD if processes.leading() else None
        with needing_room(self.folder), deferred_interrupts() as interrupts:
            self._monitor = Monitor(log, self._step, self.batches.per_epoch, self.plan.epochs)
            with contextlib.closing(self._monitor):
                processes.gather(None)  # whoever could not start says so before the first step
                self._train(interrupts)
        return progress.best or self._variables, progress.history

    @property
    def _step(self) -> int:
        return int(self._progress.state.step)

    @property
    def _variables(self) -> Variables:
        return self.devices.localise(self._progress.state.variables)

    def _start(self, image_shape: tuple[int, ...]) -> Progress:
        if self._checkpoints.step is None:
            state = self.trainer.start(image_shape, self.devices)
            if self.initial is not None:
                given = self.initial(self.devices.localise(state.variables))
                # Copies, since the first step uses up whatever the state holds.
                statistics = self.devices.replicate(jax.tree.map(np.array, dict(given)))
                state = state._replace(params=statistics.pop("params"), statistics=statistics)
            return Progress(state)
        if self._checkpoints.step > self.plan.epochs * self.batches.per_epoch:
            raise InputError(f"The run in {self.folder} is past that epoch. Raise train.epochs.")
        console.say(f"Resuming from step {self._checkpoints.step}.")
        shapes = jax.eval_shape(lambda: self.trainer.init(image_shape))
        return self._checkpoints.restore(shapes, self.devices)

    def _train(self, interrupts: list[int]) -> None:
        train_step = self.devices.training(self.trainer.step, self.plan.parallel)
        steps = range(self._step, self.plan.epochs * self.batches.per_epoch)
        places = self.devices.places(self.batches.padded_size)
        batches = prefetch_map(functools.partial(self.batches.part, places=places), steps)
        unread: list[tuple[int, jax.Array]] = []
        # Reading each loss a step late keeps an accelerator busy while the host works. On a CPU
        # it would only hold the buffers of two steps at once.
        lag = 0 if self.devices.on_cpu else 1
        stretch = _STEPS_UNHEARD if lag and processes.count() > 1 else 1
        for step in steps:
            with processes.in_step():
                batch = self._monitor.wait_for(batches)
                self._progress.state, loss = train_step(self._progress.state, batch)
            unread.append((step, loss))
            epoch_ends = (step + 1) % self.batches.per_epoch == 0
            if (step + 1) % stretch and not epoch_ends:
                continue

            stops = any(processes.gather(bool(interrupts), after=(self._progress.state, loss)))
            saves = stops or step == steps[-1] or self._pacing.due(epoch_ends)
            while len(unread) > (0 if epoch_ends or saves else lag):
                self._record(*unread.pop(0))
            if epoch_ends:
                self._finish_epoch()
            if saves and processes.leading():
                self._save()
            processes.gather(None)  # a save that failed stops everyone
            if stops:
                raise KeyboardInterrupt(f"Saved step {step + 1}. {CARRY_ON}")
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
            record["validation_mae"] = error = self.validate(self._variables)
            if not math.isfinite(error):
                raise self._diverged(f"The validation error became {error} at step {self._step}")
            if self.plan.keep_best and all(error < r["validation_mae"] for r in progress.history):
                progress.best = None  # so that two are never held at once
                progress.best = _copied(first_copy(progress.state.variables))
        progress.history.append(record)
        progress.loss_sum = 0.0
        self._monitor.epoch_done(self._step, record)

    def _save(self) -> None:
        with self._pacing.saving():
            # A finite loss vouches only for the weights before its own update.
            if not _all_finite(first_copy(self._progress.state.params)):
                raise self._diverged(f"The weights became NaN or infinite at step {self._step}")
            self._monitor.flush()
            self._checkpoints.save(self._progress)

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
def _copied(variables: Variables) -> Variables:
    """On the device: a trip to the host would take a tenth of an accelerator's epoch."""
    return jax.tree.map(jax.numpy.copy, variables)


@jax.jit
def _all_finite(params: Variables) -> jax.Array:
    return jax.numpy.stack([jax.numpy.isfinite(x).all() for x in jax.tree.leaves(params)]).all()
