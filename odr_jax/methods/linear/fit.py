"""Linear SVMs for each subset of the modalities, on the features or on a linear view of them."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from odr_jax import registry
from odr_jax.data import Dataset, Examples
from odr_jax.data.splits import Rows, Split
from odr_jax.errors import InputError
from odr_jax.inputs import Preprocessor
from odr_jax.methods.interface import Fit, Method, subset_name, subsets
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.spec import AGE, GENDER, Head, LinearSpec, within
from odr_jax.methods.linear.svm import Design, Standardised, Task
from odr_jax.ordinal.bounds import validation_error

Subset = tuple[str, ...]


@dataclasses.dataclass
class View:
    """What the SVMs see of the samples, fitted on some rows. Here, the features themselves."""

    config: Any
    examples: Examples
    rows: Rows
    tasks: dict[str, Task]
    intervals: Intervals

    def __post_init__(self) -> None:
        self.details: dict[str, Any] = {}
        self._latest: dict[Subset, Standardised] = {}

    def inputs(self, subset: Subset, task: str) -> Design:
        """For all samples, scaled on the fitted rows that have the subset."""
        if subset not in self._latest:  # age and gender share one kernel
            joined = np.hstack(list(map(self.features, subset)))
            rows = having(self.examples.dataset, subset, self.rows)
            self._latest = {subset: Standardised(joined, rows)}
        return self._latest[subset]

    def on_features(self, head: Head, subset: Subset) -> Head:
        """The same head, taking the subset's features in place of `inputs`."""
        return head

    def features(self, modality: str) -> np.ndarray:
        return self.examples.vectors(papers_encoder(modality))


def papers_encoder(modality: str) -> str:
    return next(name for name, entry in registry.ENCODERS.items() if entry.modality == modality)


def preprocessor(config: Any, modalities: Sequence[str]) -> Preprocessor:
    encoders = map(papers_encoder, modalities)
    return Preprocessor.for_vectors(encoders, config.data.alignment, config.weights)


def check(config: Any, preprocessor: Preprocessor, dataset: Dataset, split: Split) -> None:
    intervals = Intervals.fit(dataset.closed_bounds[split.fitted], config.data)
    modalities = preprocessor.modalities
    if len(np.unique(intervals.index(dataset.ages[having(dataset, modalities, split.train)]))) < 2:
        raise InputError(
            f"The training samples that have {' and '.join(modalities)} do not cover two "
            "age intervals. Add people, or set protocol.validation_fraction to 0."
        )


def fit(
    config: Any,
    preprocessor: Preprocessor,
    examples: Examples,
    split: Split,
    folder: Path,
    view: Callable[..., View] = View,
) -> Fit:
    """Chooses each SVM's settings on the validation rows, and then fits on both parts."""
    dataset, train, everyone = examples.dataset, split.train, split.fitted
    ages, svm = dataset.ages, config.svm
    intervals = Intervals.fit(dataset.closed_bounds[everyone], config.data)
    age = Task(intervals.index(ages).astype(float), svm.costs)
    if svm.years == "regression":
        age = Task(ages, svm.costs, svm.epsilons)
    tasks = {AGE: age, GENDER: Task(dataset.males, svm.costs)}
    tasks = {name: task for name, task in tasks.items() if task.is_learnable(train)}
    view_of = functools.partial(view, config, examples, tasks=tasks, intervals=intervals)
    trial, final = view_of(train) if len(split.validation) else None, view_of(everyone)

    heads: dict[str, Any] = {}
    chosen, details = {}, dict(final.details)
    for subset, (name, task) in itertools.product(subsets(preprocessor.modalities), tasks.items()):
        if not task.is_learnable(having(dataset, subset, everyone)):
            continue
        held_out = having(dataset, subset, split.validation)
        settings, answers = (
            task.choose(trial.inputs(subset, name), held_out) if trial else task.middle()
        )
        if answers is not None and (subset, name) == (preprocessor.modalities, AGE):
            years = _years(answers, task, ages, train)
            details |= validation_error(dataset.age_bounds[held_out], years)
        head = final.on_features(task.fit(final.inputs(subset, name), settings), subset)
        arrays = {part: array for part, array in head._asdict().items() if array is not None}
        heads.setdefault(subset_name(subset), {})[name] = arrays
        chosen[f"{name} from {subset_name(subset)}"] = settings
    spec = LinearSpec((float(ages[everyone].min()), float(ages[everyone].max())))
    return Fit(spec, {"params": {**vars(intervals), "heads": heads}}, {"chosen": chosen, **details})


def having(dataset: Dataset, modalities: Sequence[str], rows: Rows) -> Rows:
    """Those of `rows` that have every one of these modalities."""
    return rows[np.all([dataset.has(name)[rows] for name in modalities], axis=0)]


def _years(answers: np.ndarray, task: Task, ages: np.ndarray, train: Rows) -> np.ndarray:
    """What a model that had seen only the training rows would make of an SVM's answers."""
    if task.epsilons:
        return within(answers, ages[train])
    index = task.targets[train].astype(int)
    return (np.bincount(index, ages[train]) / np.bincount(index).clip(1))[answers.astype(int)]


SVM = Method(preprocessor, fit, check)
"""The paper's baseline."""
