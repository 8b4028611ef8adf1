"""DINOv2-small, fine-tuned under the ODL on faces that come aligned.

    odr train --config=utkface_dinov2 --config.data.path=UTKFace --workdir=runs/utkface_dinov2

It downloads 88 MB of weights, and is a job for a GPU. On a CPU, use `utkface_best`. Its accuracy at
full size has not been measured.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("utkface")
    config.data.image_size = (154, 154)
    config.network.name = "dinov2"
    config.network.dropout = 0.0
    config.network.mirror = False
    config.augment.shift, config.augment.zoom, config.augment.brightness = 0.04, 0.05, 0.15
    config.train.select = "best"
    config.optimizer.learning_rate = 1e-5
    config.train.batch_size = 32
    config.train.epochs = 10
    return config
