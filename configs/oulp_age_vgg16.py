"""The deep baseline of Zhu et al., section 4.2.1: VGG16 with the mean-variance loss on OULP-Age.

    odr train --config=oulp_age_vgg16 --config.data.path=OULP-Age --workdir=runs/oulp_age_vgg16

3.2 million training samples, so a job for a GPU. It starts from ImageNet weights. The paper reports
MAE 5.59 and CS(5) 60.46%.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("oulp_age")
    config.network.name = "vgg16"
    config.network.dropout = 0.5  # as in its training on ImageNet
    config.objective.name = "mean_variance"
    config.optimizer.name = "sgd"
    config.optimizer.schedule = "step"
    config.optimizer.beta1 = 0.9  # the momentum, which the paper does not give
    config.optimizer.weight_decay = 1e-4
    config.train.epochs = 100
    return config
