"""Fits the ordinal ridge. One pass of leaving each person out gives all that has to be chosen."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from odr_jax.data import Dataset, Examples
from odr_jax.data.splits import Rows, Split
from odr_jax.errors import InputError
from odr_jax.inputs import Preprocessor
from odr_jax.methods.calibration import Calibration
from odr_jax.methods.interface import Fit, Method, rows_by_subset, subset_name, subsets
from odr_jax.methods.ridge import fusion, prompts
from odr_jax.methods.ridge.factorisation import factorise
from odr_jax.methods.ridge.spec import Blend, RidgeSpec
from odr_jax.ordinal import RankScale
from odr_jax.ordinal.bounds import distance, share_above, validation_error
from odr_jax.ordinal.ridge import RidgeFit
from odr_jax.registry import ENCODERS

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)

_FEWEST_PEOPLE = 3
_CLEAR_RISE = 2  # as a share of the error, times the root of the number of samples


class Solution(NamedTuple):
    """For one kind of features. Its outputs are a score for each threshold, and one for male."""

    params: dict[str, np.ndarray]
    left_out: Float[np.ndarray, "n outputs"]
    """Each fitted sample's outputs from a fit without that person. NaN for the other samples."""
    penalties: dict[str, float]


class Candidate(NamedTuple):
    blend: Blend
    calibration: Calibration | None
    error: float


def preprocessor(config: Any, modalities: Sequence[str]) -> Preprocessor:
    suited = [name for name, entry in ENCODERS.items() if entry.modality in modalities]
    if not (encoders := [name for name in suited if name in config.ridge.features]):
        raise InputError(
            f"The data has {' and '.join(modalities)}, and ridge.features has only "
            f"{', '.join(config.ridge.features)}. Add any of {', '.join(suited)}."
        )
    settings = {"fourth_root": True, "mirror": config.ridge.mirror, "trim": True}
    return Preprocessor.for_vectors(encoders, config.data.alignment, config.weights, **settings)


def check(config: Any, preprocessor: Preprocessor, dataset: Dataset, split: Split) -> None:
    rows = split.fitted
    RankScale.from_ages(dataset.closed_bounds[rows], **config.scale)
    for name in preprocessor.modalities:
        people = dataset.people[rows[dataset.has(name)[rows]]]
        if np.count_nonzero(np.bincount(people)) < _FEWEST_PEOPLE:
            raise InputError(
                f"Fewer than {_FEWEST_PEOPLE} training subjects have {name}. "
                "Add people, or leave it out of data.modalities."
            )


def fit(
    config: Any, preprocessor: Preprocessor, examples: Examples, split: Split, folder: Path
) -> Fit:
    """Everyone is held apart in turn, so the validation part is simply more people."""
    dataset, rows = examples.dataset, split.fitted
    scale = RankScale.from_ages(dataset.closed_bounds[rows], **config.scale)
    solutions = {}
    for name, pipeline in preprocessor.pipelines.items():
        own = rows[dataset.has(pipeline.modality.name)[rows]]
        solutions[name] = solve(examples, name, own, scale, prompts.of(pipeline))
    best: dict[tuple[str, ...], Candidate] = {}
    for subset in subsets(preprocessor.modalities):
        outputs = {n: solutions[n].left_out for n in preprocessor.only(subset).pipelines}
        # What prompts give was never shrunk, so only the rest may be stretched.
        trust = max(solutions[name].params.get("trust", [0])[0] for name in outputs)
        gains = [gain for gain in fusion.GAINS if gain <= 2 - trust]
        best[subset] = candidate(outputs, dataset, scale, config.range.coverage, gains)
        calibrated = [best[part] for part in subsets(subset) if best[part].calibration]
        if calibrated and not best[subset].calibration:  # too few people have all of these
            best[subset] = min(calibrated, key=lambda candidate: candidate.error)

    estimates = np.empty(len(rows))
    for subset, own in rows_by_subset(dataset[rows], preprocessor.modalities):
        outputs = {name: x.left_out[rows[own]] for name, x in solutions.items()}
        estimates[own] = best[subset].blend(outputs, scale).age
    blends = {subset_name(subset): x.blend for subset, x in best.items()}
    chosen = {f"penalties for {name}": x.penalties for name, x in solutions.items()}
    details: dict[str, Any] = {
        **validation_error(dataset.age_bounds[rows], estimates),
        "chosen": chosen | {f"gain for {name}": blend.gain for name, blend in blends.items()},
        "fusion": {name: {"age": x.age, "gender": x.gender} for name, x in blends.items()},
    }
    calibration = {subset_name(n): x.calibration for n, x in best.items() if x.calibration}
    params = {name: solution.params for name, solution in solutions.items()}
    return Fit(RidgeSpec(scale, blends), {"params": params}, details, calibration)


