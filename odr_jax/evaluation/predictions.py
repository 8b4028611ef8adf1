"""A model's answers."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Integer, Real, Shaped

from odr_jax.constants import OLDEST_AGE
from odr_jax.data.samples import FEMALE, MALE
from odr_jax.errors import InputError

OVER = "probability_over_"
"""A column's name, before the age."""
_COLUMNS = {"predicted_age", "predicted_gender", "predicted_interval", "age_low", "age_high"}


@dataclasses.dataclass(frozen=True)
class Predictions:
    """One answer for each input, in order. What a method does not estimate is None."""

    age: Float[np.ndarray, " n"]
    """In years."""
    gender_score: Float[np.ndarray, " n"] | None = None
    """Above zero for male: a network's logit, or an SVM's distance from its boundary."""
    interval_index: Integer[np.ndarray, " n"] | None = None
    interval_cuts: Float[np.ndarray, "n cuts"] | None = None
    """The ages that divide the intervals. They are given by row, since folds may differ."""
    age_low: Float[np.ndarray, " n"] | None = None
    age_high: Float[np.ndarray, " n"] | None = None
    """A range that holds the true age as often as `range.coverage` asked for."""
    distribution: Float[np.ndarray, "n 126"] | None = None
    """The probability of each whole year of age, from 0 to 125."""
    rises: Float[np.ndarray, " n"] | None = None
    """How many raw "older than?" probabilities exceed the one before (Zhu et al., Fig. 2)."""
    calibrated_ages: Float[np.ndarray, "n 2"] | None = None
    """The first and last age for `over`: calibration saw people on both sides of these."""

    @classmethod
    def of(cls, age: Real[np.ndarray, " n"], *others: np.ndarray | None) -> "Predictions":
        """Widens float32 ages so that 24.1 stays 24.1."""
        return cls(age.astype(float).round(4), *others)

    @classmethod
    def concatenate(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Joins answers. What only some parts estimate is NaN in the others."""
        joined: dict[str, Any] = {"age": np.empty(0)}
        for name in {name for part in parts for name in part.arrays()}:
            row = next(p.arrays()[name].shape[1:] for p in parts if name in p.arrays())
            columns = [p.arrays().get(name, np.full((len(p), *row), np.nan)) for p in parts]
            joined[name] = np.concatenate(columns)
        return cls(**joined)

    @property
    def gender(self) -> Shaped[np.ndarray, " n"] | None:
        """The words "female" and "male"."""
        if self.gender_score is None:
            return None
        return np.select([self.gender_score > 0, self.gender_score <= 0], [MALE, FEMALE], "")

    @property
    def interval(self) -> Shaped[np.ndarray, " n"] | None:
        """Age intervals as text: "[20, 30)" holds 20 and not 30."""
        if self.interval_index is None or self.interval_cuts is None:
            return None
        return np.array(list(map(interval_name, self.interval_cuts, self.interval_index)), str)

    def over(self, years: int) -> Float[np.ndarray, " n"]:
        """The calibrated probability of being at least that old. NaN where there is no range."""
        if self.distribution is None or self.calibrated_ages is None:
            raise InputError(
                "This model has no calibrated probabilities. Train an ordinal network or the "
                "ridge, with enough people in the validation part."
            )
        if years not in range(1, OLDEST_AGE + 1):
            raise InputError(f"The age must be a whole number from 1 to {OLDEST_AGE}, not {years}.")
        first, last = self.calibrated_ages.T
        for side, unseen in {"under": years < first, "who have reached": years > last}.items():
            if unseen.any():
                raise InputError(
                    f"This model was calibrated on too few people {side} {years} to tell who has "
                    "reached that age. Train it with people on both sides."
                )
        chances = self.distribution[:, int(years) :].sum(axis=1, dtype=float).clip(0, 1)
        return np.where(np.isnan(first), np.nan, chances)

    def knows_over(self, years: int) -> Bool[np.ndarray, " n"]:
        """The rows for which `over` has a probability."""
        if self.calibrated_ages is None:
            return np.zeros(len(self), bool)
        first, last = self.calibrated_ages.T
        return (first <= years) & (years <= last)

    def with_cuts(self, cuts: Sequence[float] | np.ndarray | None) -> "Predictions":
        """Answers that have no interval yet get the one that their age falls in."""
        if cuts is None or self.interval_index is not None:
            return self
        index = np.digitize(self.age, cuts)
        by_row = np.tile(np.array(cuts, float), (len(self), 1))
        return dataclasses.replace(self, interval_index=index, interval_cuts=by_row)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def columns(self, over: Sequence[int] = ()) -> dict[str, list]:
        """The predicted columns of a CSV file."""
        genders = [None] * len(self) if self.gender is None else self.gender.tolist()
        columns = {"predicted_age": self.age.tolist(), "predicted_gender": genders}
        if (intervals := self.interval) is not None:
            columns["predicted_interval"] = intervals.tolist()
        if self.age_low is not None and self.age_high is not None:
            columns |= {"age_low": _cells(self.age_low), "age_high": _cells(self.age_high)}
        for years in over:
            columns[f"{OVER}{years}"] = _cells(self.over(years).round(4))
        return columns

    def __len__(self) -> int:
        return len(self.age)

    def __getitem__(self, rows: np.ndarray | slice) -> "Predictions":
        return Predictions(**{name: value[rows] for name, value in self.arrays().items()})


def interval_name(cuts: Any, index: int | np.integer) -> str:
    # A spreadsheet would take "10-19" for a date.
    edges = [0.0, *cuts, np.inf]
    return f"[{edges[index]:g}, {edges[index + 1]:g})"


def is_predicted_column(name: str) -> bool:
    return name in _COLUMNS or name.startswith(OVER)


def _cells(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
