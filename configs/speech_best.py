"""The ordinal ridge on Whisper and wav2vec 2.0, for a Kaldi data folder.

    odr train --config=speech_best --config.data.path=corpus/train --workdir=runs/speech_best

It downloads 1.3 GB of weights. Three minutes for 125 speakers on two cores.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config("bimodal_best")
    config.data.layout = "kaldi"
    return config
