"""The built-in parts by config name, so that a config can be checked without importing them."""

import pkgutil
from typing import Any

NETWORKS = {"glcnn": "GLCNN", "cnn": "CNN", "vgg16": "VGG16", "dinov2": "DINOv2"}
"""Names in `odr_jax.models`."""

OBJECTIVES = {
    "odl": "ODL",
    "cross_entropy": "CrossEntropy",
    "coral": "CORAL",
    "corn": "CORN",
    "squared_emd": "SquaredEMD",
    "mean_variance": "MeanVariance",
    "dex": "DEX",
    "label_distribution": "LabelDistribution",
    "euclidean": "Euclidean",
    "mae": "MAE",
}
"""Names in `odr_jax.ordinal`. Their fields are read from `config.objective`."""

FEATURES = {
    "pixels": "gei",
    "bif": "face",
    "dinov2": "face",
    "cortical": "speech",
    "wav2vec2": "speech",
}
"""The modality that each kind of feature is made from."""

ENCODERS = {"dinov2": (8, 12), "wav2vec2": (1,)}
"""The features that come from pretrained weights, and the layers that they are taken from."""


def network_class(name: str) -> Any:
    return pkgutil.resolve_name(f"odr_jax.models:{NETWORKS[name]}")


def objective_class(name: str) -> Any:
    return pkgutil.resolve_name(f"odr_jax.ordinal:{OBJECTIVES[name]}")
