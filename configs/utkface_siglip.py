"""SigLIP's image tower, fine-tuned under the ODL on faces that come aligned.

    odr train --config=utkface_siglip --config.data.path=UTKFace --workdir=runs/utkface_siglip

It downloads 813 MB of weights, and is a job for a GPU. On a CPU, use `utkface_best`. Its accuracy
at full size has not been measured.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("utkface_dinov2")
    config.data.image_size = (160, 160)
    config.network.name = "siglip"
    return config
