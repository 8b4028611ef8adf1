"""FairFace: photos, and tables of their age groups. It has no identities."""

import re
from pathlib import Path

from odr_jax.constants import FACE, TEST, TRAIN
from odr_jax.data.dataset import Sample
from odr_jax.data.labels import is_date
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError
from odr_jax.inputs import Input
from odr_jax.spreadsheets import read_table

_OFFICIAL = {"fairface_label_train.csv": TRAIN, "fairface_label_val.csv": TEST}
_EXCERPT = "labels.csv"


def read(folder: Path, builder: Builder) -> None:
    tables = [name for name in _OFFICIAL if (folder / name).is_file()] or [_EXCERPT]
    if not (folder / tables[0]).is_file():
        raise InputError(
            f"{folder} is not in the FairFace layout: it lacks {', '.join(_OFFICIAL)} and "
            f"{_EXCERPT}. Give the folder that holds one of them, or name another layout."
        )
    builder.facts["identities_known"] = False
    for table in tables:
        for origin, cells in read_table(folder / table, any_of=["file"], required=["age"]):
            name, columns = cells["file"].replace("\\", "/"), {"race": cells.get("race", "")}
            inputs = {FACE: Input(folder / name)} if name else {}
            split = _OFFICIAL[table] if len(tables) > 1 else ""
            sample = Sample(name or origin, inputs, name, origin=origin, columns=columns)
            builder.add(sample, cells | {"age": _group(cells["age"]), "split": split})


def _group(cell: str) -> str:
    """Only two of the nine groups can have been turned into dates by a spreadsheet."""
    if not is_date(cell):
        return cell
    return "3-9" if re.search(r"\b0?[39]\b", cell) else "10-19"
