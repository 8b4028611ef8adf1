"""All-Age-Faces: 00000A02.jpg is person 0 at age 2, and the lower numbers are the female ones."""

import re
from pathlib import Path

from odr_jax.constants import FACE, FEMALE, MALE, TEST
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.inputs import Input
from odr_jax.inputs.folders import files_under
from odr_jax.inputs.images import is_image_name
from odr_jax.spreadsheets import read_text

_NAME = re.compile(r"(?P<serial>\d{5})a(?P<age>\d+)", re.IGNORECASE)
_LAST_FEMALE = 7380
_PHOTOS, _HELD_OUT = "original images", "image sets/val.txt"


def read(folder: Path, builder: Builder) -> None:
    listed = read_text(folder / _HELD_OUT) if (folder / _HELD_OUT).is_file() else ""
    tested = {name["serial"] for name in _NAME.finditer(listed)}
    for path in files_under(
        folder / _PHOTOS if (folder / _PHOTOS).is_dir() else folder, is_image_name
    ):
        place = path.relative_to(folder).as_posix()
        if not (name := _NAME.fullmatch(path.stem)):
            builder.refuse(place, "not named <serial>A<age>.jpg. Rename or remove it.")
            continue
        serial, split = name["serial"], TEST if name["serial"] in tested else ""
        gender = FEMALE if int(serial) <= _LAST_FEMALE else MALE
        sample = Sample(path.name, {FACE: Input(path)}, serial, origin=place)
        builder.add(sample, {"age": name["age"], "gender": gender, "split": split})
