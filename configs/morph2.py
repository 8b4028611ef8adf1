"""VGG16 with the ODL on MORPH Album II, in five random folds (Zhu et al., section 4.3).

    odr train --config=morph2 --config.data.path=MORPH2 --workdir=runs/morph2

Five folds and a final fit take 28 million training samples at 256×256, so a long job for a GPU. The
paper reports MAE 2.16 and CS(5) 92.9%. Its split puts most people on both sides: to keep them
apart, add --config.protocol.name=k_fold.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("oulp_age_vgg16")
    config.data.layout = "morph2"
    config.data.image_size = (256, 256)
    config.protocol.name = "random_k_fold"
    config.protocol.own_split = True
    config.objective.name = "odl"
    config.objective.emd_weight = 0.25
    return config
