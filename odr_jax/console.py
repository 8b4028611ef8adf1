"""Messages and progress bars. They go to standard error, which leaves the output for results."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    """Prints a line without breaking a progress bar."""
    tqdm.write(message, file=sys.stderr)


def progress(iterable: Iterable | None = None, **options: Any) -> tqdm:
    """A bar that stays hidden for quick work, and is redrawn rarely in a log file."""
    interval = 0.5 if sys.stderr.isatty() else 10.0
    return tqdm(
        iterable, file=sys.stderr, leave=False, delay=interval, mininterval=interval, **options
    )
