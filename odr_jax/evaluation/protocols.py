"""Divides samples into training, validation and test rows, with nobody on two sides."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Integer
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from odr_jax.data.samples import TEST, TRAIN, VALIDATION, Sample
from odr_jax.errors import InputError, raise_if_any

_PARTS = (TRAIN, VALIDATION, TEST)


@dataclasses.dataclass(frozen=True)
class Split:
    """Indices of samples. A sample in no part is a copy of a picture in a later part."""

    train: Integer[np.ndarray, " train"]
    validation: Integer[np.ndarray, " validation"]
    test: Integer[np.ndarray, " test"]

    def parts(self) -> dict[str, np.ndarray]:
        return {part: getattr(self, part) for part in _PARTS}


def hold_out(
    samples: Sequence[Sample], test_fraction: float, validation_fraction: float, seed: int
) -> Split:
    """Follows the parts that the data marks, and draws the missing ones from the training rows.

    The fractions are of people: first the test part, then validation from those who remain.
    """
    _require_subjects_apart(samples)
    parts = np.array([sample.split or TRAIN for sample in samples], dtype=object)
    _drop_copies(parts, np.array([sample.digest for sample in samples]))
    groups, random = _groups(samples), np.random.default_rng(seed)
    for part, fraction in [(TEST, test_fraction), (VALIDATION, validation_fraction)]:
        if fraction > 0 and part not in parts:
            available = random.permutation(np.unique(groups[parts == TRAIN]))
            drawn = available[: max(1, round(fraction * len(available)))]
            parts[(parts == TRAIN) & np.isin(groups, drawn)] = part
    split = Split(*(np.flatnonzero(parts == part) for part in _PARTS))
    if not len(split.train):
        raise InputError(
            "Nobody is left to train on once the test and validation subjects are held out. "
            "Add people, or check the subject and split columns."
        )
    return split


def _require_subjects_apart(samples: Sequence[Sample]) -> None:
    first: dict[str | None, Sample] = {}
    problems = []
    for sample in samples:
        earlier = first.setdefault(sample.subject, sample)
        here, there = sample.split or TRAIN, earlier.split or TRAIN
        if here != there:
            cause = f'subject "{sample.subject}" is in {here} here and in {there} elsewhere.'
            problems.append(sample.problem(f"{cause} Keep each person in one part."))
    raise_if_any(problems)


def _drop_copies(parts: np.ndarray, digests: np.ndarray) -> None:
    """Where the data's own split puts one picture in two parts, it stays in the later one."""
    for part in (TEST, VALIDATION):
        parts[(parts != part) & np.isin(digests, digests[parts == part])] = None


def _groups(samples: Sequence[Sample]) -> np.ndarray:
    """Numbers people, counting as one those who share a byte-identical picture."""
    names, subjects = np.unique([str(sample.subject) for sample in samples], return_inverse=True)
    _, pictures = np.unique([sample.digest for sample in samples], return_inverse=True)
    nodes = len(names) + len(samples)
    links = coo_array((np.ones(len(samples)), (subjects, len(names) + pictures)), (nodes, nodes))
    return connected_components(links, directed=False)[1][subjects]
