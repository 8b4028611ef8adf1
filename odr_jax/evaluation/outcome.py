"""What is scored."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from odr_jax.data.samples import Sample, ages_of
from odr_jax.evaluation.predictions import Predictions


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Labelled samples beside what a model said of them."""

    samples: Sequence[Sample]
    predictions: Predictions
    baseline: float | Float[np.ndarray, " n"]
    """The median training age: of each sample's own fold, under cross-validation."""

    @functools.cached_property
    def ages(self) -> np.ndarray:
        return ages_of(self.samples)

    @functools.cached_property
    def genders(self) -> np.ndarray:
        return np.array([sample.gender or "" for sample in self.samples])

    @functools.cached_property
    def subjects(self) -> np.ndarray:
        """A number for each person. A sample without a subject is taken for one of its own."""
        names = [sample.subject or f"row {row}" for row, sample in enumerate(self.samples)]
        return np.unique(names, return_inverse=True)[1]

    @property
    def errors(self) -> np.ndarray:
        return np.abs(self.predictions.age - self.ages)

    @property
    def baseline_errors(self) -> np.ndarray:
        return np.abs(self.baseline - self.ages)

    @property
    def calibrated(self) -> np.ndarray:
        """Which samples were given a range. Under cross-validation, only some folds may be."""
        low = self.predictions.age_low
        return np.zeros(len(self.samples), bool) if low is None else ~np.isnan(low)

    @property
    def intervals(self) -> np.ndarray | None:
        """The index of each true age's interval, if intervals were predicted."""
        return self.intervals_of(self.ages)

    def intervals_of(self, ages: float | np.ndarray) -> np.ndarray | None:
        cuts = self.predictions.interval_cuts
        return None if cuts is None else np.sum(np.reshape(ages, (-1, 1)) >= cuts, axis=1)
