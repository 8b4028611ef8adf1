"""What a config needs before it can be trained, beyond a good value in each field."""

from pathlib import Path

from ml_collections import ConfigDict

from odr_jax.data import layouts
from odr_jax.data.labels import Labels
from odr_jax.errors import InputError, suggest


def require_runnable(config: ConfigDict) -> None:
    data, scale = config.data, config.scale
    if data.path is None and data.simulated_subjects is None:
        raise InputError("This config needs data. Say where it is with --config.data.path=PATH.")
    if data.layout not in layouts.LAYOUTS:
        hint = suggest(data.layout, layouts.LAYOUTS)
        raise InputError(f'There is no layout "{data.layout}". {hint}')
    if data.path and data.layout != "tfds" and not Path(data.path).expanduser().exists():
        raise InputError(
            f"{data.path} does not exist. Give the path of a manifest or a data folder."
        )
    Labels(data.gender_codes)
    if None not in (scale.youngest, scale.oldest) and scale.youngest >= scale.oldest:
        raise InputError("scale.youngest must be below scale.oldest.")
    if (
        config.method != "network"
        and (config.network.custom, config.objective.custom) != (None,) * 2
    ):
        raise InputError(f"The {config.method} method takes no module or objective.")
