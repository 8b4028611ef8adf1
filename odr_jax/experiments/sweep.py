"""Variants of one config, each trained with several seeds in a folder of its own."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import checked
from odr_jax.configuration.names import flatten
from odr_jax.evaluation.caveats import caveats
from odr_jax.experiments.training import train


@dataclasses.dataclass
class Sweep:
    base: ConfigDict
    folder: Path
    seeds: Sequence[int]
    """Each also draws the split. With none, the config's own seeds are used."""
    caveats: dict[str, None] = dataclasses.field(default_factory=dict)
    """What the runs' reports warn of, in order and without repeats."""

    def run(self, name: str, changes: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The metrics of one variant for each seed. A finished run is not repeated."""
        metrics = []
        own = [(self.base.seed, self.base.protocol.seed)]
        for seed, split_seed in [(seed, seed) for seed in self.seeds] or own:
            console.say(f"{name}, seed {seed}")
            seeds = {"seed": seed, "protocol.seed": split_seed}
            config = checked(flatten(self.base) | dict(changes) | seeds)
            metrics.append(train(config, self.folder / f"{name}-seed{seed}").metrics)
            self.caveats |= dict.fromkeys(caveats(metrics[-1]))
        return metrics
