"""The VGG16 recipe of Zhu et al. on the side view of OU-MVLP, with a fifth of the people tested.

    odr train --config=ou_mvlp_vgg16 --config.data.path=OU-MVLP --workdir=runs/ou_mvlp_vgg16

100 epochs from ImageNet weights, so a job for a GPU. The paper gives no figure for this dataset,
and none has been measured here.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("oulp_age_vgg16")
    config.data.layout = "ou_mvlp"
    return config
