"""PARAFAC2 with SVMs on a manifest of faces, voices or both, leaving one person out at a time.

    odr train --config=bimodal_parafac2 --config.data.path=people.csv --workdir=runs/bimodal

About a minute for 100 people on two cores. With many more, set protocol.name to k_fold.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config()
    config.method = "parafac2"
    config.protocol.name = "leave_one_out"
    config.protocol.own_split = True
    config.protocol.validation_fraction = 0.2
    return config
