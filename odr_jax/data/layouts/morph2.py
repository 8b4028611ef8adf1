"""MORPH Album 2: photos such as Album2/123456_01M25.JPG, and the table that lists them."""

from pathlib import Path, PureWindowsPath

from odr_jax.constants import FACE
from odr_jax.data.dataset import Sample
from odr_jax.data.labels import code
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError
from odr_jax.inputs import Input
from odr_jax.inputs.folders import entries, files_under
from odr_jax.inputs.images import is_image_name
from odr_jax.spreadsheets import read_table

_LABELS = "morph_2008_nonCommercial.csv"
_KEPT_COLUMNS = ("race", "facial_hair", "glasses")  # not the dates: results get shared


def read(folder: Path, builder: Builder) -> None:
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
    for origin, cells in read_table(table, any_of=["photo"], required=["id_num", "age"]):
        photo, subject = PureWindowsPath(cells["photo"]), code(cells["id_num"])
        listed = folder / photo.as_posix()
        found = by_name.get(photo.stem.lower(), [listed])
        sample = Sample(
            id=photo.name or origin,
            inputs={FACE: Input(listed if listed in found else found[0])} if photo.name else {},
            subject=subject.lstrip("0").zfill(6) if subject else "",
            columns={name: cells[name] for name in _KEPT_COLUMNS if name in cells},
            origin=origin,
        )
        builder.add(sample, cells)
