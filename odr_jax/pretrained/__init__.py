"""Published weights for the networks in `odr_jax.models`, read without PyTorch.

The names are "vgg16", "dinov2" and "wav2vec2". A `source` is a .safetensors file or a folder that
holds model.safetensors. Without one, the file is downloaded from the Hugging Face hub, once.
"""

from odr_jax.pretrained.files import digest
from odr_jax.pretrained.trees import encoder, params

__all__ = ["digest", "encoder", "params"]
