"""Holds back Ctrl-C and SIGTERM until a loop can stop cleanly."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. A second signal acts as it usually would."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        requested.set()
        restore()

    usual = {number: signal.signal(number, request) for number in _SIGNALS}
    try:
        yield requested
    finally:
        restore()
