"""Finds data files in folders as operating systems and archives leave them."""

import os
from collections.abc import Callable
from pathlib import Path


def files_under(folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files at any depth, in order, without hidden ones."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # a link has led back
            folders.clear()
            continue
        visited.add(real)
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        directory = Path(parent)
        found += [directory / name for name in names if not name.startswith(".")]
    return sorted(filter(wanted, found), key=str)
