"""FG-NET: images/001A02.JPG is subject 001 at age 2, with landmarks in points/001a02.pts."""

import re
from pathlib import Path

from odr_jax.constants import FACE
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.inputs import Input
from odr_jax.inputs.folders import files_under
from odr_jax.inputs.images import is_image_name

_NAME = re.compile(r"(?P<subject>\d+)a(?P<age>\d+)[a-z]?", re.IGNORECASE)


def read(folder: Path, builder: Builder) -> None:
    points = files_under(folder, lambda path: path.suffix.lower() == ".pts")
    landmarks = {path.stem.lower(): path for path in points}
    for path in files_under(folder, is_image_name):
        place = path.relative_to(folder).as_posix()
        if name := _NAME.fullmatch(path.stem):
            marks = landmarks.get(path.stem.lower())
            face = Input(path, {"landmarks": marks} if marks else {})
            sample = Sample(path.name, {FACE: face}, name["subject"], origin=place)
            builder.add(sample, {"age": name["age"]})
        else:
            cause = "not named <subject>A<age>.JPG. Rename or remove it, or name another layout."
            builder.refuse(place, cause)
