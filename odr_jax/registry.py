"""The built-in parts by config name. Each is imported when it is used, with only its libraries."""

import pkgutil
from typing import Any, NamedTuple

from odr_jax import hub
from odr_jax.constants import FACE_BOX


class ModalityEntry(NamedTuple):
    place: str
    columns: tuple[str, ...]
    """The manifest columns that hold such an input. The first is the modality's name."""
    hints: tuple[str, ...] = ()
    """The columns that say where in the input the person is."""


class WeightsEntry(NamedTuple):
    file: hub.File
    convert: str
    """The function from the published tensors to Flax's parameters."""


class EncoderEntry(NamedTuple):
    modality: str
    place: str
    weights: WeightsEntry | None = None


class MethodEntry(NamedTuple):
    method: str
    spec: str
    """Apart from the method, so that prediction does without the libraries that fit."""


MODALITIES = {
    "gei": ModalityEntry("inputs.gait:Gait", ("gei", "silhouettes")),
    "face": ModalityEntry("inputs.face:Face", ("face",), hints=("landmarks", *FACE_BOX)),
    "speech": ModalityEntry("inputs.speech:Speech", ("speech",), hints=("channel",)),
}

_VGG16 = WeightsEntry(
    hub.File(
        "timm/vgg16.tv_in1k",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "models.vgg:from_published",
)
_DINOV2 = WeightsEntry(
    hub.File(
        "facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "models.dinov2:from_published",
)
_WAV2VEC2 = WeightsEntry(
    hub.File(
        "facebook/wav2vec2-base-960h",
        revision="22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
        sha256="8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
    ),
    "models.wav2vec2:from_published",
)
_SIGLIP = WeightsEntry(
    hub.File(
        "google/siglip-base-patch16-224",
        revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        sha256="2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    ),
    "models.siglip:from_published",
)
_WHISPER = WeightsEntry(
    hub.File(
        "openai/whisper-small",
        revision="973afd24965f72e36ca33b3055d56a652f456b4d",
        sha256="1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
    "models.whisper:from_published",
)

ENCODERS = {
    "pixels": EncoderEntry("gei", "inputs.descriptors:Pixels"),
    "bif": EncoderEntry("face", "inputs.descriptors:Bif"),
    "dinov2": EncoderEntry("face", "inputs.face_embeddings:DINOv2Embedding", _DINOV2),
    "siglip": EncoderEntry("face", "inputs.face_embeddings:SigLIPEmbedding", _SIGLIP),
    "cortical": EncoderEntry("speech", "inputs.descriptors:Cortical"),
    "wav2vec2": EncoderEntry("speech", "inputs.voice_embeddings:Wav2Vec2Embedding", _WAV2VEC2),
    "whisper": EncoderEntry("speech", "inputs.voice_embeddings:WhisperEmbedding", _WHISPER),
}
"""The values of `ridge.features`. A modality's first is the one that PARAFAC2 and the SVMs take."""

WEIGHTS = {"vgg16": _VGG16} | {
    name: encoder.weights for name, encoder in ENCODERS.items() if encoder.weights
}
"""Each has a config field, `weights.NAME`."""

METHODS = {
    "network": MethodEntry("methods.network.fit:NETWORK", "methods.network.spec:NetworkSpec"),
    "ridge": MethodEntry("methods.ridge.fit:RIDGE", "methods.ridge.spec:RidgeSpec"),
    "svr": MethodEntry("methods.nystroem.fit:SVR", "methods.nystroem.spec:NystroemSpec"),
    "gpr": MethodEntry("methods.nystroem.fit:GPR", "methods.nystroem.spec:NystroemSpec"),
    "parafac2": MethodEntry("methods.linear.parafac2:PARAFAC2", "methods.linear.spec:LinearSpec"),
    "svm": MethodEntry("methods.linear.fit:SVM", "methods.linear.spec:LinearSpec"),
    "random": MethodEntry("methods.random_baseline:RANDOM", "methods.random_baseline:RandomSpec"),
}

NETWORKS = {
    "glcnn": "models:GLCNN",
    "cnn": "models:CNN",
    "vgg16": "models:VGG16",
    "dinov2": "models:DINOv2",
    "siglip": "models:SigLIP",
}

OBJECTIVES = {
    "odl": "ordinal:ODL",
    "cross_entropy": "ordinal:CrossEntropy",
    "coral": "ordinal:CORAL",
    "corn": "ordinal:CORN",
    "squared_emd": "ordinal:SquaredEMD",
    "mean_variance": "ordinal:MeanVariance",
    "dex": "ordinal:DEX",
    "label_distribution": "ordinal:LabelDistribution",
    "euclidean": "ordinal:Euclidean",
    "mae": "ordinal:MAE",
}
"""Their fields are read from `config.objective`."""


def resolve(place: str) -> Any:
    """What "module:name" stands for, within this package."""
    return pkgutil.resolve_name(f"{__package__}.{place}")
