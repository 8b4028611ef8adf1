"""The TCDSA setting of Pantraki et al.: faces and voices from a manifest, in ten intervals.

    odr train --config=tcdsa_parafac2 --config.data.path=tcdsa.csv --workdir=runs/tcdsa

The paper reports F1 0.159, and 0.427 within one interval, for 227 samples of 25 people.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("bimodal_parafac2")
    config.data.age_intervals = (25, 32, 39, 46, 53, 60, 67, 74, 81)
    config.svm.costs = (1.0, 4.0, 8.0, 16.0, 64.0)  # the paper's validation most often chose 8
    return config
