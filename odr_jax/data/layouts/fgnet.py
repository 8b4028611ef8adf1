"""FG-NET: images/001A02.JPG is subject 001 at age 2, with landmarks in points/001a02.pts."""

import re
from pathlib import Path

from odr_jax.inputs.folders import files_under
from odr_jax.inputs.images import is_image_name
from odr_jax.data.labels import Labels
from odr_jax.data.samples import FACE, Dataset, Sample

_NAME = re.compile(r"(?P<subject>\d+)a(?P<age>\d+)[a-z]?", re.IGNORECASE)


def read(folder: Path, labels: Labels) -> Dataset:
    points = files_under(folder, lambda path: path.suffix.lower() == ".pts")
    landmarks = {path.stem.lower(): path for path in points}
    dataset = Dataset()
    for path in files_under(folder, is_image_name):
        place = path.relative_to(folder).as_posix()
        sample = Sample(path.name, {FACE: path}, origin=place)
        if name := _NAME.fullmatch(path.stem):
            sample.subject, sample.landmarks = name["subject"], landmarks.get(path.stem.lower())
            labels.add(dataset, sample, {"age": name["age"]})
        else:
            cause = "not named <subject>A<age>.JPG. Rename or remove it, or name another layout."
            dataset.problems.append(sample.problem(cause))
    return dataset
