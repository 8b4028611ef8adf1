"""The random model of Pantraki et al.: answers drawn from the training labels' frequencies."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from odr_jax.data.digests import combined_digest
from odr_jax.data.samples import MALE, Sample, ages_of
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Answered, Fitted, Method, Model, Rows
from odr_jax.methods.intervals import Intervals


@dataclasses.dataclass
class RandomModel(Model):
    """It never opens an input. A draw depends on the seed and the sample's id alone."""

    modalities: tuple[str, ...]
    seed: int
    male_share: float | None
    intervals: Intervals
    shares: np.ndarray

    def stream(self, samples: Sequence[Sample], labelled: bool = False) -> Iterator[Answered]:
        keys = (int(combined_digest([self.seed, sample.id]), 16) for sample in samples)
        draws = np.reshape([np.random.default_rng(key).random(2) for key in keys], (-1, 2))
        cumulative = np.cumsum(self.shares)
        years = self.intervals.years[np.digitize(draws[:, 0] * cumulative[-1], cumulative)]
        gender = None if self.male_share is None else self.male_share - draws[:, 1]
        yield Answered(samples, Predictions.of(years, gender).with_cuts(self.intervals.cuts), {})

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {"modalities": self.modalities, "seed": self.seed, "male_share": self.male_share}
        return fields, {"shares": self.shares, **vars(self.intervals)}

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray], **custom: Any) -> Self:
        intervals = Intervals(arrays["cuts"], arrays["years"])
        return cls(**fields, intervals=intervals, shares=arrays["shares"])


class RandomMethod(Method[Sequence[Sample]]):
    def prepare(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        return samples

    def check(self, prepared: Sequence[Sample], train: Rows, validation: Rows) -> None:
        self.fit(prepared, train, validation, Path())

    def fit(
        self, prepared: Sequence[Sample], train: Rows, validation: Rows, folder: Path
    ) -> Fitted:
        samples = [prepared[row] for row in (*train, *validation)]
        ages = ages_of(samples)
        intervals = Intervals.fit(ages, self.config.data)
        shares = np.bincount(intervals.index(ages), minlength=len(intervals.years)) / len(ages)
        males = [sample.gender == MALE for sample in samples if sample.gender]
        male_share = float(np.mean(males)) if males else None
        return Fitted(RandomModel(self.modalities, self.config.seed, male_share, intervals, shares))

    def predict(self, model: RandomModel, prepared: Sequence[Sample], rows: Rows) -> Predictions:
        return model.answer([prepared[row] for row in rows]).predictions
