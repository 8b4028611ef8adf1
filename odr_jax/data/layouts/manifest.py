"""A table with a row for each sample: the route for any data."""

import contextlib
import functools
import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path

from odr_jax.constants import FACE, SPEECH
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError
from odr_jax.inputs import Input, Modality
from odr_jax.inputs.folders import entries
from odr_jax.inputs.modality import VIDEO_SUFFIXES, is_video
from odr_jax.registry import MODALITIES
from odr_jax.spreadsheets import TABLE_SUFFIXES, NoHeaderError, Row, is_missing, read_table

NAMES = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES]
"""Of the one that a folder stands for, in any letter case."""

_VIDEO = "video"
_LABELS = ("subject", "age", "gender", "split")
_GIVEN_NAMES = ("Na", "Nan")
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+[1-9]\d+", re.IGNORECASE)  # R writes 100000 as 1e+05


def read(path: Path, builder: Builder) -> None:
    path = _in_folder(path) if path.is_dir() else path
    hints = [column for entry in MODALITIES.values() for column in entry.hints]
    known = {"id", *_LABELS, *_file_columns(), *hints}
    used = known if builder.labelled else known - set(_LABELS)
    rows, files = _rows(path, ["age"] * builder.labelled, used)
    for origin, cells in rows:
        given = {
            name: _as_path(cells[name])
            for name in (*files, *hints)
            if _is_given(path.parent, cells.get(name, ""))
        }
        if FACE in given and SPEECH in given:
            given.pop(_VIDEO, None)
        name, subject = (_name(cells.get(column, "")) for column in ("id", "subject"))
        if builder.labelled and _ROUNDED.fullmatch(subject):
            cure = "Format the column as text, and type it again."
            builder.refuse(origin, f'subject "{subject}" is a number that has lost digits. {cure}')
        try:
            inputs = _inputs(given, path.parent)
        except InputError as error:
            builder.refuse(origin, error)
            continue
        # What picks a person from a file is part of the name; a file that only helps is not.
        picks = {n for x in inputs.values() for n, h in x.hints.items() if not isinstance(h, Path)}
        described = [column for column in given if column in files or column in picks]
        name = name or "+".join(given[column] for column in described) or origin
        others = {column: cell for column, cell in cells.items() if column not in known}
        sample = Sample(name, inputs, subject, origin=origin, columns=others)
        builder.add(sample, cells)


def labels_in(folder: Path) -> Path | None:
    """The folder's manifest of ages. A file of that name may also list checksums."""
    for path in _named_as_one(folder):
        with contextlib.suppress(NoHeaderError):
            _rows(path, ["age"])
            return path
    return None


def _rows(
    path: Path, required: Collection[str], optional: Collection[str] = ()
) -> tuple[list[Row], list[str]]:
    """And the columns that hold inputs. One named "video" may only say where those came from."""
    read = functools.partial(read_table, path, required=required, optional=optional)
    files = _file_columns()
    try:
        rows = read([*files, _VIDEO])
    except InputError as error:
        try:
            rows = read(files)  # the fault may lie in a column that is of no concern
        except NoHeaderError:
            raise error from None
    if not rows or _VIDEO not in rows[0].cells:
        return rows, files
    named = (_as_stored(path.parent, _as_path(row.cells[_VIDEO])) for row in rows)
    videos, alone = filter(is_video, named), rows[0].cells.keys().isdisjoint(files)
    if any(alone or os.path.isfile(file) for file in videos):  # noqa: PTH113
        return rows, [*files, _VIDEO]
    try:
        return read(files), files
    except NoHeaderError as error:
        kinds = ", ".join(VIDEO_SUFFIXES)
        raise NoHeaderError(f"{error} Its video column names no file that is {kinds}.") from error


def _as_path(cell: str) -> str:
    return cell.strip('"').replace("\\", "/")  # as from Windows' "Copy as path"


def _file_columns() -> list[str]:
    return [*MODALITIES, *(name for entry in MODALITIES.values() for name in entry.columns[1:])]


def _named_as_one(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.name.lower() in NAMES]


def _in_folder(folder: Path) -> Path:
    if not (found := _named_as_one(folder)):
        raise NoHeaderError(
            f"The layout of {folder} is not recognised. Give the path of its manifest, or name "
            "its layout: --config.data.layout, --layout or layout=."
        )
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise InputError(f"{folder} holds {names}. Give the path of one.")
    return found[0]


def _name(cell: str) -> str:
    return "" if is_missing(cell) and cell not in _GIVEN_NAMES else cell


def _inputs(given: Mapping[str, str], folder: Path) -> dict[str, Input]:
    """Of a modality's columns, the first that is filled is used: a GEI spares making another.

    A video fills the cells that are empty, as far as it has those streams.
    """
    inputs, locate = {}, functools.partial(_as_stored, folder)
    if _VIDEO in given:
        from odr_jax.inputs import video  # brings FFmpeg, which gait does without

        if not is_video(file := locate(given[_VIDEO])):
            cure = f"Give a file that is {', '.join(VIDEO_SUFFIXES)}, or leave the cell empty."
            raise InputError(f'"{given[_VIDEO]}" is no video. {cure}')
        given = {**dict.fromkeys(video.modalities_of(file), given[_VIDEO]), **given}
    for name, entry in MODALITIES.items():
        if column := next(filter(given.__contains__, entry.columns), None):
            kind = Modality.named(name)
            inputs[name] = kind.from_value(locate(given[column]), column)
            cells = {hint: given[hint] for hint in entry.hints if hint in given}
            inputs[name].hints = kind.read_hints(cells, locate)
    return inputs


def _is_given(folder: Path, cell: str) -> bool:
    """R writes NA in an empty cell, but someone's folder may have that name."""
    return cell not in ("", ".") and (not is_missing(cell) or os.path.lexists(folder / cell))


def _as_stored(folder: Path, name: str) -> Path:
    """A Mac stores é as an e and an accent, and a spreadsheet as one character."""
    if name.isascii():
        return folder / name
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, map(folder.joinpath, spellings)), folder / name)
