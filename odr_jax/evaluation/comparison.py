"""Pairs two sets of answers by id, and tests each figure that both can give."""

import bisect
import collections
import dataclasses
import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from odr_jax.errors import InputError
from odr_jax.evaluation.answers import Answer, Interval
from odr_jax.evaluation.metrics import within
from odr_jax.evaluation.significance import Difference, bootstrap_difference, probability_better

_FIGURES = ("MAE", "within 5 years", "F1", "F1 within one interval", "gender accuracy")
_MAE, _CS5, _F1, _F1_APPROX, _GENDER = _FIGURES


@dataclasses.dataclass(frozen=True)
class Compared:
    """One figure for both sides, on the `count` samples for which both have it."""

    name: str
    count: int
    first: float
    second: float
    first_better: float
    difference: Difference | None = None


def compare(
    first: Sequence[Answer], second: Sequence[Answer], cuts: Sequence[float] = ()
) -> list[Compared]:
    """Several answers to one id, such as several people's, are averaged and count as one sample.

    `cuts` are the ages between the intervals, where the files' own labels may not show them all.
    """
    sides = _by_id(first), _by_id(second)
    truths = {key: _truth(sides[0][key] + sides[1][key]) for key in sides[0] if key in sides[1]}
    if not truths:
        raise InputError("The two have no id in common, so there is nothing to pair.")
    bounds = {age for truth in truths.values() for age in truth.interval or ()}
    edges = sorted({0.0, *cuts, *bounds, math.inf})
    same_intervals = all(truth.interval for truth in truths.values())
    scores = [
        [
            _mean_scores(side[key], truth, edges if same_intervals else [])
            for key, truth in truths.items()
        ]
        for side in sides
    ]
    subjects = np.array([truth.subject or key for key, truth in truths.items()])
    results = []
    for name in _FIGURES:
        pairs = np.array([[sample.get(name, np.nan) for sample in side] for side in scores])
        if (both := ~np.isnan(pairs).any(axis=0)).any():
            results.append(_tested(name, pairs[0, both], pairs[1, both], subjects[both]))
    if not results:
        raise InputError("Nothing can be scored for both. One needs the true age or gender.")
    return results


def _tested(name: str, first: np.ndarray, second: np.ndarray, subjects: np.ndarray) -> Compared:
    means = name, len(first), float(first.mean()), float(second.mean())
    if name != _MAE:
        return Compared(*means, probability_better(first, second))
    difference = bootstrap_difference(first, second, subjects)
    return Compared(*means, difference.first_better, difference)


def _by_id(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    grouped = collections.defaultdict(list)
    for answer in answers:
        grouped[answer.id].append(answer)
    return dict(grouped)


def _truth(answers: Sequence[Answer]) -> Answer:
    """The labels that either side gives. Intervals count only if both sides use the same."""
    known = {
        name: sorted({getattr(answer, name) for answer in answers} - {None})
        for name in ("age", "gender", "subject", "interval")
    }
    for name in ("age", "gender"):
        if len(known[name]) > 1:
            raise InputError(
                f'id "{answers[0].id}" has the true {name} {known[name][0]} in one row and '
                f"{known[name][1]} in another. Compare answers to the same samples."
            )
    return Answer(answers[0].id, **{name: v[0] for name, v in known.items() if len(v) == 1})


def _mean_scores(
    answers: Sequence[Answer], truth: Answer, edges: Sequence[float]
) -> dict[str, float]:
    scores = collections.defaultdict(list)
    for answer in answers:
        for name, score in _scores(answer, truth, edges):
            scores[name].append(score)
    return {name: statistics.fmean(values) for name, values in scores.items()}


def _scores(answer: Answer, truth: Answer, edges: Sequence[float]) -> Iterator[tuple[str, float]]:
    """Each figure that this answer and the truth hold enough for."""
    if answer.predicted_age is not None and truth.age is not None:
        error = abs(answer.predicted_age - truth.age)
        yield from [(_MAE, error), (_CS5, within(error, 5))]
    if edges and truth.interval:
        # A row that names its true interval has used the same cuts for its answer.
        said = answer.predicted_interval if answer.interval else _on_edges(answer, edges)
        if said:
            yield _F1, said == truth.interval
            yield _F1_APPROX, not set(said).isdisjoint(truth.interval)
    if answer.predicted_gender and truth.gender:
        yield _GENDER, answer.predicted_gender == truth.gender


def _on_edges(answer: Answer, edges: Sequence[float]) -> Interval | None:
    """The interval between the edges that holds an answer."""
    age = answer.predicted_interval[0] if answer.predicted_interval else answer.predicted_age
    if age is None:
        return None
    place = max(1, bisect.bisect_right(edges, age))
    if answer.predicted_interval and edges[place] < answer.predicted_interval[1]:
        raise InputError(
            f'The answer for "{answer.id}" spans the cut at {edges[place]:g} years. '
            "Give answers in the run's own intervals, or in years."
        )
    return edges[place - 1], edges[place]
