"""The OULP-Age recipe of Zhu et al. on the side view of OU-MVLP, with a fifth of the people tested.

    odr train --config=ou_mvlp --config.data.path=OU-MVLP --workdir=runs/ou_mvlp

300 epochs, so a job for a GPU. --config.data.views=0,45,90 takes more views. The paper gives
no figure for this dataset, and none has been measured here.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("oulp_age")
    config.data.layout = "ou_mvlp"
    return config
