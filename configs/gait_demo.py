"""GL-CNN on simulated walkers, at half the paper's resolution. It needs no data.

    odr train --config=gait_demo --workdir=runs/demo

Two or three minutes on two cores. Expect under half the baseline's MAE; docs/results.md has the
figures. They say nothing about real gait.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config()
    config.data.layout = "oulp_age"
    config.data.simulated_subjects = 3000
    config.data.image_size = (64, 44)
    config.network.hidden = (256, 256)
    config.network.dropout = 0.1
    config.objective.gender_weight = 4.0
    config.optimizer.learning_rate = 1.5e-3
    config.train.epochs = 10
    config.train.batch_size = 32
    return config
