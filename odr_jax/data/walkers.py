"""Simulated walkers, with OULP-Age's ages and genders. They say nothing of real gait."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, UInt8

from odr_jax import console
from odr_jax.constants import FEMALE, GEI, MALE
from odr_jax.data.dataset import Dataset, Sample
from odr_jax.errors import InputError, require_one_of
from odr_jax.features import gei
from odr_jax.inputs import Input
from odr_jax.parallel import chunks, process_map
from odr_jax.simulation.body import outlines
from odr_jax.simulation.motion import walk
from odr_jax.simulation.rendering import render
from odr_jax.simulation.traits import draw_person

BUILT_IN_SEED = 2**31 - 1
"""Not a seed that anyone gives `odr simulate` by chance, so its walkers make a fair test."""

_CROWD = 50
_WALKERS_A_PROCESS = 400  # fewer do not repay its start
_GENDERS = (FEMALE, MALE)
_YOUNGEST, _OLDEST = 2, 90  # years
_DECADE_SHARES = np.array([13.9, 23.8, 24.1, 15.4, 15.4, 4.3, 2.1, 0.9, 0.1])  # % of OULP-Age

_AGES = np.arange(_YOUNGEST, _OLDEST + 1)
_DECADES = np.minimum(_AGES // 10, len(_DECADE_SHARES) - 1)
_AGE_SHARES = (_DECADE_SHARES / _DECADE_SHARES.sum() / np.bincount(_DECADES))[_DECADES]


@dataclass(frozen=True, eq=False)
class Walker:
    """A simulated person: age in years, "female" or "male", and their gait energy image."""

    age: int
    gender: str
    gei: UInt8[np.ndarray, "128 88"] = field(repr=False)


def dataset(count: int, seed: int = BUILT_IN_SEED) -> Dataset:
    """So many walkers, each a different person, with their GEIs in memory."""
    return Dataset.from_samples(samples(count, seed), simulated=True)


def samples(count: int, seed: int) -> Iterator[Sample]:
    """`simulate`, in several processes."""
    calls = ((places, seed) for places in chunks(range(count), _CROWD))
    crowds = process_map(_crowd, calls, 1 + count // _WALKERS_A_PROCESS)
    people = console.progress(itertools.chain.from_iterable(crowds), total=count, desc="Simulating")
    for number, walker in enumerate(people, 1):
        name = f"simulated-{number}"
        yield Sample(name, {GEI: Input(walker.gei)}, name, (walker.age, walker.age), walker.gender)


def simulate(count: int, seed: int, start: int = 0) -> Iterator[Walker]:
    """Simulated walkers, made one at a time. Each depends only on the seed and its own place."""
    _require_natural("count", count)
    _require_natural("seed", seed)
    return (_walker(np.random.default_rng([seed, index])) for index in range(start, start + count))


def simulate_frames(age: int | float, gender: str, seed: int) -> Bool[np.ndarray, "t 128 88"]:
    """One gait cycle of a simulated person, as centred silhouettes that face left."""
    if not _YOUNGEST <= age <= _OLDEST:
        raise InputError(f"Age {age} cannot be simulated. Choose {_YOUNGEST} to {_OLDEST} years.")
    require_one_of("simulated gender", gender, _GENDERS)
    _require_natural("seed", seed)
    return _frames(age, gender, np.random.default_rng(seed))


def _crowd(places: range, seed: int) -> list[Walker]:
    return list(simulate(len(places), seed, places.start))


def _walker(rng: np.random.Generator) -> Walker:
    age = int(rng.choice(_AGES, p=_AGE_SHARES))
    gender = _GENDERS[rng.integers(len(_GENDERS))]
    energy = gei(_frames(age, gender, rng))
    return Walker(age, gender, np.rint(255 * energy).astype(np.uint8))


def _frames(
    age: int | float, gender: str, rng: np.random.Generator
) -> Bool[np.ndarray, "t 128 88"]:
    person = draw_person(float(age), gender, rng)
    return render(outlines(person, walk(person.gait, rng)), rng)


def _require_natural(name: str, value: int) -> None:
    if value < 0:
        raise InputError(f"The {name} of simulated walkers is {value}. Give 0 or more.")
