"""The random model of Pantraki et al.: answers drawn from the training labels' frequencies."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax.data import Examples
from odr_jax.data.splits import Split
from odr_jax.inputs import Preprocessor
from odr_jax.methods.interface import Fit, Method, Spec
from odr_jax.methods.intervals import Intervals
from odr_jax.scores import Scores, Variables
from odr_jax.storage import combined_digest


@dataclasses.dataclass(frozen=True, eq=False)
class RandomSpec(Spec):
    """It never decodes an input."""

    seed: int
    male_share: float | None
    drawn_by: str = "digests"
    """The column of the dataset that, with the seed, decides a sample's draw."""

    def predict(self, variables: Variables, arrays: Mapping[str, Any]) -> Scores:
        params = variables["params"]
        keys = (int(combined_digest([self.seed, name]), 16) for name in arrays[self.drawn_by])
        draws = np.array([np.random.default_rng(key).random(2) for key in keys])
        cumulative = np.cumsum(params["shares"])
        years = params["years"][np.digitize(draws[:, 0] * cumulative[-1], cumulative)]
        return Scores(years, None if self.male_share is None else self.male_share - draws[:, 1])

    def describe(self, variables: Variables) -> str:
        return "Random answers"

    def cuts(self, variables: Variables) -> Sequence[float]:
        return variables["params"]["cuts"]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.drawn_by,)


def fit(config: Any, _: Preprocessor, examples: Examples, split: Split, folder: Path) -> Fit:
    ages, males = examples.dataset.ages[split.fitted], examples.dataset.males[split.fitted]
    intervals = Intervals.fit(examples.dataset.closed_bounds[split.fitted], config.data)
    shares = np.bincount(intervals.index(ages), minlength=len(intervals.years)) / len(ages)
    male_share = None if np.isnan(males).all() else float(np.nanmean(males))
    params = {"shares": shares, **vars(intervals)}
    return Fit(RandomSpec(config.seed, male_share), {"params": params}, {})


RANDOM = Method(
    lambda _, modalities: Preprocessor(tuple(modalities)),
    fit,
    check=lambda config, _, dataset, split: Intervals.fit(
        dataset.closed_bounds[split.fitted], config.data
    ),
)
