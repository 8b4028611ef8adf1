"""PARAFAC2 with SVMs on FG-NET's faces, leaving one person out at a time (Pantraki et al.).

    odr train --config=fgnet_parafac2 --config.data.path=FGNET --workdir=runs/fgnet

About a minute on two cores. The paper reports F1 0.495, 0.828 within one interval, and MAE 7.77.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("bimodal_parafac2")
    config.data.layout = "fgnet"
    config.data.age_intervals = (10, 20, 30, 40, 50, 60)
    return config
