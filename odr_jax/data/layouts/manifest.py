"""A CSV file with a row for each sample: the route for any data."""

from pathlib import Path

from odr_jax.data.labels import Labels, code
from odr_jax.data.samples import MODALITIES, Dataset, Sample
from odr_jax.data.tables import read_table
from odr_jax.errors import InputError

_FILES = (*MODALITIES, "landmarks")
_KNOWN_COLUMNS = {*_FILES, "id", "subject", "age", "gender", "split", "channel"}
_CHANNELS = {"a": 0, "b": 1, "left": 0, "right": 1} | {str(number): number for number in range(64)}


def read(path: Path, labels: Labels) -> Dataset:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but the layout is manifest. "
            "Give the path of the CSV file, or name the folder's layout."
        )
    rows = read_table(path, any_of=MODALITIES)
    if rows and not labels.ignored and "age" not in rows[0].cells:
        raise InputError(f"{path} has no age column; it has {', '.join(rows[0].cells)}.")
    dataset = Dataset()
    for origin, cells in rows:
        files = {name: cells[name].replace("\\", "/") for name in _FILES if cells.get(name)}
        paths = {name: path.parent / file for name, file in files.items()}
        channel = cells.get("channel", "")
        described = [
            *(files[name] for name in MODALITIES if name in files),
            *filter(None, [channel]),
        ]
        sample = Sample(
            id=cells.get("id") or "+".join(described) or origin,
            inputs={name: paths[name] for name in MODALITIES if name in paths},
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
