"""UTKFace: pictures named <age>_<gender>_<race>_<time>.jpg, with no identities."""

from pathlib import Path

from odr_jax.inputs.folders import files_under
from odr_jax.inputs.images import is_image_name
from odr_jax.data.labels import Labels
from odr_jax.data.samples import FACE, FEMALE, MALE, Dataset, Sample

_GENDERS = {"0": MALE, "1": FEMALE}


def read(folder: Path, labels: Labels) -> Dataset:
    dataset = Dataset(identities_known=False)
    for path in files_under(folder, is_image_name):
        name = path.relative_to(folder).as_posix()
        sample = Sample(name, {FACE: path}, subject=name)
        age, *others = path.name.split("_")
        if not (age.isdigit() and len(others) >= 2):
            dataset.problems.append(
                sample.problem("not named <age>_<gender>_<race>_<time>.jpg. Rename or remove it.")
            )
            continue
        # With a field missing there is no telling gender from race.
        gender, race, _ = others if len(others) == 3 else ("", "", "")
        sample.columns = {"race": race}
        labels.add(dataset, sample, {"age": age, "gender": _GENDERS.get(gender, "")})
    return dataset
