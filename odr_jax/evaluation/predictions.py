"""A model's answers, in memory and as CSV."""

import csv
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

import numpy as np
from jaxtyping import Float, Real, Shaped

from odr_jax.data.samples import FEMALE, MALE

PREDICTED_COLUMNS = ("predicted_age", "predicted_gender")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclasses.dataclass(frozen=True)
class Predictions:
    """One answer for each input, in order."""

    age: Float[np.ndarray, " n"]
    """In years."""
    male_probability: Float[np.ndarray, " n"] | None = None
    """None, like `gender`, if the model did not learn gender."""

    @classmethod
    def of(
        cls, age: Real[np.ndarray, " n"], male_probability: Float[np.ndarray, " n"] | None
    ) -> "Predictions":
        """Widens float32 ages so that 24.1 stays 24.1."""
        return cls(age.astype(float).round(4), male_probability)

    @classmethod
    def concatenate(cls, parts: Sequence["Predictions"]) -> "Predictions":
        ages = np.concatenate([np.empty(0), *(part.age for part in parts)])
        males = [part.male_probability for part in parts if part.male_probability is not None]
        return cls(ages, np.concatenate(males) if males else None)

    @property
    def gender(self) -> Shaped[np.ndarray, " n"] | None:
        """The words "female" and "male"."""
        if self.male_probability is None:
            return None
        return np.where(self.male_probability > 0.5, MALE, FEMALE)

    def __len__(self) -> int:
        return len(self.age)

    def rows(self) -> list[tuple[float, str | None]]:
        """The values of `PREDICTED_COLUMNS`."""
        genders = [None] * len(self) if self.gender is None else self.gender.tolist()
        return list(zip(self.age.tolist(), genders, strict=True))


def write_csv(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Writes rows in which no text can act as a formula in a spreadsheet."""
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
