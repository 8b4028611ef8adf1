"""The ordinal ridge on DINOv2 and BIF, for faces that come aligned.

    odr train --config=utkface_best --config.data.path=UTKFace --workdir=runs/utkface_best

It downloads 88 MB of weights. On two cores, 300 faces take under a minute, and 10,000 up to 15.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config()
    config.method = "ridge"
    config.data.layout = "utkface"
    config.data.modalities = ("face",)
    config.data.alignment = "none"
    config.ridge.features = ("bif", "dinov2")
    config.ridge.mirror = False
    config.protocol.test_fraction = 0.1
    config.protocol.validation_fraction = 0.0
    return config
