"""UTKFace: pictures named <age>_<gender>_<race>_<time>.jpg, with no identities."""

from pathlib import Path

from odr_jax.constants import FACE, FEMALE, MALE
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.inputs import Input
from odr_jax.inputs.folders import files_under
from odr_jax.inputs.images import is_image_name

_GENDERS = {"0": MALE, "1": FEMALE}


def read(folder: Path, builder: Builder) -> None:
    builder.facts["identities_known"] = False
    for path in files_under(folder, is_image_name):
        name, (age, *others) = path.relative_to(folder).as_posix(), path.name.split("_")
        if not (age.isdigit() and len(others) >= 2):
            builder.refuse(name, "not named <age>_<gender>_<race>_<time>.jpg. Rename or remove it.")
            continue
        # With a field missing there is no telling gender from race.
        gender, race, _ = others if len(others) == 3 else ("", "", "")
        sample = Sample(name, {FACE: Input(path)}, subject=name, columns={"race": race})
        builder.add(sample, {"age": age, "gender": _GENDERS.get(gender, "")})
