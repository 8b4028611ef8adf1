"""The saved form of both SVM methods: every step after the features is linear, so one map."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from odr_jax.data.samples import Sample
from odr_jax.data.vectors import Extractor, extract_all
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Model
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.head import Head
from odr_jax.parallel import chunks, prefetch_map, usable_cores

AGE, GENDER = "age", "gender"
Heads = dict[tuple[tuple[str, ...], str], Head]
"""By the modalities that a sample has, and by task. Each takes those features joined in order."""

_CHUNK = 32


@dataclasses.dataclass(repr=False)
class LinearModel(Model):
    modalities: tuple[str, ...]
    alignment: str
    age_range: tuple[float, float]
    """Of the training samples. A regression is kept inside it."""
    intervals: Intervals
    heads: Heads

    def predict_vectors(self, vectors: Mapping[str, np.ndarray]) -> Predictions:
        """Answers from feature vectors by modality. A zero vector stands for a missing input."""
        present = np.stack([vectors[name].any(axis=1) for name in self.modalities], axis=1)
        ages, males = np.full((2, len(present)), np.nan)
        for (subset, task), head in self.heads.items():
            rows = (present == np.isin(self.modalities, subset)).all(axis=1)
            inputs = np.hstack([vectors[name][rows] for name in subset])
            if task == GENDER:
                males[rows] = -head.margins(inputs)[:, 0]
            elif head.classes is None:
                ages[rows] = np.clip(head(inputs), *self.age_range)
            else:
                ages[rows] = self.intervals.years[head(inputs).astype(int)]
        has_gender = any(task == GENDER for _, task in self.heads)
        return Predictions.of(ages, males if has_gender else None).with_cuts(self.intervals.cuts)

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        answer = functools.partial(self._answer_chunk, labelled=labelled)
        return prefetch_map(answer, chunks(samples, _CHUNK), usable_cores())

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {name: getattr(self, name) for name in ("modalities", "alignment", "age_range")}
        return fields, vars(self.intervals) | {
            f"{'+'.join(subset)}/{task}/{part}": array
            for (subset, task), head in self.heads.items()
            for part, array in head._asdict().items()
            if array is not None
        }

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        heads: Heads = {}
        for path in (key.removesuffix("/bias") for key in arrays if key.endswith("/bias")):
            subset, task = path.split("/")
            weights, bias = arrays[f"{path}/weights"], arrays[f"{path}/bias"]
            heads[tuple(subset.split("+")), task] = Head(
                weights, bias, arrays.get(f"{path}/classes")
            )
        modalities, intervals = (
            tuple(fields["modalities"]),
            Intervals(arrays["cuts"], arrays["years"]),
        )
        return cls(modalities, fields["alignment"], fields["age_range"], intervals, heads)

    def __repr__(self) -> str:
        youngest, oldest = self.age_range
        return f"<Linear SVMs: {' and '.join(self.modalities)}, ages {youngest:g} to {oldest:g}>"

    def _answer_chunk(self, samples: Sequence[Sample], labelled: bool) -> Answered:
        extractors = {
            n: Extractor(n, self.alignment, screened=not labelled) for n in self.modalities
        }
        vectors, faceless, faults = extract_all(samples, extractors)
        return Answered(
            samples, self.predict_vectors(vectors), self.lacking(samples) | faults, faceless
        )
