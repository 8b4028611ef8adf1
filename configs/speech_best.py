"""The ordinal ridge on wav2vec 2.0 and cortical features, for a Kaldi data folder.

    odr train --config=speech_best --config.data.path=corpus/train --workdir=runs/speech_best

It downloads 378 MB of weights. Under two minutes for 125 speakers on two cores.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("bimodal_best")
    config.data.layout = "kaldi"
    return config
