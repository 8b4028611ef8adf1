"""What a run shows as it trains: a progress bar, a line an epoch, and a TensorBoard log."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from odr_jax import console
from odr_jax.constants import VALIDATION_ERRORS

_BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
_CURVES = ("loss", *VALIDATION_ERRORS, "samples_per_second", "data_wait")
_FLUSH_SECONDS = 10


class Monitor:
    """Without a folder it keeps no log."""

    def __init__(self, folder: Path | None, step: int, steps_per_epoch: int, epochs: int) -> None:
        self._steps_per_epoch, self._epochs = steps_per_epoch, epochs
        self._events, self._flushed_at = None, time.monotonic()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            # Not `SummaryWriter`, whose thread dies on a full disk and leaves its caller hanging.
            self._events = EventsWriter(str(folder.absolute() / "events"), f".{step:09d}")
        # This hides what a killed run logged after its last checkpoint.
        self._log(step + 1, session_log=SessionLog(status=SessionLog.START))
        self._bar = console.progress(
            total=steps_per_epoch * epochs, initial=step, bar_format=_BAR, smoothing=0.05
        )
        self._validation = ""
        self.start_epoch()

    def start_epoch(self) -> None:
        self._started, self._samples, self._waited = time.perf_counter(), 0, 0.0

    def wait_for(self, batches: Iterator) -> Any:
        asked = time.perf_counter()
        batch = next(batches)
        self._waited += time.perf_counter() - asked
        return batch

    def speed(self) -> dict[str, float]:
        """Samples a second, and the share of the time spent waiting for data, in this epoch."""
        seconds = time.perf_counter() - self._started
        return {"samples_per_second": self._samples / seconds, "data_wait": self._waited / seconds}

    def step_done(self, step: int, loss: float, samples: int) -> None:
        self._samples += samples
        self._log(step + 1, summary=scalar("batch_loss", loss))
        rate = self.speed()["samples_per_second"]
        self._bar.desc = f"Epoch {step // self._steps_per_epoch + 1}/{self._epochs}"
        self._bar.postfix = f"loss {loss:.3f}{self._validation}, {rate:.0f} samples/s"
        self._bar.update()

    def epoch_done(self, step: int, record: dict[str, float]) -> None:
        for name in record.keys() & _CURVES:
            self._log(step, summary=scalar(name, record[name]))
        for name in record.keys() & VALIDATION_ERRORS:
            self._validation = f", {VALIDATION_ERRORS[name]} {record[name]:.2f}"
        console.say(
            f"Epoch {record['epoch']}/{self._epochs}: loss {record['loss']:.3f}{self._validation}, "
            f"{record['samples_per_second']:.0f} samples/s, "
            f"{record['data_wait']:.1%} of the time waiting for data"
        )

    def flush(self) -> None:
        if self._events:
            self._events.flush()
        self._flushed_at = time.monotonic()

    def close(self) -> None:
        self._bar.close()
        if self._events:
            self._events.close()

    def _log(self, step: int, **content: Any) -> None:
        if self._events:
            self._events.write_event(Event(wall_time=time.time(), step=step, **content))
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()
