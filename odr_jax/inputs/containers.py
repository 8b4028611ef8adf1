"""Opens recordings and videos in FFmpeg, which may read nothing but the file."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av

from odr_jax.errors import InputError


@contextlib.contextmanager
def opened(
    path: Path,
    formats: str,
    kind: str,
    cure: str,
    check: Callable[[Path, BinaryIO], None] = lambda *_: None,
) -> Iterator[Any]:
    """A container. Failing to read it, within the block too, raises an `InputError`.

    Args:
        formats: Only those that hold their own streams: a playlist would open what it lists.
        kind: What the file should be, for the message, which ends in `cure`.
        check: Sees the file before FFmpeg does, and leaves it at its start.
    """
    options = {"format_whitelist": formats, "protocol_whitelist": "none"}
    try:
        with path.open("rb") as file:
            if not file.peek(1):
                raise InputError(f"{path} is empty. Replace it with a recording.")
            check(path, file)
            with av.open(file, "r", container_options=options) as container:
                yield container
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Correct the path.") from error
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} cannot be read as {kind} ({cause}). {cure}") from error
