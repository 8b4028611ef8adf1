"""run.json: what a run was started with, and whether another call is the same run."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from odr_jax.configuration.fields import NEUTRAL
from odr_jax.configuration.usage import used_settings
from odr_jax.data import Dataset, Sample
from odr_jax.experiments.experiment import Experiment
from odr_jax.storage import combined_digest

EPOCHS = "train.epochs"

_REPORTING = ("report.group_by", "report.faces", "report.threshold")
_FREE = ("data.path", "sweep.", *_REPORTING, *NEUTRAL)  # these need not stay the same
_MOVABLE = {"data.noise", "train.init_from"}  # only whether they are set matters
_PROBE_TOLERANCE = 1e-3  # room for another processor's rounding


@dataclasses.dataclass(frozen=True)
class RunFingerprint:
    settings: dict[str, Any]
    """The fields that the run uses, by dotted name, with those of the user's own parts."""
    data: dict[str, str]
    """A digest of each aspect of the data."""
    other_inputs: dict[str, Any]
    """Digests of a noise file or of weights, and a probe of the user's module and objective."""
    reporting: str
    """A digest of the data's further columns, and of which ones results are grouped by."""
    fitted: dict[str, Any] | None = None
    """The fit's details, once the model is saved and the results are written."""

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        config, dataset = experiment.config, experiment.dataset
        samples = list(dataset)
        return cls(
            used_settings(config, dataset),
            _digests(dataset, samples),
            experiment.other_inputs(),
            combined_digest([config.report.group_by, *(sample.columns for sample in samples)]),
        )

    def config_differences(self, settings: Mapping[str, Any]) -> Iterator[str]:
        for name, was, value in self._model_changes(settings):
            difference = f"{name} was {was} and is now {value}"
            if name != EPOCHS or (value < was and self.fitted is not None):
                yield difference
            elif self.settings["optimizer.schedule"] == "one_cycle":
                yield f"{difference}, but that needs a stepped or constant learning rate"

    def input_differences(self, new: Self) -> list[str]:
        changed = [aspect for aspect, digest in new.data.items() if digest != self.data[aspect]]
        known = self.other_inputs
        others = [n for n, x in new.other_inputs.items() if not _alike(known.get(n, x), x)]
        return (["set of samples"] if "samples" in changed else changed) + others

    def differences_from_peer(self, other: Self) -> list[str]:
        """What two processes of one run must agree on, and do not."""
        fields = [name for name, _, _ in self._model_changes(other.settings)]
        return fields or self.input_differences(other)

    def reports_like(self, new: Self) -> bool:
        """Whether the two would write the same result files for the same model."""
        changed = {name for name, _, _ in self._changes(new.settings)}
        return self.reporting == new.reporting and changed.isdisjoint(_REPORTING)

    def is_as_long(self, new: Self) -> bool:
        return EPOCHS not in {name for name, _, _ in self._changes(new.settings)}

    def _model_changes(self, settings: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        for name, was, value in self._changes(settings):
            moved = name in _MOVABLE and None not in (was, value)
            if not moved and not name.startswith(_FREE):
                yield name, was, value

    def _changes(self, settings: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        """Where only one of the two uses a field, they differ in another that decides that."""
        for name, value in settings.items():
            if self.settings.get(name, value) != value:
                yield name, self.settings[name], value


def _digests(dataset: Dataset, samples: list[Sample]) -> dict[str, str]:
    """Stored runs are known by these, so the text that is hashed can never change."""
    aspects: dict[str, Iterable[object]] = {
        "samples": dataset.ids,
        "files": map(_file_digests, samples),
        "ages": (low if low == high else (low, high) for low, high in dataset.age_bounds.tolist()),
        "genders": (gender or None for gender in dataset.genders),
        "subjects": dataset.subjects,
        "split": (part or None for part in dataset.parts),
    }
    return {name: combined_digest(values) for name, values in aspects.items()}


def _file_digests(sample: Sample) -> dict[str, str]:
    hints = {n: digest for x in sample.inputs.values() for n, digest in x.hint_digests.items()}
    return {name: given.digest for name, given in sample.inputs.items()} | hints


def _alike(old: Any, new: Any) -> bool:
    if isinstance(old, str) or isinstance(new, str) or len(old) != len(new):
        return old == new
    return np.allclose(old, new, _PROBE_TOLERANCE, 1e-6, equal_nan=True)
