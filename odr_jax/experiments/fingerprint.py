"""run.json: what a run was started with, and whether another call is the same run."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from odr_jax.configuration.names import flatten
from odr_jax.data.digests import combined_digest
from odr_jax.data.samples import Sample

EPOCHS = "train.epochs"
_REPORTING = ("report.group_by", "report.faces", "report.threshold")
# Fields, and whole sections, that leave the model alone. Files are known by their content.
_FREE = {"data.path", "weights", "sweep", "train.parallel", "train.checkpoint_seconds", *_REPORTING}
_MOVABLE = {"data.noise", "train.init_from"}  # only whether they are set matters
_BEFORE_THE_FIELD = {"network.precision": "float32"}  # where that is not just the default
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
    """Digests of a noise file, of initial weights, or of the user's own module and objective."""
    reporting: str
    """A digest of the data's further columns, and of which ones results are grouped by."""
    fitted: dict[str, Any] | None = None
    """The fit's details, once the model is saved and the results are written."""

    @classmethod
    def of(cls, settings: dict[str, Any], samples: Sequence[Sample]) -> "Record":
        """All but the other inputs, which are known only once the samples are prepared."""
        data = {
            aspect: combined_digest(getattr(sample, field) for sample in samples)
            for aspect, field in _ASPECTS.items()
        }
        reporting = combined_digest([settings["report.group_by"], *(s.columns for s in samples)])
        return cls(settings, data, {}, reporting)

    def config_differences(self, settings: Mapping[str, Any]) -> Iterator[str]:
        for name, was, value in self._model_changes(settings):
            difference = f"{name} was {was} and is now {value}"
            if name != EPOCHS or (value < was and self.fitted is not None):
                yield difference
            elif self.settings["optimizer.schedule"] == "one_cycle":
                yield f"{difference}, but that needs a stepped or constant learning rate"

    def input_differences(self, new: "Record") -> list[str]:
        changed = [aspect for aspect, digest in new.data.items() if digest != self.data[aspect]]
        others = [n for n, d in new.other_inputs.items() if self.other_inputs.get(n, d) != d]
        return (["set of samples"] if "samples" in changed else changed) + others

    def differences_from_peer(self, other: "Record") -> list[str]:
        """What two processes of one run must agree on, and do not."""
        fields = [name for name, _, _ in self._model_changes(other.settings)]
        return fields or self.input_differences(other)

    def reports_like(self, new: "Record") -> bool:
        """Whether the two would write the same result files for the same model."""
        changed = {name for name, _, _ in self._changes(new.settings)}
        return self.reporting == new.reporting and changed.isdisjoint(_REPORTING)

    def _model_changes(self, settings: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        for name, was, value in self._changes(settings):
            moved = name in _MOVABLE and None not in (was, value)
            if not moved and _FREE.isdisjoint([name, name.partition(".")[0]]):
                yield name, was, value

    def _changes(self, settings: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        """A record from an earlier release lacks the newer fields, and counts as their defaults."""
        from odr_jax.configuration.fields import default_config  # prediction lacks ml_collections

        old, new = json.loads(json.dumps([flatten(default_config()) | self.settings, settings]))
        for name, value in new.items():
            as_before = name not in self.settings and (name, value) in _BEFORE_THE_FIELD.items()
            if value != old[name] and not as_before:
                yield name, old[name], value
