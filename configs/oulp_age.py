"""The recipe of Zhu et al., section 4.2.1: GL-CNN with the ODL on OULP-Age.

    odr train --config=oulp_age --config.data.path=OULP-Age --workdir=runs/oulp_age

9.6 million training samples, so a job for a GPU. The paper reports MAE 5.12 and CS(5) 66.95%.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config()
    config.data.layout = "oulp_age"
    config.protocol.validation_fraction = 0.0
    config.network.gender_head = False
    config.network.precision = "float32"
    config.optimizer.name = "adam"
    config.optimizer.learning_rate = 1e-4
    config.optimizer.schedule = "constant"
    config.optimizer.beta1 = 0.5
    config.optimizer.weight_decay = 1e-5
    config.train.epochs = 300
    config.train.batch_size = 300
    config.train.select = "last"
    return config
