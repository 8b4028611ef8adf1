"""MORPH Album 2: photos such as Album2/123456_01M25.JPG, and the table that lists them."""

from pathlib import Path, PureWindowsPath

from odr_jax.inputs.folders import entries, files_under
from odr_jax.inputs.images import is_image_name
from odr_jax.data.labels import Labels, code
from odr_jax.data.samples import FACE, Dataset, Sample
from odr_jax.data.tables import read_table
from odr_jax.errors import InputError

_LABELS = "morph_2008_nonCommercial.csv"
_KEPT_COLUMNS = ("race", "facial_hair", "glasses")  # not the dates: results get shared


def read(folder: Path, labels: Labels) -> Dataset:
    table = next((p for p in entries(folder) if p.name.lower() == _LABELS.lower()), None)
    if table is None:
        raise InputError(
            f"{folder} is not in the MORPH II layout: it lacks {_LABELS}. "
            "Give the folder that holds it and Album2, or name another layout."
        )
    # The table's letter case and folders often differ from those of the unpacked files.
    by_name: dict[str, list[Path]] = {}
    for path in files_under(folder, is_image_name):
        by_name.setdefault(path.stem.lower(), []).append(path)
    dataset = Dataset()
    for origin, cells in read_table(table, any_of=["photo"], required=["id_num", "age"]):
        photo, subject = PureWindowsPath(cells["photo"]), code(cells["id_num"])
        listed = folder / photo.as_posix()
        found = by_name.get(photo.stem.lower(), [listed])
        sample = Sample(
            id=photo.name or origin,
            inputs={FACE: listed if listed in found else found[0]} if photo.name else {},
            subject=subject.lstrip("0").zfill(6) if subject else None,
            columns={name: cells[name] for name in _KEPT_COLUMNS if name in cells},
            origin=origin,
        )
        labels.add(dataset, sample, cells)
    return dataset
