"""The most accurate choice for a manifest of a few hundred people: faces, voices, GEIs or any mix.

    odr train --config=bimodal_best --config.data.path=people.csv --workdir=runs/bimodal_best

It downloads the weights that the data calls for: 0.9 GB for faces and 1.3 GB for voices. A few
minutes on two cores.
"""

from ml_collections import ConfigDict

import odr_jax


def get_config() -> ConfigDict:
    config = odr_jax.config()
    config.method = "ridge"
    config.ridge.features = ("pixels", "siglip", "dinov2", "whisper", "wav2vec2")
    config.ridge.mirror = False
    config.protocol.name = "k_fold"
    config.protocol.own_split = True
    config.protocol.folds = 10
    config.protocol.validation_fraction = 0.0
    return config
