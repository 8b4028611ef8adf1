"""What a run shows as it trains: a progress bar, a line an epoch, and a TensorBoard log."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from odr_jax import console
from odr_jax.training.curves import Curves

_BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
_CURVES = ("loss", "validation_mae", "samples_per_second", "data_wait")


class Monitor:
    """Without a folder it keeps no log."""

    def __init__(self, folder: Path | None, step: int, steps_per_epoch: int, epochs: int) -> None:
        self._steps_per_epoch, self._epochs = steps_per_epoch, epochs
        self._log = Curves(folder, step) if folder else None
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
        if self._log:
            self._log.add("batch_loss", loss, step + 1)
        rate = self.speed()["samples_per_second"]
        self._bar.desc = f"Epoch {step // self._steps_per_epoch + 1}/{self._epochs}"
        self._bar.postfix = f"loss {loss:.3f}{self._validation}, {rate:.0f} samples/s"
        self._bar.update()

    def epoch_done(self, step: int, record: dict[str, float]) -> None:
        if self._log:
            for name in record.keys() & _CURVES:
                self._log.add(name, record[name], step)
        if "validation_mae" in record:
            self._validation = f", validation MAE {record['validation_mae']:.2f}"
        console.say(
            f"Epoch {record['epoch']}/{self._epochs}: loss {record['loss']:.3f}{self._validation}, "
            f"{record['samples_per_second']:.0f} samples/s, "
            f"{record['data_wait']:.1%} of the time waiting for data"
        )

    def flush(self) -> None:
        if self._log:
            self._log.flush()

    def close(self) -> None:
        self._bar.close()
        if self._log:
            self._log.close()
