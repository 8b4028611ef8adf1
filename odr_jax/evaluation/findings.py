"""All that the figures are drawn from, whether a run has just ended or is read from its folder."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Integer, Shaped, UInt8

from odr_jax.evaluation.answers import read_answers
from odr_jax.storage import replacing

_EXAMPLES = 8
_EMBEDDING, _PICTURE = "embedding", "picture_"


@dataclasses.dataclass(frozen=True)
class Findings:
    """metrics.json, and a row for each test sample."""

    metrics: Mapping[str, Any]
    ids: list[str]
    ages: Float[np.ndarray, " n"]
    predicted: Float[np.ndarray, " n"]
    genders: Shaped[np.ndarray, " n"]
    embedding: Float[np.ndarray, "n 2"] | None = None
    """The t-SNE of the features; NaN for the samples that were not drawn for it."""
    pictures: Mapping[int, UInt8[np.ndarray, "h w c"]] = dataclasses.field(default_factory=dict)
    """Of the examples, by row."""

    @property
    def errors(self) -> Float[np.ndarray, " n"]:
        return np.abs(self.predicted - self.ages)

    def examples(self) -> dict[str, Integer[np.ndarray, " rows"]]:
        """The rows with the smallest errors, by age, and those with the largest, by error."""
        # Rounded, so that the order is the same after a passage through predictions.csv.
        errors, lots = self.errors.round(6), np.random.default_rng(0).random(len(self.ages))
        order, count = np.lexsort((lots, errors)), min(_EXAMPLES, len(errors) // 2)
        best = order[:count]
        return {"best": best[np.argsort(self.ages[best])], "worst": order[::-1][:count]}

    def write_arrays(self, path: Path) -> None:
        """Stores what neither metrics.json nor predictions.csv holds."""
        arrays = {f"{_PICTURE}{row}": pixels for row, pixels in self.pictures.items()}
        if self.embedding is not None:
            arrays[_EMBEDDING] = self.embedding
        with replacing(path) as partial:
            np.savez_compressed(partial, allow_pickle=False, **arrays)

    @classmethod
    def read(cls, metrics: Mapping[str, Any], predictions: Path, arrays: Path) -> Self:
        """The file of arrays may be missing: earlier releases wrote none."""
        answers, stored = read_answers(predictions), {}
        if arrays.exists():
            with np.load(arrays) as file:
                stored = dict(file)
        return cls(
            metrics,
            ids=[answer.id for answer in answers],
            ages=np.array([answer.age for answer in answers], float),
            predicted=np.array([answer.predicted_age for answer in answers], float),
            genders=np.array([answer.gender or "" for answer in answers]),
            embedding=stored.pop(_EMBEDDING, None),
            pictures={int(name.removeprefix(_PICTURE)): x for name, x in stored.items()},
        )
