"""A fitted ordinal ridge: a linear map for each kind of features, and how to join them."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from odr_jax.registry import FEATURES
from odr_jax.data.samples import MODALITIES, Sample
from odr_jax.data.vectors import extract_all
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Model
from odr_jax.methods.ridge.extraction import Extraction
from odr_jax.methods.uncertainty import Calibration, with_distribution
from odr_jax.ordinal import RankScale
from odr_jax.parallel import chunks, prefetch_map, usable_cores

_CHUNK = 16


@dataclasses.dataclass(frozen=True)
class Blend:
    """How to answer the samples that have one subset of the modalities."""

    age: dict[str, float]
    gender: dict[str, float]
    """The share of each kind of features. Empty if gender was not learnt."""
    gain: float
    prior: Sequence[float]
    """The joined age scores are stretched by `gain` away from this share of older people."""
    calibration: Calibration | None = None

    def __call__(self, scores: Mapping[str, np.ndarray], scale: RankScale) -> Predictions:
        joined = np.sum([w * scores[name][:, :-1] for name, w in self.age.items()], axis=0)
        exceedance = (self.prior + self.gain * (joined - self.prior)).clip(0, 1)
        males = [w * scores[name][:, -1] for name, w in self.gender.items()]
        ages = scale.ranks[np.sum(exceedance > 0.5, axis=1)]  # Eq. 2
        answers = Predictions.of(ages, np.sum(males, axis=0) if males else None)
        answers = with_distribution(answers, exceedance, scale)
        return self.calibration(answers) if self.calibration else answers


@dataclasses.dataclass(repr=False)
class RidgeModel(Model):
    extraction: Extraction
    scale: RankScale
    weights: dict[str, Float[np.ndarray, "length outputs"]]
    biases: dict[str, Float[np.ndarray, " outputs"]]
    blends: dict[str, Blend]
    """By the modalities that a sample has, as in "face+speech"."""

    def __post_init__(self) -> None:
        known = {FEATURES[name] for name in self.weights}
        self.modalities = tuple(name for name in MODALITIES if name in known)
        calibrations = [blend.calibration for blend in self.blends.values()]
        self.coverage = next((c.coverage for c in calibrations if c), None)

    def predict_vectors(self, vectors: Mapping[str, np.ndarray]) -> Predictions:
        """Answers from feature vectors by kind. A zero vector stands for a missing input."""
        scores = {name: vectors[name] @ w + self.biases[name] for name, w in self.weights.items()}
        present = {FEATURES[name]: vectors[name].any(axis=1) for name in self.weights}
        return self.predict_scores(scores, present)

    def predict_scores(
        self, scores: Mapping[str, np.ndarray], present: Mapping[str, Any]
    ) -> Predictions:
        """Answers from each kind's scores, by the modalities that are present in each sample."""
        rows = zip(*(present[name] for name in self.modalities), strict=True)
        # A sample with no input at all is reported as a problem, and its answer is not shown.
        subsets = np.array([subset_name(np.compress(row, self.modalities)) for row in rows])
        subsets = np.where(subsets == "", self.modalities[0], subsets)
        parts = [
            blend({name: x[subsets == subset] for name, x in scores.items()}, self.scale)
            for subset, blend in self.blends.items()
        ]
        order = np.concatenate([np.flatnonzero(subsets == subset) for subset in self.blends])
        return Predictions.concatenate(parts)[np.argsort(order)]

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        extractors = self.extraction.extractors(list(self.weights), screened=not labelled)
        answer = functools.partial(self._answer_chunk, extractors)
        return prefetch_map(answer, chunks(samples, _CHUNK), usable_cores())

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields, arrays = self.extraction.export()
        fields |= {
            "scale": dataclasses.asdict(self.scale),
            "blends": {subset: dataclasses.asdict(blend) for subset, blend in self.blends.items()},
        }
        for part in ("weights", "biases"):
            arrays |= {f"{part}/{name}": x for name, x in getattr(self, part).items()}
        return fields, arrays

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        weights, biases = (
            {name: arrays[f"{part}/{name}"] for name in FEATURES if f"{part}/{name}" in arrays}
            for part in ("weights", "biases")
        )
        blends = {
            subset: Blend(**b | {"calibration": Calibration.from_json(b["calibration"])})
            for subset, b in fields["blends"].items()
        }
        scale = RankScale(**fields["scale"])
        return cls(Extraction.restore(fields, arrays), scale, weights, biases, blends)

    def __repr__(self) -> str:
        ranks = self.scale.ranks
        return f"<Ordinal ridge: {', '.join(self.weights)}, ages {ranks[0]:g} to {ranks[-1]:g}>"

    def _answer_chunk(self, extractors: Mapping[str, Any], samples: Sequence[Sample]) -> Answered:
        vectors, faceless, faults = extract_all(samples, extractors)
        problems = self.lacking(samples) | faults
        return Answered(samples, self.predict_vectors(vectors), problems, faceless)


def subset_name(modalities: Any) -> str:
    return "+".join(modalities)
