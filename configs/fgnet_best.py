"""The ordinal ridge on FG-NET, with SigLIP and DINOv2, leaving one person out at a time.

    odr train --config=fgnet_best --config.data.path=FGNET --workdir=runs/fgnet_best

It downloads 0.9 GB of weights. Ten minutes on two cores; expect an MAE near 2.8.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("fgnet_ridge")
    config.ridge.features = ("siglip", "dinov2")
    return config
