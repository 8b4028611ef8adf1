"""Stored files: versioned, and written so that a crash never leaves a part of one."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from odr_jax.errors import InputError

FORMAT_VERSION = 2
"""Of run folders and saved models. Every later release must still open every earlier version."""


def cache_root() -> Path:
    """Where work that can be done again is kept."""
    return Path(os.environ.get("ODR_CACHE") or "~/.cache/odr-jax").expanduser()


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error}. Set ODR_CACHE to a folder that can be written.") from error
    return folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds."""
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """`replacing`, for UTF-8 text. A file name that is not valid text is written with escapes."""
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def write_json(path: Path, content: Any) -> None:
    with writing(path) as file:
        file.write(json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def read_versioned(path: Path) -> dict[str, Any]:
    """The other fields of a JSON file whose "format_version" this release can read."""
    fields = read_json(path)
    if not isinstance(fields, dict) or not isinstance(fields.get("format_version"), int):
        raise InputError(f"{path} was not written by odr-jax.")
    if (version := fields.pop("format_version")) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade odr-jax."
        )
    return fields
