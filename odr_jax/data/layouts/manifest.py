"""A CSV file with a row for each sample: the route for any data."""

from pathlib import Path

from odr_jax.data.labels import Labels
from odr_jax.data.samples import MODALITIES, Dataset, Sample, Source
from odr_jax.data.tables import read_table
from odr_jax.errors import InputError

_KNOWN_COLUMNS = {*MODALITIES, "id", "subject", "age", "gender", "split"}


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
        files = {name: cells[name].replace("\\", "/") for name in MODALITIES if cells.get(name)}
        inputs: dict[str, Source] = {name: path.parent / file for name, file in files.items()}
        sample = Sample(
            id=cells.get("id") or "+".join(files.values()) or origin,
            inputs=inputs,
            subject=cells.get("subject") or None,
            columns={name: cell for name, cell in cells.items() if name not in _KNOWN_COLUMNS},
            origin=origin,
        )
        labels.add(dataset, sample, cells)
    return dataset
