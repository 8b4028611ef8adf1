"""The OULP-Age recipe with the gender head (Zhu et al., section 4.2.6).

    odr train --config=oulp_age_gender --config.data.path=OULP-Age --workdir=runs/oulp_age_gender

It costs what `oulp_age` does. The paper reports MAE 5.06 and gender accuracy 97.8%.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("oulp_age")
    config.network.gender_head = True
    return config
