"""Messages and progress bars. They go to standard error, which leaves the output for results."""

import contextlib
import io
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

_REDRAW_SECONDS, _LOG_SECONDS = 0.5, 30.0
_silent = False


def say(message: str) -> None:
    """Prints a line without breaking a progress bar."""
    if not _silent:
        (tqdm.write if _is_watched() else print)(message, file=sys.stderr)


def progress(iterable: Iterable | None = None, **options: Any) -> tqdm:
    """A bar that stays hidden for quick work. In a log file it is a line now and then."""
    file, seconds = (sys.stderr, _REDRAW_SECONDS) if _is_watched() else (_Lines(), _LOG_SECONDS)
    pace = {"delay": seconds, "mininterval": seconds, "miniters": 1}
    options["disable"] = _silent or options.get("disable", False)
    return tqdm(iterable, file=file, leave=False, **pace, **options)


@contextlib.contextmanager
def silenced(silent: bool = True) -> Iterator[None]:
    """Hides messages and bars, as in all but one of a run's processes."""
    global _silent
    before, _silent = _silent, _silent or silent
    try:
        yield
    finally:
        _silent = before


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class _Lines(io.TextIOBase):
    """Gives each drawing of a bar its own line."""

    def __init__(self) -> None:
        self._file = sys.stderr

    def write(self, text: str) -> int:
        if line := text.replace("\x1b[A", "").strip():
            print(line, file=self._file, flush=True)
        return len(text)