def solve(
    examples: Examples,
    name: str,
    rows: Rows,
    scale: RankScale,
    start: prompts.Prompts | None = None,
) -> Solution:
    """Each task takes the penalty that does best on people left out of `rows` in turn.

    With prompts to `start` from, the ridge learns only what they leave.
    """
    dataset, vectors = examples.dataset, examples.vectors(name)
    males = dataset.males[rows]
    older = share_above(dataset.closed_bounds[rows], scale.thresholds)
    targets = np.column_stack([older, _signs(males)]).astype("f4")
    ridge, restrict = factorise(examples, name, rows)
    prompted = None if start is None else prompts.outputs(start, vectors[rows], scale).astype("f4")
    fits: dict[float, tuple[RidgeFit, np.ndarray]] = {}

    def errors(penalty: float) -> tuple[float, float]:
        fit = functools.partial(ridge.fit, people=dataset.people[rows], penalty=penalty)
        fits[penalty] = fitted, _ = _beyond(prompted, fit, targets)
        ages, genders = fitted.left_out[:, :-1], fitted.left_out[:, -1]
        age_error = np.square(ages.clip(0, 1) - targets[:, :-1]).sum()
        return age_error, np.nansum(np.square(genders.clip(-1, 1) - (2 * males - 1)))

    penalties = dict(zip(("age", "gender"), best_penalties(errors, len(rows)), strict=True))
    is_age = np.arange(scale.count) < scale.count - 1
    by_task = [(*fits[penalty][0], fits[penalty][1]) for penalty in penalties.values()]
    left_out, dual = (np.full((len(vectors), scale.count), x, np.float32) for x in (np.nan, 0))
    left_out[rows], dual[rows], trust = (np.where(is_age, *x) for x in zip(*by_task, strict=True))

    weights = np.ascontiguousarray(restrict(dual.T @ vectors).T)
    bias = targets.mean(axis=0) - (vectors @ weights)[rows].mean(axis=0)
    params = {"weights": weights, "bias": bias}
    if prompted is not None:
        params |= {"bias": bias - trust * prompted.mean(axis=0), "prompts": start, "trust": trust}
    return Solution(params, left_out, penalties)


def best_penalties(errors: Callable[[float], Sequence[float]], samples: int) -> list[float]:
    """For each task, the one with the lowest error.

    Each costs a factorisation. So the search goes outwards from the middle, and ends on a side once
    every task's error has risen by more than chance would explain.
    """
    middle, tried = len(PENALTIES) // 2, {}
    for side in PENALTIES[middle:], PENALTIES[:middle][::-1]:
        for penalty in side:
            tried[penalty] = errors(penalty)
            lowest = np.min(list(tried.values()), axis=0)
            if (tried[penalty] >= lowest * (1 + _CLEAR_RISE / np.sqrt(samples))).all():
                break
    order = sorted(tried)
    return [order[place] for place in np.argmin([tried[x] for x in order], axis=0)]


def candidate(
    outputs: dict[str, np.ndarray],
    dataset: Dataset,
    scale: RankScale,
    coverage: float,
    gains: Sequence[float],
) -> Candidate:
    """From the left-out outputs of the samples that have all these features."""
    fitted = ~np.isnan([x[:, 0] for x in outputs.values()])
    rows = fitted.all(axis=0)
    outputs, bounds = {name: x[rows] for name, x in outputs.items()}, dataset.age_bounds[rows]
    both_genders = all({0.0, 1.0} <= set(dataset.males[own]) for own in fitted)
    targets = share_above(dataset.closed_bounds[rows], scale.thresholds).astype(np.float32)
    blend = fusion.blend(outputs, targets, dataset.males[rows] if both_genders else None, gains)
    scores = blend(outputs, scale)
    learnt = dataset.closed_bounds[fitted.any(axis=0)]
    calibration = Calibration.fit(scores.exceedance, scores.age, bounds, scale, learnt, coverage)
    error = distance(bounds, scores.age).mean() if len(bounds) else np.inf
    return Candidate(blend, calibration, error)


def _beyond(
    start: np.ndarray | None, fit: Callable[[np.ndarray], RidgeFit], targets: np.ndarray
) -> tuple[RidgeFit, Float[np.ndarray, " outputs"]]:
    """A fit to what a share of the starting outputs leaves, and that share for each output.

    A ridge is linear in its targets, so a task's best share on left-out people has a closed form.
    """
    if start is None:
        return fit(targets), np.zeros(targets.shape[1], np.float32)
    left_out, dual = (np.hsplit(x, 2) for x in fit(np.hstack([targets, start])))
    missed, offered = targets - left_out[0], start - left_out[1]
    tasks = np.hsplit(np.array([missed * offered, offered**2]).sum(axis=1), [-1])
    shares = [np.full(x.shape[1], x[0].sum() / (x[1].sum() or 1)) for x in tasks]
    trust = np.concatenate(shares).clip(0, 1)
    return RidgeFit(left_out[0] + trust * offered, dual[0] - trust * dual[1]), trust


def _signs(males: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """1 for male and -1 for female.

    An unknown gender gets the mean, and the known ones move away from it by as much as makes up
    for that. So every task has the same rows, and one factorisation serves all.
    """
    known = ~np.isnan(males)
    if not known.any():
        return np.zeros_like(males)
    mean = np.mean(2 * males[known] - 1)
    return mean + np.where(known, 2 * males - 1 - mean, 0) / known.mean()


RIDGE = Method(preprocessor, fit, check)
