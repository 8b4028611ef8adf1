"""Simulated walkers as samples."""

from collections.abc import Iterator

from odr_jax import console
from odr_jax.data import walkers
from odr_jax.data.samples import GEI, Sample

BUILT_IN_SEED = 2**31 - 1
"""Not a seed that anyone gives `odr simulate` by chance, so its walkers make a fair test."""


def simulated_samples(count: int, seed: int = BUILT_IN_SEED) -> Iterator[Sample]:
    """`count` walkers, each a different person."""
    people = console.progress(walkers.simulate(count, seed), total=count, desc="Simulating")
    for number, walker in enumerate(people, 1):
        name = f"simulated-{number}"
        yield Sample(name, {GEI: walker.gei}, name, float(walker.age), walker.gender)
