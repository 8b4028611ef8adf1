"""The NIST SRE 2008 setting of Pantraki et al.: a manifest of calls, with a channel column.

    odr train --config=nist_parafac2 --config.data.path=sre08.csv --workdir=runs/nist

The paper reports F1 0.392, and 0.716 within one interval, for 1,016 recordings of 458 people.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("bimodal_parafac2")
    config.data.age_intervals = (26, 36, 46, 56, 66, 76)
    config.svm.costs = (1.0, 4.0, 8.0, 16.0, 64.0)  # the paper's validation most often chose 8
    return config
