"""When a checkpoint is worth its time."""

import contextlib
import time
from collections.abc import Iterator

_SHARE = 0.03  # the most of a run's time that checkpoints at epoch ends may take
_BYTES_PER_SECOND = 5e8  # a guess, until a checkpoint has been timed


class Pacing:
    """At least every `seconds`, and at the end of an epoch if that costs little."""

    def __init__(self, seconds: float, state_bytes: int) -> None:
        self._seconds, self._cost = seconds, state_bytes / _BYTES_PER_SECOND
        self._saved_at = time.perf_counter()

    def due(self, epoch_ends: bool) -> bool:
        elapsed = time.perf_counter() - self._saved_at
        return elapsed >= self._seconds or (epoch_ends and self._cost <= _SHARE * elapsed)

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._saved_at = time.perf_counter()
        self._cost = self._saved_at - started
