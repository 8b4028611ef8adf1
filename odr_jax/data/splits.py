"""Divides samples into training, validation and test rows.

Nobody is on two sides, except under `random_k_fold`.
"""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Integer

from odr_jax.constants import TEST, TRAIN, VALIDATION
from odr_jax.errors import InputError

if TYPE_CHECKING:
    from odr_jax.data.dataset import Dataset

Rows = Integer[np.ndarray, " _"]

LINKED = "their subject shares a file with a held-out one"
"""Why a row may be in no part."""

_PARTS = (TRAIN, VALIDATION, TEST)


@dataclasses.dataclass(frozen=True)
class Split:
    """Indices of samples."""

    train: Rows
    validation: Rows
    test: Rows

    @classmethod
    def of(cls, parts: np.ndarray) -> "Split":
        """From the name of each row's part."""
        return cls(*(np.flatnonzero(parts == part) for part in _PARTS))

    @property
    def fitted(self) -> Rows:
        """The rows that a fit may look at, in the dataset's order."""
        return np.sort(np.concatenate([self.train, self.validation]), kind="stable")  # a merge

    def without_test(self) -> "Split":
        """The same split of the `fitted` rows alone, numbered among themselves."""
        train, validation = (np.searchsorted(self.fitted, x) for x in (self.train, self.validation))
        return Split(train, validation, self.test[:0])

    def parts(self) -> dict[str, np.ndarray]:
        return {part: getattr(self, part) for part in _PARTS}

    def sizes(self) -> dict[str, int]:
        return {part: len(rows) for part, rows in self.parts().items()}


@dataclasses.dataclass(frozen=True)
class Protocol:
    """The config's section of this name. Fractions are of people, not of samples."""

    name: str
    test_fraction: float
    validation_fraction: float
    folds: int = 5
    seed: int = 0
    own_split: bool = False
    """Whether a test part that the data marks takes the place of cross-validation."""

    def holds_out(self, dataset: "Dataset") -> bool:
        return self.name == "hold_out" or (self.own_split and TEST in dataset.parts)

    def splits(self, dataset: "Dataset") -> tuple[list[Split], Split]:
        """The folds, if there are any, and the split that the saved model is fitted on."""
        ages = dataset.ages
        if self.holds_out(dataset):
            parts = _marked_parts(dataset)
            free = parts != TEST  # nothing about the data's own test rows may sway a draw
            people, rest = _People(dataset.people[free], ages[free], self.seed), parts[free]
            if free.all():
                rest[people.draw(rest == TRAIN, self.test_fraction)] = TEST
            rest[self._validating(rest == TRAIN, people, VALIDATION in rest)] = VALIDATION
            parts[free] = rest
            return [], Split.of(parts)

        groups = np.arange(len(dataset)) if self.name == "random_k_fold" else dataset.people
        people = _People(groups, ages, self.seed)
        count = people.count if self.name == "leave_one_out" else self.folds
        if count > people.count:
            raise InputError(
                f"{people.count} people cannot fill {count} folds. Lower protocol.folds."
            )
        fold_of = people.deal(count)

        def split(fold: int) -> Split:
            held = self._validating(rest := fold_of != fold, people)
            return Split(*map(np.flatnonzero, (rest & ~held, held, ~rest)))

        *folds, final = map(split, range(count + 1))  # the last tests nobody
        return folds, final

    def _validating(self, rest: np.ndarray, people: "_People", marked: bool = False) -> np.ndarray:
        """Which of the rest are drawn to validate. None are if the data has `marked` its own."""
        wanted = self.validation_fraction > 0 and not marked
        drawn = people.draw(rest, self.validation_fraction) if wanted else np.zeros_like(rest)
        if not (rest & ~drawn).any():
            raise InputError(
                "Nobody is left to train on once the test and validation subjects are held out. "
                "Add people, or check the subject and split columns."
            )
        return drawn


class _People:
    """The groups of samples that stay together, in order of age."""

    def __init__(self, group: np.ndarray, ages: np.ndarray, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        group = np.unique(group, return_inverse=True)[1]
        mean_age = np.bincount(group, ages) / np.bincount(group)
        self.count = len(mean_age)
        by_age = np.lexsort((self._random.random(self.count), mean_age))
        self._person = np.argsort(by_age)[group]

    def draw(self, among: np.ndarray, fraction: float) -> np.ndarray:
        """Marks the samples of a share of the people: one from each band of like age."""
        if not among.any():
            return among
        available = np.flatnonzero(np.bincount(self._person[among]))
        bands = max(1, round(fraction * len(available)))
        edges = np.linspace(0, len(available), bands + 1).round().astype(int)
        drawn = available[self._random.integers(edges[:-1], edges[1:])]
        return among & np.isin(self._person, drawn)

    def deal(self, folds: int) -> np.ndarray:
        """Each sample's fold. People of like age go to different folds."""
        rounds = [self._random.permutation(folds) for _ in range(0, self.count, folds)]
        return np.concatenate(rounds)[self._person]


def linked(subjects: Sequence[str], digests: Sequence[Sequence[str]]) -> Integer[np.ndarray, " n"]:
    """A number for each row, which is shared with any of the same subject or with the same file."""
    from scipy.sparse import coo_array, csgraph  # prediction does without SciPy

    own = [f"subject {subject}" for subject in subjects]
    rows = zip(own, digests, strict=True)
    links = [(name, other) for name, files in rows for other in (name, *files) if other]
    names, nodes = np.unique(links, return_inverse=True)
    graph = coo_array((np.ones(len(links)), tuple(nodes.reshape(-1, 2).T)), (len(names),) * 2)
    _, component = csgraph.connected_components(graph, directed=False)
    return component[np.searchsorted(names, own)]


def _marked_parts(dataset: "Dataset") -> np.ndarray:
    """The data's own split. Subjects who share a file stay only in the latest of their parts."""
    parts, faults = np.where(dataset.parts == "", TRAIN, dataset.parts), {}
    first: dict[str, int] = {}
    for row, subject in enumerate(dataset.subjects):
        if parts[earlier := first.setdefault(subject, row)] != parts[row]:
            faults[row] = (
                f'subject "{subject}" is in {parts[row]} here and in {parts[earlier]} at '
                f"{dataset.origins[earlier] or dataset.ids[earlier]}, in this spelling or one that "
                'differs only in case, accents, spaces or ".0". Keep each person in one part.'
            )
    dataset.raise_for(faults)
    for part in (TEST, VALIDATION):
        parts[np.isin(dataset.people, dataset.people[parts == part]) & (parts != part)] = ""
    return parts
