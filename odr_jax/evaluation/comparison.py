"""Pairs two sets of answers by id, and tests each figure that both can give."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from odr_jax.data import Dataset, Sample, splits
from odr_jax.data.labels import age_bounds, age_text, is_missing
from odr_jax.errors import InputError
from odr_jax.evaluation.metrics import by_sample
from odr_jax.evaluation.predictions import Predictions
from odr_jax.evaluation.predictions_csv import declared_cuts, in_intervals
from odr_jax.evaluation.significance import (
    FEWEST_SUBJECTS,
    bootstrap_difference,
    probability_better,
)

Side = tuple[Dataset, Predictions]

_FIGURES = {
    "mae": "MAE",
    "cs5": "within 5 years",
    "distance": "distance to the label",
    "in_group": "in the right group",
    "within_one_group": "within one group",
    "f1": "F1",
    "f1_approx": "F1 within one interval",
    "gender_accuracy": "gender accuracy",
}
_IN_YEARS = {"mae": "MAE", "distance": "distance"}


class Compared(NamedTuple):
    """One figure for both sides, on the samples for which both have it."""

    name: str
    samples: int
    subjects: int
    first: float
    second: float
    first_better: float | None


@dataclasses.dataclass
class Comparison:
    modality: str
    figures: list[Compared] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    def add(self, key: str, first: np.ndarray, second: np.ndarray, subjects: np.ndarray) -> None:
        better, people = None, len(set(subjects))
        if key not in _IN_YEARS:
            better = probability_better(first, second, subjects)
        elif people < FEWEST_SUBJECTS:
            cause = f"with fewer than {FEWEST_SUBJECTS} subjects"
            self.notes.append(f"The {_IN_YEARS[key]} is not tested, {cause}.")
        else:
            mean, low, high, better = bootstrap_difference(first, second, subjects)
            spread = f"95% over {people:,} subjects: {low:+.2f} to {high:+.2f}"
            self.notes.append(f"{_IN_YEARS[key]} of A less B: {mean:+.2f} years ({spread}).")
        means = first.mean(), second.mean()
        self.figures.append(Compared(_FIGURES[key], len(first), people, *means, better))


def compare(first: Side, second: Side) -> Iterator[Comparison]:
    """One comparison for each modality that the answers name, or else one in all.

    Several answers to one id, such as several people's, are averaged and count as one sample.
    """
    shown = [_modalities(tested) for tested, _ in (first, second)]
    for modality in dict.fromkeys(filter(None, np.concatenate(shown).tolist())) or [""]:
        rows = [np.isin(names, ["", modality]) for names in shown]
        yield _compare(modality, list(map(_rows_of, (first, second), rows)))


def _compare(modality: str, sides: Sequence[Side]) -> Comparison:
    comparison = Comparison(modality)
    first, second = (set(tested.ids) for tested, _ in sides)
    if not (shared := first & second):
        raise InputError("The two have no id in common, so there is nothing to pair.")
    if unpaired := first ^ second:
        comparison.notes.append(f"Left out, because only one side has them: {len(unpaired):,} ids.")
    sides = [_rows_of(side, np.array([id in shared for id in side[0].ids])) for side in sides]

    both = sides[0][0] + sides[1][0]  # which also gives each subject one spelling
    truth, named = _truth(both), _by_id(both.ids, [row or None for row in declared_cuts(both)])
    if differ := any(len(own) > 1 for own in named.values()):
        comparison.notes.append("F1 is left out: the intervals differ. Set data.age_intervals.")
    cuts = [() if differ else min(named[id], default=()) for id in truth.ids]
    scores = [_mean_scores(side, truth, cuts) for side in sides]
    for key in (key for key in _FIGURES if all(key in side for side in scores)):
        pairs = np.array([side[key] for side in scores])
        if (rows := ~np.isnan(pairs).any(axis=0)).any():
            comparison.add(key, pairs[0, rows], pairs[1, rows], truth.subjects[rows])
    if not comparison.figures:
        raise InputError("Nothing can be scored for both. One needs the true age or gender.")
    return comparison


def _truth(both: Dataset) -> Dataset:
    """A row for each id, with the labels that either side gives it."""
    ages = _by_id(
        both.ids, [None if np.isnan(x[0]) else age_text(*x) for x in both.age_bounds.tolist()]
    )
    genders = _by_id(both.ids, [gender or None for gender in both.genders])
    for name, labels in {"age": ages, "gender": genders}.items():
        for id, values in labels.items():
            if len(values) > 1:
                raise InputError(
                    f'id "{id}" has the true {name} {values[0]} in one row and {values[1]} in '
                    "another. Compare answers to the same samples."
                )
    # Two samples are one person's if either side says so.
    linked = splits.linked(list(both.ids), [[s and f"named {s}"] for s in both.subjects])
    people = dict(zip(both.ids, map(str, linked), strict=True))
    bounds = {id: age_bounds(*texts) if texts else (np.nan, np.nan) for id, texts in ages.items()}
    return Dataset.from_samples(
        Sample(id, {}, person, bounds[id], min(genders[id], default=""))
        for id, person in people.items()
    )


def _by_id(ids: np.ndarray, values: Sequence[Any]) -> dict[str, list]:
    """The distinct values that each id has, apart from None."""
    found = collections.defaultdict(set)
    for id, value in zip(ids, values, strict=True):
        found[id].add(value)
    return {id: sorted(own - {None}) for id, own in found.items()}


def _mean_scores(
    side: Side, truth: Dataset, cuts: Sequence[tuple]
) -> dict[str, Float[np.ndarray, " ids"]]:
    """Each figure by id, over the answers that hold enough for it."""
    (tested, said), place = side, {id: row for row, id in enumerate(truth.ids)}
    rows = np.array([place[id] for id in tested.ids])
    values = by_sample(truth[rows], in_intervals(tested.ids, said, [cuts[row] for row in rows]))
    if said.gender is not None:  # a person may have been asked only for the age
        values["gender_accuracy"][said.gender == ""] = np.nan

    def mean(column: np.ndarray) -> np.ndarray:
        counts = np.bincount(rows, ~np.isnan(column))
        return np.bincount(rows, np.nan_to_num(column)) / np.where(counts > 0, counts, np.nan)

    return {key: mean(column) for key, column in values.items()}


def _modalities(tested: Dataset) -> np.ndarray:
    """What the person who answered was shown."""
    cells = tested.columns.get("modality", [""] * len(tested))
    return np.array(["" if is_missing(cell) else cell.lower() for cell in cells])


def _rows_of(side: Side, rows: np.ndarray) -> Side:
    return side[0][rows], side[1][rows]
