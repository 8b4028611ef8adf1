"""PARAFAC2 with SVMs on its ranking vectors (Pantraki et al., section 4)."""

from typing import Any

import numpy as np

from odr_jax import parafac2
from odr_jax.errors import InputError
from odr_jax.methods.interface import Rows
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.head import Head
from odr_jax.methods.linear.method import LinearMethod, Subset, Vectors, View
from odr_jax.methods.linear.model import AGE, GENDER
from odr_jax.methods.linear.svm import Standardised, Task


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
        if GENDER in tasks:
            people, person = np.unique([str(s.subject) for s in samples], return_inverse=True)
            indicators[GENDER] = _one_hot(person, len(people))
        mask = np.isin(np.arange(len(samples)), prepared.having(self.modalities, rows))
        rows_in_use = min(int(x[:, mask].any(axis=1).sum()) for x in indicators.values())
        decomposition = parafac2.fit(
            [*prepared.grams.values(), *indicators.values()],
            rank=min(settings.rank or rows_in_use, rows_in_use),
            mask=mask,
            restarts=settings.restarts,
            seed=self.config.seed,
        )
        return _Rankings(prepared, rows, decomposition, [*prepared.grams, *indicators])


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
        sketches = (self._sketcher(name) @ self._prepared.grams[name].matrix for name in subset)
        rankings = np.vstack([self._basis(task) @ sketch for sketch in sketches]).T
        return Standardised(rankings, self._prepared.having(subset, self._rows))

    def on_features(self, head: Head, subset: Subset, task: str) -> Head:
        weights = [
            (self._sketcher(name) @ self._prepared.features[name]).T @ (self._basis(task).T @ part)
            for name, part in zip(subset, np.split(head.weights, len(subset)), strict=True)
        ]
        return head._replace(weights=np.vstack(weights))

    def _sketcher(self, modality: str) -> np.ndarray:
        return self._decomposition.sketch_coefficients(self._slices.index(modality))

    def _basis(self, task: str) -> np.ndarray:
        return self._decomposition.basis(self._slices.index(task))


def _one_hot(index: np.ndarray, count: int) -> np.ndarray:
    return (np.arange(count)[:, None] == index).astype(float)
