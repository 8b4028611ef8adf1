"""run.json: what a run was started with, and whether another call is the same run."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from odr_jax.data.digests import combined_digest
from odr_jax.data.samples import Sample

EPOCHS = "train.epochs"
_REPORTING = ("report.group_by", "report.faces", "report.threshold")
# Fields that leave the model alone. Data is known by its content, wherever it lies.
_FREE_FIELDS = {"data.path", "train.parallel", "train.checkpoint_seconds", *_REPORTING}
_ASPECTS = {
    "samples": "id",
    "files": "digests",
    "ages": "age",
    "genders": "gender",
    "subjects": "subject",
    "split": "split",
}


@dataclasses.dataclass(frozen=True)
class Record:
    settings: dict[str, Any]
    """The config by dotted name. config.json is a copy for people, who may edit it."""
    data: dict[str, str]
    """A digest of each aspect of the data."""
    other_inputs: dict[str, str]
    """Digests of a noise file, or of the user's own module and objective."""
    reporting: str
    """A digest of what shapes the result files, but not the model."""
    fitted: dict[str, Any] | None = None
    """The fit's details, once the model is saved and the results are written."""

    @classmethod
    def of(
        cls, settings: dict[str, Any], samples: Sequence[Sample], other_inputs: dict[str, str]
    ) -> "Record":
        data = {
            aspect: combined_digest(getattr(sample, field) for sample in samples)
            for aspect, field in _ASPECTS.items()
        }
        reporting = combined_digest([*map(settings.get, _REPORTING), *(s.columns for s in samples)])
        return cls(settings, data, other_inputs, reporting)

    def config_differences(self, settings: Mapping[str, Any]) -> Iterator[str]:
        for name, value in json.loads(json.dumps(settings)).items():
            was = self.settings.get(name, value)
            if was == value or name in _FREE_FIELDS:
                continue
            difference = f"{name} was {was} and is now {value}"
            if name != EPOCHS or (value < was and self.fitted is not None):
                yield difference
            elif self.settings["optimizer.schedule"] != "constant":
                yield f"{difference}, but that needs a constant learning rate"

    def input_differences(self, new: "Record") -> list[str]:
        changed = [aspect for aspect, digest in new.data.items() if digest != self.data[aspect]]
        others = [n for n, d in new.other_inputs.items() if self.other_inputs.get(n, d) != d]
        return (["set of samples"] if "samples" in changed else changed) + others
