"""What a config needs before it can be trained, beyond a good value in each field."""

from ml_collections import ConfigDict

from odr_jax.data import layouts
from odr_jax.data.labels import Labels
from odr_jax.errors import InputError


def require_runnable(config: ConfigDict) -> None:
    data, scale = config.data, config.scale
    if data.path is None and data.simulated_subjects is None:
        raise InputError("This config needs data. Say where it is with --config.data.path=PATH.")
    if data.path is not None:
        layouts.require_readable(data.path, data.layout, data.views)
    Labels(data.gender_codes)
    if None not in (scale.youngest, scale.oldest) and scale.youngest >= scale.oldest:
        raise InputError("scale.youngest must be below scale.oldest.")
    if (
        config.method != "network"
        and (config.network.custom, config.objective.custom) != (None,) * 2
    ):
        raise InputError(f"The {config.method} method takes no module or objective.")
