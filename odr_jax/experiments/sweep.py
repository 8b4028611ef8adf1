"""Variants of one config, each trained with several seeds in a folder of its own."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ml_collections import ConfigDict

from odr_jax import console
from odr_jax.configuration.checking import changed
from odr_jax.configuration.names import SEEDS, SWEPT
from odr_jax.evaluation.caveats import caveats

if TYPE_CHECKING:
    from odr_jax.experiments.results import Results

Value = TypeVar("Value")


@dataclasses.dataclass
class Sweep:
    base: ConfigDict
    folder: Path
    seeds: Sequence[int]
    """With none, the config's own is used."""
    redraws_split: bool = True
    """Whether each seed also draws the split."""
    caveats: dict[str, None] = dataclasses.field(default_factory=dict)
    """What the runs' reports warn of, in order and without repeats."""

    def run(self, name: str, changes: Mapping[str, Any]) -> list["Results"]:
        """The results of one variant for each seed. A finished run is not repeated."""
        from odr_jax.experiments.training import train  # brings JAX, so only after the checks

        results = []
        for seed in self.seeds or [self.base.seed]:
            console.say(f"{name}, seed {seed}")
            own = {"seed": seed, SWEPT: None, SEEDS: None}
            if self.seeds and self.redraws_split:
                own["protocol.seed"] = seed
            config = changed(self.base, {**changes, **own})
            results.append(train(config, self.folder / f"{name}-seed{seed}"))
            self.note(results[-1])
        return results

    def note(self, results: "Results") -> None:
        self.caveats |= dict.fromkeys(caveats(results.metrics))

    def describe_seeds(self) -> str:
        count = len(self.seeds)
        return f"Mean ± standard deviation over {count} seeds." if count > 1 else "One seed."


def once(function: Callable[..., Value], *arguments: Any) -> Value:
    """On several machines only the first makes this call, and all get its result."""
    from odr_jax.training import processes  # brings JAX

    return processes.lead(function, *arguments)
