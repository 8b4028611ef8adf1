"""Ctrl-C and SIGTERM: both stop a run cleanly, and a loop can hold them back until it has saved."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

CARRY_ON = "Run the same again to carry on."


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Makes SIGTERM act as Ctrl-C does, unless the program has its own use for it."""
    is_free = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        with _handled(signal.default_int_handler, *[signal.SIGTERM] * is_free):
            yield
    except KeyboardInterrupt as interrupt:
        interrupt.args = (str(interrupt) or f"Finished work is kept. {CARRY_ON}",)
        raise


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Yields the signals received so far. The first takes effect when the block ends.

    A second Ctrl-C does not wait. A second SIGTERM does, since launchers pass theirs on.
    """
    received: list[int] = []

    def receive(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with _handled(receive, signal.SIGINT, signal.SIGTERM):
        yield received
    if received:
        signal.raise_signal(received[0])


@contextlib.contextmanager
def _handled(handler: Callable, *numbers: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            # None is a handler from outside Python, which could not be put back.
            if signal.getsignal(number) is not None:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
