"""PARAFAC2 with SVMs on its ranking vectors (Pantraki et al., section 4)."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from odr_jax import parafac2
from odr_jax.data import Dataset, Examples
from odr_jax.errors import InputError
from odr_jax.methods.linear.fit import SVM, Subset, View, fit, having, papers_encoder
from odr_jax.methods.linear.spec import AGE, GENDER, Head
from odr_jax.methods.linear.svm import Design, StandardisedProduct
from odr_jax.methods.solvers import can_pair

_MOST_PEOPLE_ROWS = 256  # where a row for each person would make a matrix over pairs


class Rankings(View):
    """Each modality's sketch, spread over a task's indicator rows, and the results joined."""

    def __post_init__(self) -> None:
        """Decomposes a slice for each modality, one of age intervals, and one of people."""
        dataset, settings = self.examples.dataset, self.config.parafac2
        modalities, self._paired = list(dataset.inputs), can_pair(len(dataset))
        mask = np.isin(np.arange(len(dataset)), having(dataset, modalities, self.rows))
        indicators = {AGE: _one_hot(self.intervals.index(dataset.ages), len(self.intervals.years))}
        if GENDER in self.tasks:
            indicators[GENDER] = _people(dataset) if self._paired else _pooled_people(dataset, mask)
        rows_in_use = min(int(x[:, mask].any(axis=1).sum()) for x in indicators.values())
        features = [
            self._gram(name) if self._paired else self.features(name).T for name in modalities
        ]
        self._slices = [*modalities, *indicators]
        self._decomposition = found = parafac2.fit(
            [*features, *indicators.values()],
            rank=min(settings.rank or rows_in_use, rows_in_use),
            mask=mask,
            restarts=settings.restarts,
            seed=self.config.seed,
        )
        facts = {
            "samples": int(mask.sum()),
            "rank": found.rank,
            "relative_error": found.relative_error,
            "iterations": found.convergence.iterations,
            "converged": found.convergence.converged,
        }
        self.details = {"parafac2": facts}

    def inputs(self, subset: Subset, task: str) -> Design:
        """Gender's rankings have a row for each person, so they are never multiplied out."""
        sketches = np.vstack([self._sketches(name) for name in subset]).T
        basis = np.kron(np.eye(len(subset)), self._decomposition.basis(self._slices.index(task)))
        rows = having(self.examples.dataset, subset, self.rows)
        return StandardisedProduct(sketches, basis, rows)

    def on_features(self, head: Head, subset: Subset) -> Head:
        parts = zip(subset, np.split(head.weights, len(subset)), strict=True)
        return head._replace(weights=np.vstack([self._sketcher(name).T @ x for name, x in parts]))

    def _sketcher(self, modality: str) -> np.ndarray:
        """The matrix that takes a modality's features to their sketch."""
        index = self._slices.index(modality)
        if self._paired:
            return self._decomposition.sketch_coefficients(index) @ self.features(modality)
        axes = np.asarray(self._decomposition.projections[index])
        return self._decomposition.sketch(index, axes) @ axes.T

    def _sketches(self, modality: str) -> np.ndarray:
        if self._paired:
            coefficients = self._decomposition.sketch_coefficients(self._slices.index(modality))
            return coefficients @ self._gram(modality).matrix
        return self._sketcher(modality) @ self.features(modality).T

    def _gram(self, modality: str) -> parafac2.Gram:
        return self.examples.shared(_gram, papers_encoder(modality))


def ranked(config: Any, modalities: Sequence[str]) -> Sequence[str]:
    """All modalities are decomposed, and the SVMs see the rankings of these."""
    rankings = config.parafac2.rankings or modalities
    if missing := set(rankings) - set(modalities):
        raise InputError(
            f"parafac2.rankings asks for {' and '.join(missing)}, but the decomposition has "
            f"only {' and '.join(modalities)}."
        )
    return [name for name in modalities if name in rankings]


def _gram(examples: Examples, encoder: str) -> parafac2.Gram:
    return parafac2.Gram.of(examples.vectors(encoder).T)


def _people(dataset: Dataset) -> np.ndarray:
    people, person = np.unique(dataset.subjects, return_inverse=True)
    return _one_hot(person, len(people))


def _pooled_people(dataset: Dataset, mask: np.ndarray) -> np.ndarray:
    """The people in the mask, in order of gender, with neighbours sharing a row if need be."""
    people, person = np.unique(
        (dataset.genders + " " + dataset.subjects)[mask], return_inverse=True
    )
    count = min(len(people), _MOST_PEOPLE_ROWS)
    row = np.arange(len(people)) * count // len(people)
    pooled = np.zeros((count, len(dataset)))
    # Scaled so that a shared row is no stronger than one person's.
    pooled[row[person], np.flatnonzero(mask)] = np.bincount(row)[row[person]] ** -0.5
    return pooled


def _one_hot(index: np.ndarray, count: int) -> np.ndarray:
    return (np.arange(count)[:, None] == index).astype(float)


PARAFAC2 = SVM._replace(fit=functools.partial(fit, view=Rankings), takes=ranked)
