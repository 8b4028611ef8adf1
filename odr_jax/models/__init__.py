"""The networks, as Flax Linen modules: NHWC images in, logits out. Encoders give hidden states."""

from odr_jax.models.dinov2 import DINOv2, DINOv2Encoder
from odr_jax.models.glcnn import CNN, GLCNN
from odr_jax.models.siglip import SigLIP, SigLIPEncoder
from odr_jax.models.vgg import VGG16
from odr_jax.models.wav2vec2 import Wav2Vec2Encoder
from odr_jax.models.whisper import WhisperEncoder

__all__ = [
    "CNN",
    "GLCNN",
    "VGG16",
    "DINOv2",
    "DINOv2Encoder",
    "SigLIP",
    "SigLIPEncoder",
    "Wav2Vec2Encoder",
    "WhisperEncoder",
]
