"""Fits the ordinal ridge. One pass of leaving each person out gives all that has to be chosen."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax.registry import ENCODERS, FEATURES
from odr_jax.data.crops import learn_format
from odr_jax.data.samples import Sample, ages_of, males_of
from odr_jax.data.vector_cache import cached_vectors
from odr_jax.data.vectors import Noise, extract_all
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import Predictions
from odr_jax.data.splits import linked_groups
from odr_jax.methods.interface import Fitted, Method, Rows, subsets
from odr_jax.methods.pictures import inspected
from odr_jax.methods.ridge import fusion
from odr_jax.methods.ridge.extraction import Extraction
from odr_jax.methods.ridge.model import Blend, RidgeModel, subset_name
from odr_jax.methods.ridge.solving import Features, Labels, Solved
from odr_jax.methods.uncertainty import Calibration
from odr_jax.ordinal import RankScale

_FEWEST_PEOPLE = 3


@dataclasses.dataclass(frozen=True)
class Described:
    features: dict[str, Features]
    labels: Labels
    extraction: Extraction


class RidgeMethod(Method[Described]):
    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        wanted = config.ridge.features
        self._kinds = [name for name in FEATURES if name in wanted and FEATURES[name] in modalities]
        if not self._kinds:
            suited = [name for name, modality in FEATURES.items() if modality in modalities]
            raise InputError(
                f"The data has {' and '.join(modalities)}, and ridge.features has only "
                f"{', '.join(wanted)}. Add any of {', '.join(suited)}."
            )
        used = {FEATURES[name] for name in self._kinds}
        super().__init__(config, tuple(name for name in modalities if name in used))
        self._noise = Noise.of(config.data, self.modalities)

    def prepare(self, samples: Sequence[Sample]) -> Described:
        data, encoders = self.config.data, {name: self._params(name) for name in self._digests}
        extraction = Extraction(data.alignment, self.config.ridge.mirror, encoders, self._digests)
        extractors = extraction.extractors(self._kinds, self._noise)
        vectors, self.faceless, problems = extract_all(samples, extractors, cached_vectors)
        raise_if_any(list(problems.values()))
        features = {name: Features(x) for name, x in vectors.items()}
        for name, extractor in extractors.items():
            if extractor.image:  # this frames only new pictures, so no test figure depends on it
                rows = inspected(np.flatnonzero(features[name].present))
                extraction.images[name] = learn_format([samples[r] for r in rows], extractor.image)
        labels = Labels(ages_of(samples), males_of(samples), linked_groups(samples))
        return Described(features, labels, extraction)

    def check(self, prepared: Described, train: Rows, validation: Rows) -> None:
        rows = np.union1d(train, validation)
        RankScale.from_ages(prepared.labels.ages[rows], **self.config.scale)
        for name, features in prepared.features.items():
            if len(set(prepared.labels.people[rows[features.present[rows]]])) < _FEWEST_PEOPLE:
                raise InputError(
                    f"Fewer than {_FEWEST_PEOPLE} training subjects have {FEATURES[name]}. "
                    "Add people, or leave it out of data.modalities."
                )

    def other_inputs(self, prepared: Described, train: Rows) -> dict[str, str]:
        noise = {"noise file": self._noise.digest} if self._noise else {}
        return noise | {f"{name} weights": digest for name, digest in self._digests.items()}

    def fit(self, prepared: Described, train: Rows, validation: Rows, folder: Path) -> Fitted:
        """Everyone is held apart in turn, so the validation part is simply more people."""
        rows, labels = np.union1d(train, validation), prepared.labels
        scale = RankScale.from_ages(labels.ages[rows], **self.config.scale)
        solved = {
            name: features.solve(rows[features.present[rows]], labels, scale)
            for name, features in prepared.features.items()
        }
        blends, errors = {}, {}
        for subset in subsets(self.modalities):
            parts = {name: x for name, x in solved.items() if FEATURES[name] in subset}
            blends[subset], errors[subset] = self._blend(parts, labels, scale)
            calibrated = [part for part in subsets(subset) if blends[part].calibration]
            if calibrated and subset not in calibrated:  # too few people have all of these
                blends[subset] = blends[min(calibrated, key=errors.__getitem__)]
        named = {subset_name(subset): blend for subset, blend in blends.items()}
        weights = {name: x.weights for name, x in solved.items()}
        biases = {name: x.bias for name, x in solved.items()}
        model = RidgeModel(prepared.extraction, scale, weights, biases, named)
        present = {FEATURES[name]: x.present[rows] for name, x in prepared.features.items()}
        left_out = model.predict_scores({n: x.left_out[rows] for n, x in solved.items()}, present)
        chosen = {f"penalties for {name}": x.penalties for name, x in solved.items()}
        details = {
            "validation_mae": float(np.abs(left_out.age - labels.ages[rows]).mean()),
            "chosen": chosen | {f"gain for {name}": blend.gain for name, blend in named.items()},
            "fusion": {n: {"age": b.age, "gender": b.gender} for n, b in named.items()},
        }
        return Fitted(model, details)

    def predict(self, model: RidgeModel, prepared: Described, rows: Rows) -> Predictions:
        return model.predict_vectors({n: x.vectors[rows] for n, x in prepared.features.items()})

    def _blend(
        self, solved: dict[str, Solved], labels: Labels, scale: RankScale
    ) -> tuple[Blend, float]:
        """From the left-out scores of the samples that have all these features; and their MAE."""
        scores = np.stack([x.left_out for x in solved.values()])
        rows = ~np.isnan(scores[:, :, 0]).any(axis=0)
        scores, ages, males = scores[:, rows], labels.ages[rows], labels.males[rows]
        targets = (ages[:, None] > scale.thresholds).astype(np.float32)
        shares, gender = fusion.shares(scores[:, :, :-1], targets), {}
        gain, prior = 1.0, np.zeros(scale.count - 1)
        if len(ages):  # nobody need have all the modalities
            gain = fusion.gain(np.tensordot(shares, scores[:, :, :-1], 1), targets)
            prior = targets.mean(axis=0)
        fitted = ~np.isnan([x.left_out[:, 0] for x in solved.values()])
        if all({0.0, 1.0} <= set(labels.males[own]) for own in fitted):
            known = ~np.isnan(males)
            by_sign = fusion.shares(scores[:, known, -1:], 2 * males[known, None] - 1)
            gender = dict(zip(solved, by_sign.tolist(), strict=True))
        age = dict(zip(solved, shares.tolist(), strict=True))
        blend = Blend(age, gender, gain, prior.tolist())
        raw = blend(dict(zip(solved, scores, strict=True)), scale)
        calibration = Calibration.fit(raw, ages, self.config.range.coverage)
        error = float(np.abs(raw.age - ages).mean()) if len(ages) else np.inf
        return dataclasses.replace(blend, calibration=calibration), error

    @functools.cached_property
    def _digests(self) -> dict[str, str]:
        from odr_jax import pretrained  # brings Flax

        digests, missing = {}, []
        for name in (name for name in self._kinds if name in ENCODERS):
            try:
                digests[name] = pretrained.digest(name, self.config.weights[name])
            except InputError as error:
                missing.append(str(error))
        raise_if_any(missing)
        return digests

    def _params(self, name: str) -> Any:
        from odr_jax import pretrained

        return pretrained.params(name, self.config.weights[name], depth=max(ENCODERS[name]))
