"""Finds data files in folders as operating systems and archives leave them."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")


def files_under(folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files at any depth, in order, without hidden ones."""
    found = (parent / name for parent, names in folders_under(folder) for name in names)
    return sorted(filter(wanted, found), key=str)


def folders_under(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """This folder and then those below it, each with the names of its files, in order."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # a link has led back
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        yield Path(parent), sorted(filter(_is_visible, names))


def entries(folder: Path) -> list[Path]:
    """The files and folders directly in a folder, in order, without hidden ones."""
    return sorted((path for path in folder.iterdir() if _is_visible(path.name)), key=str)


def is_empty(folder: Path, names: Sequence[str]) -> bool:
    """Whether a folder with these files holds nothing, as a failed copy or extraction leaves it."""
    return not names and not entries(folder)


def suffix_of(path: Path | str) -> str:
    """In lower case. It takes plain names too, which are much cheaper to list than paths."""
    _, dot, extension = (path.name if isinstance(path, Path) else path).rpartition(".")
    return f".{extension.lower()}" if dot else ""


def _is_visible(name: str) -> bool:
    return not name.startswith(_HIDDEN)
