"""PARAFAC2 with SVMs on its ranking vectors (Pantraki et al., section 4)."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from odr_jax import parafac2
from odr_jax.data.samples import Sample
from odr_jax.errors import InputError
from odr_jax.methods.interface import Rows
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.forms import can_pair
from odr_jax.methods.linear.head import Head
from odr_jax.methods.linear.method import LinearMethod, Subset, Vectors, View
from odr_jax.methods.linear.model import AGE, GENDER
from odr_jax.methods.linear.svm import Standardised, Task

_MOST_PEOPLE_ROWS = 256  # where a row for each person would make a matrix over pairs


class Parafac2Method(LinearMethod):
    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        super().__init__(config, modalities)
        rankings = config.parafac2.rankings or modalities
        if missing := set(rankings) - set(modalities):
            raise InputError(
                f"parafac2.rankings asks for {' and '.join(missing)}, but the decomposition has "
                f"only {' and '.join(modalities)}."
            )
        self.answers_from = tuple(name for name in modalities if name in rankings)

    def view(
        self, prepared: Vectors, rows: Rows, tasks: dict[str, Task], intervals: Intervals
    ) -> View:
        """Decomposes a slice for each modality, one of age intervals, and one of people."""
        samples, settings = prepared.samples, self.config.parafac2
        indicators = {AGE: _one_hot(intervals.index(prepared.ages), len(intervals.years))}
        mask = np.isin(np.arange(len(samples)), prepared.having(self.modalities, rows))
        paired = can_pair(len(samples))
        if GENDER in tasks:
            indicators[GENDER] = _people(samples) if paired else _pooled_people(samples, mask)
        rows_in_use = min(int(x[:, mask].any(axis=1).sum()) for x in indicators.values())
        features = prepared.grams.values() if paired else (x.T for x in prepared.features.values())
        decomposition = parafac2.fit(
            [*features, *indicators.values()],
            rank=min(settings.rank or rows_in_use, rows_in_use),
            mask=mask,
            restarts=settings.restarts,
            seed=self.config.seed,
        )
        rankings = _GramRankings if paired else _Rankings
        return rankings(prepared, rows, decomposition, [*prepared.features, *indicators])


class _Rankings:
    """Each modality's sketch, spread over a task's indicator rows, and the results joined."""

    def __init__(
        self,
        prepared: Vectors,
        rows: Rows,
        decomposition: parafac2.Decomposition,
        slices: list[str],
    ) -> None:
        self._prepared, self._rows = prepared, rows
        self._decomposition, self._slices = decomposition, slices
        self.details: dict[str, Any] = {
            "parafac2": {
                "samples": int(decomposition.mask.sum()),
                "rank": decomposition.rank,
                "relative_error": decomposition.relative_error,
                "iterations": decomposition.convergence.iterations,
                "converged": decomposition.convergence.converged,
            }
        }

    def inputs(self, subset: Subset, task: str) -> Standardised:
        rankings = np.vstack([self._basis(task) @ self._sketches(name) for name in subset]).T
        return Standardised(rankings, self._prepared.having(subset, self._rows))

    def on_features(self, head: Head, subset: Subset, task: str) -> Head:
        weights = [
            self._sketcher(name).T @ (self._basis(task).T @ part)
            for name, part in zip(subset, np.split(head.weights, len(subset)), strict=True)
        ]
        return head._replace(weights=np.vstack(weights))

    def _sketcher(self, modality: str) -> np.ndarray:
        """The matrix that takes a modality's features to their sketch."""
        index = self._slices.index(modality)
        axes = np.asarray(self._decomposition.projections[index])
        return self._decomposition.sketch(index, axes) @ axes.T

    def _sketches(self, modality: str) -> np.ndarray:
        return self._sketcher(modality) @ self._prepared.features[modality].T

    def _basis(self, task: str) -> np.ndarray:
        return self._decomposition.basis(self._slices.index(task))


class _GramRankings(_Rankings):
    """The same, from a decomposition that saw only the products between samples."""

    def _sketcher(self, modality: str) -> np.ndarray:
        return self._coefficients(modality) @ self._prepared.features[modality]

    def _sketches(self, modality: str) -> np.ndarray:
        return self._coefficients(modality) @ self._prepared.grams[modality].matrix

    def _coefficients(self, modality: str) -> np.ndarray:
        return self._decomposition.sketch_coefficients(self._slices.index(modality))


def _people(samples: Sequence[Sample]) -> np.ndarray:
    people, person = np.unique([str(s.subject) for s in samples], return_inverse=True)
    return _one_hot(person, len(people))


def _pooled_people(samples: Sequence[Sample], mask: np.ndarray) -> np.ndarray:
    """The people in the mask, in order of gender, with neighbours sharing a row if need be."""
    names = [f"{s.gender} {s.subject}" for s in itertools.compress(samples, mask)]
    people, person = np.unique(names, return_inverse=True)
    count = min(len(people), _MOST_PEOPLE_ROWS)
    row = np.arange(len(people)) * count // len(people)
    pooled = np.zeros((count, len(samples)))
    # Scaled so that a shared row is no stronger than one person's.
    pooled[row[person], np.flatnonzero(mask)] = np.bincount(row)[row[person]] ** -0.5
    return pooled


def _one_hot(index: np.ndarray, count: int) -> np.ndarray:
    return (np.arange(count)[:, None] == index).astype(float)
