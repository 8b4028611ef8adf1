"""PARAFAC2 with SVMs on a Kaldi data folder, leaving one speaker out at a time.

    odr train --config=speech_parafac2 --config.data.path=corpus/train --workdir=runs/speech

About a minute for 125 speakers on two cores. With many more, set protocol.name to k_fold.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("bimodal_parafac2")
    config.data.layout = "kaldi"
    return config
