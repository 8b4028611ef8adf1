"""Pairs two sets of answers by id, and tests each figure that both can give."""

import bisect
import collections
import dataclasses
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from odr_jax.errors import InputError
from odr_jax.evaluation.answers import Answer
from odr_jax.evaluation.bootstrap import FEWEST_SUBJECTS
from odr_jax.evaluation.metrics import within
from odr_jax.evaluation.significance import bootstrap_difference, probability_better

_FIGURES = ("MAE", "within 5 years", "F1", "F1 within one interval", "gender accuracy")
_MAE, _CS5, _F1, _F1_APPROX, _GENDER = _FIGURES


@dataclasses.dataclass(frozen=True)
class Compared:
    """One figure for both sides, on the `count` samples for which both have it."""

    name: str
    count: int
    first: float
    second: float
    first_better: float | None


@dataclasses.dataclass
class Comparison:
    modality: str
    figures: list[Compared] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    def add(self, name: str, first: np.ndarray, second: np.ndarray, subjects: np.ndarray) -> None:
        better, people = None, len(set(subjects))
        if name != _MAE:
            better = probability_better(first, second)
        elif people < FEWEST_SUBJECTS:
            self.notes.append(f"The MAE is not tested, with fewer than {FEWEST_SUBJECTS} subjects.")
        else:
            mean, low, high, better = bootstrap_difference(first, second, subjects)
            spread = f"95% over {people:,} subjects: {low:+.2f} to {high:+.2f}"
            self.notes.append(f"MAE of A less B: {mean:+.2f} years ({spread}).")
        self.figures.append(Compared(name, len(first), first.mean(), second.mean(), better))


def compare(first: Sequence[Answer], second: Sequence[Answer]) -> Iterator[Comparison]:
    """One comparison for each modality that the answers name, or else one in all.

    Several answers to one id, such as several people's, are averaged and count as one sample.
    """
    for modality in dict.fromkeys(a.modality for a in (*first, *second) if a.modality) or [""]:
        sides = [_by_id([a for a in s if a.modality in ("", modality)]) for s in (first, second)]
        yield _compare_sides(Comparison(modality), *sides)


def _compare_sides(
    comparison: Comparison, first: dict[str, list[Answer]], second: dict[str, list[Answer]]
) -> Comparison:
    rows = {key: first[key] + second[key] for key in first if key in second}
    if not rows:
        raise InputError("The two have no id in common, so there is nothing to pair.")
    if unpaired := first.keys() ^ second.keys():
        comparison.notes.append(f"Left out, because only one side has them: {len(unpaired):,} ids.")
    truths = {key: _truth(answers) for key, answers in rows.items()}
    scores = [[_mean_scores(side[k], t) for k, t in truths.items()] for side in (first, second)]
    same_cuts = all(len({a.interval_cuts for a in row} - {None}) < 2 for row in rows.values())
    if not same_cuts:
        comparison.notes.append("F1 is left out: the intervals differ. Set data.age_intervals.")
    subjects = np.array([truth.subject or key for key, truth in truths.items()])
    for name in (name for name in _FIGURES if same_cuts or name not in (_F1, _F1_APPROX)):
        pairs = np.array([[sample.get(name, np.nan) for sample in side] for side in scores])
        if (both := ~np.isnan(pairs).any(axis=0)).any():
            comparison.add(name, pairs[0, both], pairs[1, both], subjects[both])
    if not comparison.figures:
        raise InputError("Nothing can be scored for both. One needs the true age or gender.")
    return comparison


def _by_id(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    grouped = collections.defaultdict(list)
    for answer in answers:
        grouped[answer.id].append(answer)
    return dict(grouped)


def _truth(answers: Sequence[Answer]) -> Answer:
    """The labels that either side gives. Intervals count only if both sides use the same."""
    known = {
        name: sorted({getattr(answer, name) for answer in answers} - {None})
        for name in ("age", "gender", "subject", "interval_cuts")
    }
    for name in ("age", "gender"):
        if len(known[name]) > 1:
            raise InputError(
                f'id "{answers[0].id}" has the true {name} {known[name][0]} in one row and '
                f"{known[name][1]} in another. Compare answers to the same samples."
            )
    return Answer(answers[0].id, **{name: v[0] for name, v in known.items() if len(v) == 1})


def _mean_scores(answers: Sequence[Answer], truth: Answer) -> dict[str, float]:
    scores = collections.defaultdict(list)
    for answer in answers:
        for name, score in _scores(answer, truth):
            scores[name].append(score)
    return {name: statistics.fmean(values) for name, values in scores.items()}


def _scores(answer: Answer, truth: Answer) -> Iterator[tuple[str, float]]:
    """Each figure that this answer and the truth hold enough for."""
    if truth.age is not None and answer.predicted_age is not None:
        error = abs(answer.predicted_age - truth.age)
        yield from [(_MAE, error), (_CS5, within(error, 5))]
    cuts = truth.interval_cuts
    if truth.age is not None and cuts and (said := _interval_index(answer, cuts)) is not None:
        off = abs(said - bisect.bisect(cuts, truth.age))
        yield from [(_F1, off == 0), (_F1_APPROX, off <= 1)]
    if answer.predicted_gender and truth.gender:
        yield _GENDER, answer.predicted_gender == truth.gender


def _interval_index(answer: Answer, cuts: Sequence[float]) -> int | None:
    if answer.predicted_interval is None:
        return None if answer.predicted_age is None else bisect.bisect(cuts, answer.predicted_age)
    low, high = answer.predicted_interval
    if spanned := [cut for cut in cuts if low < cut < high]:
        raise InputError(
            f'The answer for "{answer.id}" spans the cut at {spanned[0]:g} years. '
            "Give answers in the run's own intervals, or in years."
        )
    return bisect.bisect(cuts, low)
