"""A CSV file with a row for each sample: the route for any data."""

import os
import unicodedata
from pathlib import Path

from odr_jax.data.labels import Labels, code, is_missing
from odr_jax.data.samples import GEI, MODALITIES, Dataset, Sample, Source
from odr_jax.inputs.silhouettes import SILHOUETTES, FrameFolder
from odr_jax.data.tables import read_table
from odr_jax.errors import InputError

_INPUTS = (*MODALITIES, SILHOUETTES)
_FILES = (*_INPUTS, "landmarks")
_OPTIONAL = {*_FILES, "channel"}
_KNOWN_COLUMNS = {*_OPTIONAL, "id", "subject", "age", "gender", "split"}
_CHANNELS = {"a": 0, "b": 1, "left": 0, "right": 1} | {str(number): number for number in range(64)}


def read(path: Path, labels: Labels) -> Dataset:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but the layout is manifest. "
            "Give the path of the CSV file, or name the folder's layout."
        )
    rows = read_table(path, any_of=_INPUTS, required=[] if labels.ignored else ["age"])
    dataset = Dataset()
    for origin, cells in rows:
        given = {
            name: cell
            for name, cell in cells.items()
            if name in _OPTIONAL and _is_given(path.parent, cell)
        }
        files = {name: given[name].replace("\\", "/") for name in _FILES if name in given}
        paths = {name: _as_stored(path.parent, file) for name, file in files.items()}
        channel = given.get("channel", "")
        described = [
            *(files[name] for name in _INPUTS if name in files),
            *filter(None, [channel]),
        ]
        sample = Sample(
            id=cells.get("id") or "+".join(described) or origin,
            inputs=_inputs(paths),
            subject=cells.get("subject") or None,
            landmarks=paths.get("landmarks"),
            channel=_CHANNELS.get(code(channel)),
            columns={name: cell for name, cell in cells.items() if name not in _KNOWN_COLUMNS},
            origin=origin,
        )
        if channel and sample.channel is None:
            cure = "Write A or B, left or right, or a number counted from 0."
            dataset.problems.append(sample.problem(f'channel "{channel}" is unknown. {cure}'))
        labels.add(dataset, sample, cells)
    return dataset


def _is_given(folder: Path, cell: str) -> bool:
    """R writes NA in an empty cell, but someone's folder may have that name."""
    return bool(cell) and (not is_missing(cell) or os.path.lexists(folder / cell))


def _as_stored(folder: Path, name: str) -> Path:
    """A Mac stores é as an e and an accent, and a spreadsheet as one character."""
    if name.isascii():
        return folder / name
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, map(folder.joinpath, spellings)), folder / name)


def _inputs(paths: dict[str, Path]) -> dict[str, Source]:
    """A row's own GEI, if it has one, spares making another from its silhouettes."""
    walk: dict[str, Source] = {GEI: FrameFolder(paths[SILHOUETTES])} if SILHOUETTES in paths else {}
    return walk | {name: paths[name] for name in MODALITIES if name in paths}
