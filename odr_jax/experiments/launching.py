"""What `odr train` does with a config: checks it, and starts one run or a sweep."""

import os
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from odr_jax.configuration import loading
from odr_jax.configuration.checking import changed
from odr_jax.configuration.names import SEEDS, SWEPT
from odr_jax.experiments.runner import require_runnable
from odr_jax.experiments.sweep import run_sweep


def train(
    config: ConfigDict | str | os.PathLike,
    workdir: str | os.PathLike,
    module: Any = None,
    objective: Any = None,
) -> Any:
    """Trains and tests a model, and leaves it in `workdir` with its `Results`.

    The same call carries on an interrupted run, and does not repeat a finished one.
    `module` and `objective` take the place of the config's network and loss.
    A config with a sweep gives a `Ranking` of runs, each in a subfolder.
    """
    if isinstance(config, str | os.PathLike):
        config = loading.config(os.fspath(config))
    parts = {"network.custom": module, "objective.custom": objective}
    settings = changed(config, {name: part for name, part in parts.items() if part is not None})
    if settings[SWEPT] or settings[SEEDS]:
        return run_sweep(settings, Path(workdir).expanduser())
    require_runnable(settings)
    from odr_jax.experiments import training  # slow to import, so only after the checks

    return training.train(settings, workdir)
