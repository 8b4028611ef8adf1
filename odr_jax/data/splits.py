"""Divides samples into training, validation and test rows.

Nobody is on two sides, except under `random_k_fold`.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Integer
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from odr_jax.data.digests import recordings
from odr_jax.data.samples import TEST, TRAIN, VALIDATION, Sample, ages_of
from odr_jax.errors import InputError, raise_if_any

_PARTS = (TRAIN, VALIDATION, TEST)


@dataclasses.dataclass(frozen=True)
class Split:
    """Indices of samples."""

    train: Integer[np.ndarray, " train"]
    validation: Integer[np.ndarray, " validation"]
    test: Integer[np.ndarray, " test"]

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
    folds: int
    seed: int

    def splits(self, samples: Sequence[Sample]) -> tuple[list[Split], Split]:
        """The folds, if there are any, and the split that the saved model is fitted on."""
        people = _People(samples, self.seed, linked=self.name != "random_k_fold")
        if self.name == "hold_out":
            parts = _marked_parts(samples)
            if TEST not in parts:
                parts[people.draw(parts == TRAIN, self.test_fraction)] = TEST
            return [], self._with_validation(parts, people)

        count = people.count if self.name == "leave_one_out" else self.folds
        if count > people.count:
            raise InputError(
                f"{people.count} people cannot fill {count} folds. Lower protocol.folds."
            )
        fold_of = people.deal(count)
        splits = [
            self._with_validation(np.where(fold_of == fold, TEST, TRAIN).astype(object), people)
            for fold in range(count + 1)  # the last tests nobody
        ]
        return splits[:-1], splits[-1]

    def _with_validation(self, parts: np.ndarray, people: "_People") -> Split:
        if self.validation_fraction > 0 and VALIDATION not in parts:
            parts[people.draw(parts == TRAIN, self.validation_fraction)] = VALIDATION
        if TRAIN not in parts:
            raise InputError(
                "Nobody is left to train on once the test and validation subjects are held out. "
                "Add people, or check the subject and split columns."
            )
        return Split(*(np.flatnonzero(parts == part) for part in _PARTS))


class _People:
    """The subjects in order of age, counting as one those who share a byte-identical file.

    Without `linked`, each sample is taken for a person, as the paper's random split does.
    """

    def __init__(self, samples: Sequence[Sample], seed: int, linked: bool = True) -> None:
        self._random = np.random.default_rng(seed)
        group = linked_groups(samples) if linked else np.arange(len(samples))
        mean_age = np.bincount(group, ages_of(samples)) / np.bincount(group)
        self.count = len(mean_age)
        by_age = np.lexsort((self._random.random(self.count), mean_age))
        self._person = np.argsort(by_age)[group]

    def draw(self, among: np.ndarray, fraction: float) -> np.ndarray:
        """Marks the samples of a share of the people: one from each band of like age."""
        if not among.any():
            return among
        available = np.unique(self._person[among])
        bands = max(1, round(fraction * len(available)))
        edges = np.linspace(0, len(available), bands + 1).round().astype(int)
        drawn = available[self._random.integers(edges[:-1], edges[1:])]
        return among & np.isin(self._person, drawn)

    def deal(self, folds: int) -> np.ndarray:
        """Each sample's fold. People of like age go to different folds."""
        rounds = [self._random.permutation(folds) for _ in range(0, self.count, folds)]
        return np.concatenate(rounds)[self._person]


def count_linked(samples: Sequence[Sample]) -> int:
    """How many subjects count as one with another, because the two share a file."""
    return len({sample.subject for sample in samples}) - len(set(linked_groups(samples)))


def linked_groups(samples: Sequence[Sample]) -> np.ndarray:
    """A number for each sample's person."""
    links = [(f"subject {s.subject}", digest) for s in samples for digest in recordings(s)]
    names, nodes = np.unique(links, return_inverse=True)
    graph = coo_array((np.ones(len(links)), tuple(nodes.reshape(-1, 2).T)), (len(names),) * 2)
    _, component = connected_components(graph, directed=False)
    return component[np.searchsorted(names, [f"subject {s.subject}" for s in samples])]


def _marked_parts(samples: Sequence[Sample]) -> np.ndarray:
    """The data's own split. A file that it puts in two parts stays only in the later one."""
    parts = np.array([sample.split or TRAIN for sample in samples], dtype=object)
    first: dict[str | None, str] = {}
    raise_if_any(
        [
            sample.problem(
                f'subject "{sample.subject}" is in {part} here and in {first[sample.subject]} '
                "elsewhere. Keep each person in one part."
            )
            for sample, part in zip(samples, parts, strict=True)
            if first.setdefault(sample.subject, part) != part
        ]
    )
    for part in (TEST, VALIDATION):
        held = {
            d for sample in itertools.compress(samples, parts == part) for d in recordings(sample)
        }
        copies = np.array([not held.isdisjoint(recordings(sample)) for sample in samples])
        parts[copies & (parts != part)] = None
    return parts
