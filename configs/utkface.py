"""GL-CNN on aligned colour faces, sized for a CPU.

    odr train --config=utkface --config.data.path=UTKFace --workdir=runs/utkface

About 20 minutes for 10,000 faces on two cores. Expect an MAE below 6; docs/results.md has the
figures.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config()
    config.data.layout = "utkface"
    config.data.modalities = ("face",)
    config.data.alignment = "none"
    config.data.image_size = (64, 64)
    config.protocol.test_fraction = 0.1
    config.protocol.validation_fraction = 0.05
    config.network.filters = (16, 32, 64)
    config.network.kernel_sizes = (5, 3, 3)
    config.network.hidden = (512, 512)
    config.network.dropout = 0.2
    config.network.mirror = True
    config.objective.gender_weight = 4.0
    config.optimizer.learning_rate = 1e-3
    config.augment.mirror = True
    config.augment.shift = 0.07
    config.augment.zoom = 0.1
    config.augment.brightness = 0.25
    config.train.epochs = 40
    config.train.select = "last"
    return config
