"""What the SVM methods share: features, the choice of settings, and a head for each subset."""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float

from odr_jax.data.samples import Sample, ages_of, males_of
from odr_jax.data.vector_cache import cached_vectors
from odr_jax.data.vectors import Extractor, Noise, extract_all
from odr_jax.errors import InputError, raise_if_any
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Fitted, Method, Rows, subsets
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.head import Head
from odr_jax.methods.linear.model import AGE, GENDER, Heads, LinearModel
from odr_jax.methods.linear.svm import Standardised, Task
from odr_jax.parafac2 import Gram

Subset = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Vectors:
    """Every sample's features by modality, zero where it lacks one, and its labels."""

    features: dict[str, Float[np.ndarray, "n _"]]
    samples: Sequence[Sample]

    def having(self, subset: Subset, rows: Rows) -> Rows:
        """Those of `rows` that have every one of these modalities."""
        return rows[
            np.array([self.samples[row].inputs.keys() >= set(subset) for row in rows], bool)
        ]

    @functools.cached_property
    def ages(self) -> np.ndarray:
        return ages_of(self.samples)

    @functools.cached_property
    def grams(self) -> dict[str, Gram]:
        """Each modality's products between samples, which every fold shares."""
        return {name: Gram.of(vectors.T) for name, vectors in self.features.items()}


class View(Protocol):
    """What the SVMs see of the samples: a linear function of the features, fitted on some rows."""

    details: dict[str, Any]

    def inputs(self, subset: Subset, task: str) -> Standardised:
        """For all samples, scaled on the fitted rows that have the subset."""

    def on_features(self, head: Head, subset: Subset, task: str) -> Head:
        """The same head, taking the subset's features in place of `inputs`."""


class LinearMethod(Method[Vectors]):
    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        super().__init__(config, modalities)
        self._noise = Noise.of(config.data, modalities)

    @abc.abstractmethod
    def view(
        self, prepared: Vectors, rows: Rows, tasks: dict[str, Task], intervals: Intervals
    ) -> View:
        """Fits the representation on `rows`."""

    def prepare(self, samples: Sequence[Sample]) -> Vectors:
        alignment = self.config.data.alignment
        extractors = {name: Extractor(name, alignment, self._noise) for name in self.modalities}
        features, self.faceless, problems = extract_all(samples, extractors, cached_vectors)
        raise_if_any(list(problems.values()))
        return Vectors(features, samples)

    def check(self, prepared: Vectors, train: Rows, validation: Rows) -> None:
        ages = prepared.ages
        intervals = Intervals.fit(ages[np.union1d(train, validation)], self.config.data)
        if len(np.unique(intervals.index(ages[prepared.having(self.modalities, train)]))) < 2:
            raise InputError(
                f"The training samples that have {' and '.join(self.modalities)} do not cover two "
                "age intervals. Add people, or set protocol.validation_fraction to 0."
            )

    def other_inputs(self, prepared: Vectors, train: Rows) -> dict[str, str]:
        return {"noise file": self._noise.digest} if self._noise else {}

    def fit(self, prepared: Vectors, train: Rows, validation: Rows, folder: Path) -> Fitted:
        """Chooses each SVM's settings on the validation rows, and then fits on both parts."""
        ages, everyone = prepared.ages, np.union1d(train, validation)
        intervals = Intervals.fit(ages[everyone], self.config.data)
        tasks = self._tasks(prepared, intervals)
        tasks = {name: task for name, task in tasks.items() if task.is_learnable(train)}
        trial = self.view(prepared, train, tasks, intervals) if len(validation) else None
        final = self.view(prepared, everyone, tasks, intervals)
        heads: Heads = {}
        chosen, details = {}, dict(final.details)
        for subset, (name, task) in itertools.product(subsets(self.answers_from), tasks.items()):
            if task.is_learnable(prepared.having(subset, everyone)):
                held_out = prepared.having(subset, validation)
                settings, answers = (
                    task.choose(trial.inputs(subset, name), held_out) if trial else task.middle()
                )
                if answers is not None and (subset, name) == (self.answers_from, AGE):
                    years = _years(answers, task, ages, train)
                    details["validation_mae"] = float(np.abs(years - ages[held_out]).mean())
                head = task.fit(final.inputs(subset, name), settings)
                heads[subset, name] = final.on_features(head, subset, name)
                chosen[f"{name} from {'+'.join(subset)}"] = settings
        age_range = float(ages[everyone].min()), float(ages[everyone].max())
        model = LinearModel(
            self.answers_from, self.config.data.alignment, age_range, intervals, heads
        )
        return Fitted(model, {"chosen": chosen, **details})

    def predict(self, model: LinearModel, prepared: Vectors, rows: Rows) -> Predictions:
        return model.predict_vectors({name: x[rows] for name, x in prepared.features.items()})

    def _tasks(self, prepared: Vectors, intervals: Intervals) -> dict[str, Task]:
        svm, ages = self.config.svm, prepared.ages
        age = Task(intervals.index(ages).astype(float), svm.costs)
        if svm.years == "regression":
            age = Task(ages, svm.costs, svm.epsilons)
        return {AGE: age, GENDER: Task(males_of(prepared.samples), svm.costs)}


def _years(answers: np.ndarray, task: Task, ages: np.ndarray, train: Rows) -> np.ndarray:
    """What a model that had seen only the training rows would make of an SVM's answers."""
    if task.epsilons:
        return answers.clip(ages[train].min(), ages[train].max())
    index = task.targets[train].astype(int)
    return (np.bincount(index, ages[train]) / np.bincount(index).clip(1))[answers.astype(int)]
