"""Simulated walkers as samples."""

import itertools
from collections.abc import Iterator

from odr_jax import console
from odr_jax.data import walkers
from odr_jax.data.samples import GEI, Sample
from odr_jax.parallel import chunks, process_map

BUILT_IN_SEED = 2**31 - 1
"""Not a seed that anyone gives `odr simulate` by chance, so its walkers make a fair test."""

_CROWD = 50
_WALKERS_A_PROCESS = 400  # fewer do not repay its start


def simulated_samples(count: int, seed: int = BUILT_IN_SEED) -> Iterator[Sample]:
    """`count` walkers, each a different person."""
    calls = ((places, seed) for places in chunks(range(count), _CROWD))
    crowds = process_map(_crowd, calls, 1 + count // _WALKERS_A_PROCESS)
    people = console.progress(itertools.chain.from_iterable(crowds), total=count, desc="Simulating")
    for number, walker in enumerate(people, 1):
        name = f"simulated-{number}"
        yield Sample(name, {GEI: walker.gei}, name, float(walker.age), walker.gender)


def _crowd(places: range, seed: int) -> list[walkers.Walker]:
    return list(walkers.simulate(len(places), seed, places.start))
